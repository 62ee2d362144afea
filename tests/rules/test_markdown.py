import pytest

from git_lot.rules.markdown import code, listed, table, text


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("plain words, and a stop.", "plain words, and a stop."),
        ("*a* [b](c)\n- d", r"\*a\* \[b\]\(c\) - d"),
        ("1. first", r"1\. first"),
        ("- item", r"\- item"),
        ("ask @someone", "`ask @someone`"),
        ("fixes #1", "`fixes #1`"),
        ("<img src=x>", "`<img src=x>`"),
        ("see https://example.invalid", "`see https://example.invalid`"),
        ("``@a`", "``` ``@a` ```"),
    ],
)
def test_text_stays_text(given, shown):
    assert text(given) == shown


def test_a_bar_ends_no_cell():
    assert table(["A"], [[text("a|b")], [code("c|d")]]).splitlines()[2:] == [r"| a\|b |", r"| `c\|d` |"]


def test_a_long_list_says_what_it_leaves_out():
    assert listed(["a", "b", "c"], 1) == "- a\n- and 2 more"
