"""Landing runs nothing of the local repository's, and all of the remote's."""

import pytest
from landing.releasing import LFS, files_in, hook, lot_on, move_target, picky, tip
from support import script

pytestmark = pytest.mark.needs(".tools/current-git", "git-lfs")

EVENTS = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "pre-merge-commit",
    "post-merge",
    "pre-rebase",
    "post-rewrite",
    "post-checkout",
    "pre-push",
    "reference-transaction",
    "post-index-change",
    "pre-auto-gc",
]


@pytest.mark.slow
@pytest.mark.parametrize("place", ["directory", "hooksPath", "config"])
def test_no_local_hook_merge_driver_or_fsmonitor_runs(project, tmp_path, place, request):
    if place == "config":
        request.getfixturevalue("current_git")
    project.git("lfs", "install", "--skip-repo")
    attributes = {".gitattributes": LFS[".gitattributes"] + "*.txt merge=spy\n"}
    project.publish(picky() | attributes | {"a.txt": "1\n2\n3\n4\n5\n"})
    lot_on(project, "topic", {"a.txt": "one\n2\n3\n4\n5\n", "b.bin": "content"})
    move_target(project, {"a.txt": "1\n2\n3\n4\nfive\n"})
    trace, spy = tmp_path / "trace", script(f'echo "$0 $*" >> {tmp_path}/trace')
    directory = ".git/hooks" if place == "directory" else ".git/elsewhere"
    project.write({f"{directory}/{event}": spy for event in EVENTS} | {".git/spy": spy})
    if place == "hooksPath":
        project.git("config", "core.hooksPath", directory)
    if place == "config":
        project.git("config", "hook.spy.command", str(project / ".git/spy"))
        for event in EVENTS:
            project.git("config", "--add", "hook.spy.event", event)
    for key in ("merge.spy.driver", "core.fsmonitor"):
        project.git("config", key, str(project / ".git/spy"))
    project.git("config", "merge.default", "spy")

    project.passes("land")
    assert not trace.exists(), trace.read_text()
    assert project.remote.git("show", "main:a.txt") == "one\n2\n3\n4\nfive"
    assert (project / "a.txt").read_text() == "one\n2\n3\n4\nfive\n"
    project.git("-c", "core.fsmonitor=false", "branch", "the-spy-works")
    assert trace.exists()


def test_the_remotes_refusal_is_shown(project, base):
    commit = lot_on(project, "topic", {"b": "b"})
    hook(
        project.remote,
        "pre-receive",
        "grep -q refs/heads/main || exit 0\necho 'closed for the release'; exit 1",
    )
    done = project.run("git", "lot", "land", check=False)
    assert (done.returncode, tip(project.remote)) == (3, base)
    assert "closed for the release" in done.stderr
    assert "did not land" in done.stdout
    hook(project.remote, "pre-receive", "true")
    project.passes("land")
    assert tip(project.remote) == commit


def test_a_remote_that_refuses_receipts_takes_the_branch_and_gets_them_later(project, base):
    commit = lot_on(project, "topic", {"b": "b"})
    hook(project.remote, "update", 'test "$1" != refs/notes/lot')
    for options, branch in ((["--review"], "topic"), ([], "main")):
        (note,) = project.passes("land", *options)["notes"]
        assert "only in this clone's refs/notes/lot" in note
        assert tip(project.remote, branch) == commit
    hook(project.remote, "update", "true")
    project.passes("land")
    project.remote.passes("audit", f"{base}..main")


def test_push_settings_send_nothing_else(project, base):
    lot_on(project, "topic", {"b": "b"})
    project.git("tag", "-am", "Private", "private")
    for key, value in {
        "push.followTags": "true",
        "remote.origin.mirror": "true",
        "push.default": "matching",
    }.items():
        project.git("config", key, value)
    project.passes("land")
    assert project.remote.git("for-each-ref", "--format=%(refname)").split() == [
        "refs/heads/main",
        "refs/notes/lot",
    ]
    assert files_in(project.remote) == {"b"}


def test_an_unreachable_remote_is_an_error(project, base, tmp_path):
    lot_on(project, "topic", {"b": "b"})
    project.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    assert project.stops("remote-failed", "land").exit_code == 4
