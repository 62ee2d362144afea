import pytest
from rules.making import Tree, entry

from git_lot.rules.revisions import (
    Approval,
    RevisedPath,
    Revision,
    id_digest,
    revisions_in_force,
    signed_content,
)


def revision(**paths):
    """Each path is given with its (old, new) text."""
    revised = tuple(RevisedPath(path, entry(old), entry(new)) for path, (old, new) in paths.items())
    return Revision("revise", "why", "Test", 1, revised)


@pytest.mark.parametrize(
    ("old", "new", "base", "work", "holds"),
    [
        pytest.param("1", "2", "1", "2", True, id="as revised"),
        pytest.param("1", "2", "1", "3", True, id="edited again"),
        pytest.param("1", "2", "1", "1", False, id="the work went back"),
        pytest.param("1", "2", "9", "2", False, id="the base moved on"),
        pytest.param("1", None, "1", None, True, id="deleted"),
        pytest.param(None, "2", None, "2", True, id="added"),
        pytest.param(None, "2", "9", "2", False, id="the base added it too"),
    ],
)
def test_when_a_paths_revision_holds(old, new, base, work, holds):
    only = revision(t=(old, new))
    found = revisions_in_force([only], Tree({"t": base}), Tree({"t": work}))
    assert found == (((only,), {"t": entry(new)}) if holds else ((), {}))


def test_the_latest_of_a_chain_wins_and_a_broken_chain_counts_for_nothing():
    first, second = revision(t=("1", "2")), revision(t=("2", "3"))
    base, work = Tree({"t": "1"}), Tree({"t": "3"})
    assert revisions_in_force([first, second], base, work) == ((first, second), {"t": entry("3")})
    assert revisions_in_force([second], base, work) == ((), {})


def test_a_revision_back_to_the_base_holds():
    there, back = revision(t=("1", "2")), revision(t=("1", "1"))
    assert revisions_in_force([there, back], Tree({"t": "1"}), Tree({"t": "3"}))[1] == {"t": entry("1")}


def test_each_path_holds_by_itself():
    both = revision(a=("1", "2"), b=("1", "2"))
    found = revisions_in_force([both], Tree({"a": "1", "b": "9"}), Tree({"a": "2", "b": "2"}))
    assert found == ((both,), {"a": entry("2")})


def test_a_revision_of_no_path_always_holds():
    assert revisions_in_force([revision()], Tree({}), Tree({})) == ((revision(),), {})


@pytest.mark.needs("ssh-keygen")
def test_everything_but_the_signature_is_signed():
    approval = Approval("fix", "c1", "b1", ("src/",), "Test", 2, signature="s")
    lost = Revision("revise", "why", "Test", 1, lost={"test": ("d1",)}, signature="s")
    assert signed_content(approval) == (
        b'{"base":"b1","by":"Test","contract":"c1","expires":2,"lot":"fix","scope":["src/"]}'
    )
    assert (
        signed_content(lost) == b'{"at":1,"by":"Test","kind":"revise","lost":{"test":["d1"]},"reason":"why"}'
    )


def test_a_test_id_is_stored_as_the_start_of_its_sha256():
    assert id_digest("abc") == "ba7816bf8f01cfea4141"
    assert id_digest("a\udcff") != id_digest("a\udcfe")
