"""Giving a lot up, and making and releasing worktrees, lose nothing."""

import subprocess

import pytest
from plans.planning import plan, start_in_worktree, states


@pytest.fixture(autouse=True)
def published(project):
    project.publish(plan("[lots.a]"))


def test_abandoned_work_outlives_its_worktree_and_gc(project):
    a = start_in_worktree(project, "a")
    commit = a.commit({"a.txt": "two\n"})
    a.write({"new.txt": "new\n", "x/__pycache__/a.pyc": "", "target/CACHEDIR.TAG": ""})
    (a / ".env").symlink_to(project / "a.txt")
    kept = project.passes("abandon", "a")["commit"]
    assert not a.root.exists()
    assert (start_in_worktree(project, "a") / "a.txt").read_text() == "one\n"
    project.passes("gc", "--all")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert project.git("show", f"{kept}:new.txt") == "new"
    assert project.git("rev-parse", f"{kept}^") == commit


def test_abandoning_here_leaves_the_files(project):
    project.stops("not-actionable", "abandon")
    project.passes("start", "a")
    kept = project.write({"a.txt": "two\n"}).passes("abandon")["commit"]
    assert project.git("show", f"{kept}:a.txt") == "two"
    assert project.git("status", "--porcelain") == " M a.txt"
    assert states(project) == {"a": "ready"}
    project.stops("not-actionable", "next", "a")


@pytest.mark.slow
@pytest.mark.parametrize(
    "making",
    [
        "echo secret >.env",
        "mkdir target && echo notes >target/notes",
        "echo staged >a.txt && git add a.txt && echo other >a.txt",
        "git update-index --assume-unchanged a.txt && echo hidden >a.txt",
        "git worktree add -q inner",
        "git init -q inner",
        "git init -q inner && git -C inner commit -q --allow-empty -m x && git add inner",
        "git worktree lock .",
    ],
)
def test_a_worktree_with_more_than_its_snapshot_stays(project, making):
    a = start_in_worktree(project, "a")
    a.run("sh", "-c", making)
    before = sorted(a.root.rglob("*"))
    project.passes("abandon", "a")
    assert sorted(a.root.rglob("*")) == before
    assert project.git("lot", "status", "--ready") == "a"


def test_a_running_worker_keeps_its_worktree_and_finds_its_claim_lost(project):
    a = start_in_worktree(project, "a")
    a.passes("next")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=a.root):
        project.passes("abandon", "a")
    a.write({"a.txt": "two\n"}).stops("claim-lost", "done")
    again = project.passes("start", "a", "--worktree")
    assert (again["worktree"], again["stage"], bool(again["notes"])) == (str(a.root), None, True)
    assert (a / "a.txt").read_text() == "two\n"
    assert a.passes("next")["closed"] is None


def test_a_lot_that_is_done_can_be_given_up_and_begun_again(project):
    commit = start_in_worktree(project, "a").done({"a.txt": "two\n"})
    project.passes("abandon", "a")
    assert (start_in_worktree(project, "a") / "a.txt").read_text() == "one\n"
    assert project.git("for-each-ref", "--contains", commit, "refs/lots/kept/")


def test_landing_releases_a_worktree_only_once_it_holds_nothing_else(project):
    a = start_in_worktree(project, "a")
    a.done({"a.txt": "two\n"})
    a.write({"later.txt": ""})
    project.passes("land", "lot/a")
    assert (a / "later.txt").exists()
    a.commit()
    assert project.passes("gc")["removed"]["worktrees"] == 0
    a.git("reset", "-q", "--hard", "HEAD^")
    assert project.passes("gc")["removed"]["worktrees"] == 1
    assert not a.root.exists()


def test_start_takes_nothing_that_is_the_users(project, tmp_path):
    project.git("config", "lot.worktrees", str(tmp_path / "my lots"))
    project.git("switch", "-q", "-c", "lot/a")
    mine = project.commit({"mine": ""})
    project.stops("not-actionable", "start", "a", "--worktree")
    project.git("switch", "-q", "main")
    project.stops("not-actionable", "start", "a", "--worktree")
    assert project.git("rev-parse", "lot/a") == mine
    project.git("branch", "-m", "lot/a", "mine")
    project.write({str(tmp_path / "my lots/a/notes"): "notes"}).stops(
        "not-actionable", "start", "a", "--worktree"
    )
    (tmp_path / "my lots/a/notes").unlink()
    assert start_in_worktree(project, "a").root == (tmp_path / "my lots/a").resolve()


def test_start_fills_the_worktree_that_a_killed_start_left_empty(project):
    project.git("worktree", "add", "-q", "--no-checkout", "-b", "lot/a", f"{project.root}.lots/a")
    assert start_in_worktree(project, "a").git("status", "--porcelain") == ""
