"""Pull requests and forks, and what counts as landed."""

import pytest
from landing.releasing import (
    NOTES,
    faults,
    files_in,
    hook,
    lot_on,
    move_target,
    plain_on,
    receipt,
    refs,
    states,
    tip,
)
from support import Project


def merge_as_a_forge(project, how):
    forge = project.clone("forge")
    forge.commit({"meanwhile": ""})
    if how == "merge":
        forge.git("merge", "-q", "--no-ff", "origin/topic")
    elif how == "rebase":
        forge.git("cherry-pick", "..origin/topic")
    else:
        forge.git("merge", "-q", "--squash", "origin/topic")
        forge.git("commit", "-q", *(["--no-edit"] if how == "squash" else ["-m", "Topic (#1)"]))
    forge.git("push", "-q")
    return forge


@pytest.mark.slow
@pytest.mark.parametrize("how", ["merge", "rebase", "squash", "squash without messages"])
def test_a_lot_that_a_forge_took_in_has_landed_and_can_be_audited(project, base, how):
    commit = lot_on(project, "topic", {"b": "1"}, {"b": "2"})
    assert states(project.passes("land", "--review")) == ["pushed", "pushed"]
    assert (tip(project.remote), tip(project.remote, "topic")) == (base, commit)
    assert receipt(project.remote, commit)
    forge = merge_as_a_forge(project, how)
    project.remote.stops("no-evidence", "audit", "main^!")
    project.remote.passes("audit", "--rerun", f"{base}..main")
    forge.publish({"b": "edited since"})
    before = refs(project.remote)
    assert set(states(project.passes("land"))) == {"already-landed"}
    assert refs(project.remote) == before
    assert project.git("branch", "-r", "--contains", "topic", "origin/main")


@pytest.mark.slow
@pytest.mark.parametrize("content", [{"c": None}, {"b": None, "c": None, "d": ""}])
def test_a_key_on_the_target_without_the_change_is_no_landing(project, base, content):
    lot_on(project, "topic", {"b": "b", "c": "c"})
    project.git("switch", "-q", "--detach")
    project.write(content).git("add", "-A")
    project.git("commit", "-q", "--amend", "--no-edit")
    project.git("push", "-q", "origin", "HEAD:main")
    assert states(project.passes("land", "topic")) == ["landed"]
    assert {"b", "c"} <= files_in(project.remote)


def test_a_branch_does_not_bring_back_the_reverted_work_that_it_builds_on(project, base):
    plain_on(project, "topic", {"b": "1"})
    project.commit({"b": "2"})
    project.commit({"c": ""})
    move_target(project, {"b": "2"})
    move_target(project, {"b": None})
    assert states(project.passes("land", "--adopt")) == ["already-landed", "already-landed", "landed"]
    assert files_in(project.remote) == {"c"}


def test_work_amended_after_its_landing_is_new_work(project, base):
    commit = lot_on(project, "topic", {"b": "b"})
    move_target(project, {"c": "c"})
    project.passes("land", commit)
    project.write({"d": "d"}).git("add", "d")
    project.git("commit", "-q", "--amend", "--no-edit")
    project.stops("evidence-mismatch", "land")
    project.passes("land", "--adopt")
    assert files_in(project.remote) == {"b", "c", "d"}


def test_work_hidden_in_a_merge_is_not_taken_for_landed(project, base):
    project.git("switch", "-q", "-c", "topic")
    project.commit({"b": "b"})
    move_target(project, {"c": "c"})
    move_target(project, {"b": "b"})
    project.git("pull", "-q", "--no-rebase", "--no-commit", "origin", "main")
    merge = project.commit({"c": None})
    assert merge in faults(project.lot("land"))
    assert tip(project, "topic") == merge


def test_a_twin_has_not_landed_when_the_push_is_refused(project, base):
    lot_on(project, "one", {"b": "b"})
    lot_on(project, "twin", {"b": "b"})
    hook(project.remote, "update", 'test "$1" != refs/heads/main')
    answer = project.stops("push-rejected", "land", "one", "twin")
    assert (states(answer), answer["commit"]) == (["failed", "failed"], None)


def test_landing_after_a_plain_push_sends_the_receipts(project, base):
    lot_on(project, "topic", {"b": "b"}, {"c": "c"})
    project.git("push", "-q", "origin", "HEAD:main")
    project.remote.stops("no-evidence", "audit", f"{base}..main")
    project.passes("land")
    project.remote.passes("audit", f"{base}..main")


def test_review_replaces_only_what_the_branch_once_had(project, base):
    lot_on(project, "topic", {"b": "1"})
    project.passes("land", "--review", "--dry-run")
    assert refs(project.remote, NOTES, "refs/heads/topic") == ""
    project.passes("land", "--review")
    amended = project.write({"b": "2"}).passes("done", "--amend")["commit"]
    project.passes("land", "--review")
    assert tip(project.remote, "topic") == amended
    theirs = move_target(project, {"c": "c"}, "topic")
    project.stops("push-rejected", "land", "--review")
    assert tip(project.remote, "topic") == theirs


def test_review_pushes_red_commits_and_merges_as_they_are_and_repeats_without_a_trace(project, base):
    project.git("switch", "-q", "-c", "topic")
    project.commit({"bad": ""})
    move_target(project, {"c": "c"})
    project.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")
    assert states(project.stops("exit-status", "land", "--review")) == ["failed"] * 2
    head = project.commit({"bad": None, "b": "b"})
    assert states(project.passes("land", "--review")) == ["pushed"] * 3
    pushed = refs(project.remote)
    assert (tip(project.remote, "topic"), tip(project, "topic")) == (head, head)
    assert (project.passes("land", "--review").ran, refs(project.remote)) == ([], pushed)


def test_review_pushes_neither_failing_work_nor_a_target(project, base):
    project.git("push", "-q", "origin", "HEAD:refs/heads/release")
    before = refs(project.remote)
    project.commit({"b": "b"})
    assert project.lot("land", "--review", "--adopt").exit_code == 2
    assert project.lot("land", "--review", "--adopt", "--to", "release").exit_code == 2
    project.git("switch", "-q", "-c", "topic")
    project.commit({"bad": ""})
    assert states(project.stops("exit-status", "land", "--review", "--adopt")) == ["failed", "failed"]
    assert refs(project.remote) == before


def test_a_forks_lot_goes_to_the_fork_and_lands_upstream_with_its_revision(project, base):
    fork = project.clone("fork.git", "--bare")
    author = Project(fork.root.with_name("author"))
    project.git("clone", "-q", str(fork.root), str(author.root))
    author.git("remote", "add", "-f", "upstream", str(project.remote.root))
    author.git("switch", "-q", "-c", "topic", "--no-track", "upstream/main")
    author.write({".lot/notes": "x"}).revise(".lot/")
    commit = author.done({})
    author.passes("land", "--review", "--accept-revisions")
    assert (tip(fork, "topic"), refs(project.remote, NOTES, "refs/heads/topic")) == (commit, "")

    project.git("remote", "add", "-f", "contributor", str(fork.root))
    project.stops("revision-unaccepted", "land", commit)
    project.passes("land", "--accept-revisions", "contributor/topic")
    assert tip(project.remote, "main^{tree}") == tip(author, "topic^{tree}")
    author.done({"b": "b"})
    assert author.passes("land")["target"] == "upstream/main"
    assert (tip(project.remote), tip(fork)) == (tip(author, "topic"), base)
    project.remote.passes("audit", f"{base}..main")
