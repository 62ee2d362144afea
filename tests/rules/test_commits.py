import pytest
from hypothesis import given
from hypothesis import strategies as st
from rules.making import seeded

from git_lot.rules.commits import Commit, mentioned, one_line, with_trailers, without_ours
from git_lot.rules.digests import seal

OID, TREE, PARENT, OTHER = (digit * 40 for digit in "0123")
AUTHOR = "Test <test@example.invalid> 1700000000 +0100"
SIGNATURE = "-----BEGIN SSH SIGNATURE-----\nabc\n-----END SSH SIGNATURE-----"


def commit(message="Subject\n", parents=(PARENT,), headers=()):
    lines = [f"tree {TREE}", *(f"parent {oid}" for oid in parents), f"author {AUTHOR}", *headers, "", message]
    return Commit.parse(OID, "\n".join(lines).encode(errors="surrogateescape"))


def test_the_parts_of_a_commit():
    found = commit(
        "Fix it\n\nparent of none\n\nAcked-by: Test\nLot-Id: fix\r\nLot-Other: no\n", (PARENT, OTHER)
    )
    assert (found.tree, found.parents, found.parent) == (TREE, (PARENT, OTHER), PARENT)
    assert (found.author, found.subject, found.encoding) == (AUTHOR, "Fix it", "UTF-8")
    assert found.trailers == {"Lot-Id": "fix"}


def test_a_root_commit_in_another_encoding():
    found = commit("Caf\udce9\n", parents=(), headers=["encoding ISO-8859-1"])
    assert (found.parent, found.encoding, found.subject) == (None, "ISO-8859-1", "Caf\udce9")
    assert commit("Subject\n\nencoding ISO-8859-1\n").encoding == "UTF-8"


def test_a_seal_holds_only_on_its_own_parent_and_never_on_a_merge():
    message = f"Subject\n\nLot-Change: {seal(OTHER, TREE)}\n"
    assert commit(message).is_sealed_on(OTHER)
    assert not commit(message).is_sealed_on(TREE)
    assert not commit(message, (PARENT, OTHER)).is_sealed_on(OTHER)
    assert not commit().is_sealed_on(OTHER)


@pytest.mark.needs("ssh-keygen")
def test_a_signature_is_of_the_commit_without_it():
    header = "gpgsig " + SIGNATURE.replace("\n", "\n ")
    assert commit(headers=[header]).signed_parts() == (commit().raw, SIGNATURE + "\n")
    assert commit(f"Subject\n{header}\n").signed_parts() is None
    assert commit(headers=[header.replace("SSH", "PGP")]).signed_parts() is None


def test_trailers_are_mentioned_wherever_a_squash_leaves_them():
    message = "Two (#1)\n\n* One\n\n  Lot-Key: a\n\nLot-Key: b\n> Lot-Key: quoted\nsee Lot-Key: inline\n"
    assert mentioned(message, "Lot-Key") == ["a", "b"]


@pytest.mark.parametrize(
    ("message", "written"),
    [
        ("Subject", "Subject\n\nLot-Id: a\n"),
        ("fix: it", "fix: it\n\nLot-Id: a\n"),
        ("\ufeffSubject \r\n\r\nBody\r\n", "Subject\n\nBody\n\nLot-Id: a\n"),
        ("Subject\n\nFixes: #1\n  and #2", "Subject\n\nFixes: #1\n  and #2\nLot-Id: a\n"),
        ("Subject\n\n(cherry picked from 1)", "Subject\n\n(cherry picked from 1)\nLot-Id: a\n"),
        ("Subject\n\nNote: this\nis prose", "Subject\n\nNote: this\nis prose\n\nLot-Id: a\n"),
        ("Subject\n\nlot-plan : mine", "Subject\n\n> lot-plan : mine\n\nLot-Id: a\n"),
    ],
)
def test_our_trailers_join_the_last_paragraph_only_if_it_is_trailers(message, written):
    assert with_trailers(message, {"Lot-Id": "a"}) == written


@pytest.mark.parametrize("message", ["Subject", "Subject\n\nBody", "Subject\n\nFixes: #1"])
def test_taking_our_trailers_off_gives_the_message_back(message):
    assert without_ours(with_trailers(message, {"Lot-Id": "a", "Lot-Key": "b"})) == message


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (" two\r\n\tlines ", "two lines"),
        ("café\x1b[0m", "café [0m"),
        ("a\udcffb\u2028", "a\\udcffb\\u2028"),
        ("a" * 400, "a" * 400),
        ("a" * 401, "a" * 397 + "..."),
    ],
    ids=["breaks", "escapes", "not UTF-8", "longest", "too long"],
)
def test_a_trailers_value_is_one_short_line(text, line):
    assert one_line(text) == line


PARTS = [
    "Lot-Key: x",
    "Lot-Plan: y",
    "\n",
    "\r",
    " ",
    "\t",
    "---",
    "A: b",
    "\x1b[0m",
    "\x85",
    "\u2028",
    "\x0c",
]
TEXT = st.lists(st.sampled_from(PARTS)).map("".join)


@seeded
@given(TEXT, TEXT)
def test_no_text_becomes_a_trailer(message, reason):
    written = with_trailers(f"Subject{message}", {"Lot-Key": "ours", "Lot-Revised": f"why{reason}"})
    assert list(commit(written).trailers) == ["Lot-Key", "Lot-Revised"]
    assert (mentioned(written, "Lot-Key"), mentioned(written, "Lot-Plan")) == (["ours"], [])
