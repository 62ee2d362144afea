"""No remote, other worktrees, and clones that lack history or objects."""

import pytest
from landing.releasing import (
    add_history,
    files_in,
    lot_on,
    move_target,
    picky,
    plain_on,
    refs,
    states,
    subjects,
    tip,
    url_clone,
)
from support import Project

pytestmark = pytest.mark.needs(".tools/current-git")


@pytest.fixture
def side(local, tmp_path):
    """A linked worktree with a lot, while the main worktree has the target checked out."""
    local.commit(picky() | {".gitignore": "*.log\n"})
    local.git("worktree", "add", "-q", "-b", "topic", str(tmp_path / "side"))
    side = Project(tmp_path / "side")
    side.write({"new.log": "tracked"}).git("add", "-f", "new.log")
    side.done({"a.txt": "two\n"})
    return side


def test_the_worktree_that_has_the_target_follows_and_keeps_its_edits(local, side):
    moved = local.commit({"b": "b"})
    local.write({"b": "edited", "untracked": ""})
    assert states(side.passes("land", "--dry-run")) == ["would-land"]
    assert (tip(local), (local / "a.txt").read_text()) == (moved, "one\n")
    side.passes("land")
    assert (tip(local), tip(local, "main^")) == (tip(side, "topic"), moved)
    assert ((local / "a.txt").read_text(), (side / "b").read_text()) == ("two\n", "b")
    assert (local.git("status", "--short"), side.git("status", "--short")) == (" M b\n?? untracked", "")
    local.passes("audit", "main^!")


@pytest.mark.slow
@pytest.mark.parametrize("path", ["a.txt", "new.log"])
def test_an_edit_or_an_ignored_file_in_the_way_refuses_the_landing(local, side, path):
    before = refs(local, "refs/heads")
    local.write({path: "precious"})
    for options in (["--dry-run"], []):
        assert states(side.stops("target-checked-out", "land", *options)) == ["failed"]
    assert (refs(local, "refs/heads"), (local / path).read_text()) == (before, "precious")


def test_a_target_that_is_being_rebased_is_not_moved(local, side):
    before = local.commit({"b": "b"})
    local.git("-c", "sequence.editor=echo break >", "rebase", "-q", "-i", "HEAD^")
    side.stops("target-checked-out", "land")
    assert tip(local) == before


def test_a_target_that_is_checked_out_nowhere_just_moves(local):
    local.commit(picky())
    commit = lot_on(local, "topic", {"b": "b"}, start="main")
    local.passes("land")
    assert tip(local) == commit


def test_a_detached_head_lands_and_follows(project, base):
    project.git("switch", "-q", "--detach")
    project.done({"b": "b"})
    move_target(project, {"c": "c"})
    project.passes("land")
    assert (tip(project, "HEAD"), tip(project)) == (tip(project.remote), base)


def test_an_empty_remote_gets_its_first_commit(project):
    project.write(picky()).revise(".lot/")
    commit = project.done({})
    landed = project.passes("land", "--accept-revisions")["landings"][0]["commit"]
    assert project.remote.git("rev-list", "main") == landed
    assert project.git("diff", commit, landed) == ""
    project.remote.passes("audit", "main")


@pytest.mark.slow
@pytest.mark.parametrize(
    "option", ["--depth=1", "--filter=blob:none", "--filter=tree:0", "--ref-format=reftable"]
)
def test_landing_and_auditing_from_other_kinds_of_clone(project, base, option, request):
    if "reftable" in option:
        request.getfixturevalue("current_git")
    lot_on(project, "earlier", {"dir/b": "b"})
    project.passes("land")
    clone = url_clone(project, "clone", option)
    lot_on(clone, "topic", {"dir/c": "c"})
    moved = move_target(project, {"dir/d": "d"})
    clone.passes("land")
    assert files_in(project.remote) == {"dir/b", "dir/c", "dir/d"}
    assert (tip(clone, "topic"), clone.git("status", "--short")) == (tip(project.remote), "")
    project.remote.passes("audit", f"{moved}..main", f"^{base}")
    clone.passes("audit", f"{moved}..topic")
    project.remote.git("fsck", "--no-dangling")


@pytest.mark.slow
@pytest.mark.parametrize(("before", "since"), [(1000, 1), (1, 100)])
def test_a_shallow_clone_lands_the_whole_of_a_stack_that_it_saw_the_top_of(project, base, before, since):
    add_history(project.remote, before)
    project.git("fetch", "-q")
    plain_on(project, "topic", {"b": "b"})
    project.commit({"c": "c"}, "top")
    project.git("push", "-q", "origin", "topic")
    moved = add_history(project.remote, since)
    clone = url_clone(project, "clone", "--depth=1", "-b", "topic")
    assert states(clone.passes("land", "--adopt")) == ["landed", "landed"]
    assert subjects(project.remote, f"{moved}..main") == ["topic", "top"]
    assert (clone / ".git/shallow").exists() == (before > since)
    project.remote.passes("audit", f"{moved}..main")
