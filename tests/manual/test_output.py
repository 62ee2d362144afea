from hypothesis import given
from hypothesis import strategies as st
from rules.making import seeded

from git_lot.cli.output import plain


@seeded
@given(st.text() | st.text("a\n\r\t\x1b[0m\x85\x0c"))
def test_printed_text_holds_no_control_character(text):
    assert not {c for c in plain(text) if ord(c) < 32 or 127 <= ord(c) < 160} - {"\n", "\t"}
