"""`verify --staged` and `done --staged`."""

import os
import sys
from pathlib import Path

import pytest
from commands.test_revise import at_terminal
from support import belongings, files_of, gated, script, wait_for


@pytest.fixture
def part(project):
    """`a.txt` is staged and passes; the rest of the workspace would fail."""
    project.publish(gated("! grep -q bad *.txt") | {"b.txt": "one\n", "gone": "x\n", "old": "y\n"})
    project.git("switch", "-qc", "fix")
    project.write({"a.txt": "two\n", "b.txt": "bad\n"}).git("add", "a.txt")
    return project


def rest_of(project):
    return files_of(project), (project / ".git/index").read_bytes()


def test_the_index_is_committed_and_the_rest_stays_through_amend_and_landing(part):
    part.git("mv", "old", "new")
    part.git("rm", "-q", "--cached", "gone")
    part.write({"a.txt": "two\nbad\n", "later": "l\n", ".env": "TOKEN=hunter2hunter2\n"}).git(
        "add", "-N", "later"
    )
    part.git("init", "-q", "nested")
    before, rest = belongings(part), rest_of(part)
    verified = part.passes("verify", "--staged")
    assert belongings(part) == before
    answer = part.passes("done", "--staged", "-m", "Part")
    assert (answer.ran, rest_of(part)) == ([], rest)
    assert part.git("rev-parse", "HEAD^{tree}") == verified["tree"] == part.git("write-tree")
    assert part.git("show", "--format=", "--name-status").split() == [
        "M",
        "a.txt",
        "D",
        "gone",
        "R100",
        "old",
        "new",
    ]
    assert not part.passes("done", "--staged", "-m", "Part")["created"]
    part.stops("nothing-to-commit", "done", "--staged", "-m", "Forgot to add")

    part.write({"more": ""}).git("add", "more")
    part.passes("done", "--staged", "--amend")
    status = part.git("status", "--porcelain")
    other = part.clone("other")
    other.publish({"theirs": ""})
    part.passes("land")
    assert part.git("rev-parse", "HEAD") == part.remote.git("rev-parse", "main")
    assert part.git("log", "--format=%s").splitlines() == ["Part", "Change", "Change"]
    assert part.git("status", "--porcelain") == status
    assert (part / "a.txt").read_text() == "two\nbad\n"


def test_what_is_staged_fails_though_the_workspace_is_fine_and_hints_keep_the_option(part):
    part.git("add", "b.txt")
    part.write({"b.txt": "fine\n"}).stops("exit-status", "done", "--staged", "-m", "x")
    part.git("commit", "-qm", "Plain")
    part.git("add", "b.txt")
    hint = part.stops("prior-commit", "done", "--staged", "-sm", "x")["problems"][0]["hint"]
    assert "--staged -s -m x --squash" in hint
    part.write({"b.txt": "bad\n"}).passes("done", "--staged", "--squash")
    assert part.git("show", "HEAD:b.txt") == "fine"


@pytest.mark.slow
@pytest.mark.parametrize("is_staged", [True, False])
def test_only_an_edit_of_the_index_during_the_run_is_drift(project, tmp_path, is_staged):
    project.publish(gated(f"touch {tmp_path}/began; until test -e {tmp_path}/go; do sleep 0.02; done"))
    project.write({"a.txt": "two\n"}).git("add", "a.txt")
    running = project.spawn("done", "--staged", "-m", "Part")
    wait_for((tmp_path / "began").exists)
    project.write({"a.txt": "three\n"})
    if is_staged:
        project.git("add", "a.txt")
    (tmp_path / "go").touch()
    errors = running.communicate()[1]
    assert ("the index changed" in errors) == is_staged
    assert project.git("show", "HEAD:a.txt") == ("one" if is_staged else "two")
    assert (project / "a.txt").read_text() == "three\n"


def test_a_kill_after_the_branch_has_moved_leaves_the_index_alone(part, tmp_path):
    part.passes("start")
    part.write({"later": ""}).git("add", "-N", "later")
    rest, git = rest_of(part), part.run("sh", "-c", "command -v git").stdout.strip()
    killer = f'{git} "$@"; status=$?; case "$*" in *"lot done:"*) kill -9 $PPID; esac; exit $status'
    type(part)(tmp_path).write({"bin/git": script(killer)})
    env = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    program = Path(sys.executable).with_name("git-lot")
    assert part.run(program, "done", "--staged", "-m", "Part", env=env, check=False).returncode == -9
    assert not part.passes("done", "--staged", "-m", "Part")["created"]
    assert rest_of(part) == rest
    assert not (part / ".git/index.lock").exists()


def test_in_a_hook_it_judges_the_index_that_git_is_about_to_commit(part):
    part.write({".git/hooks/pre-commit": script("git lot verify --staged")})
    assert part.run("git", "commit", "-qam", "All", check=False).returncode == 1
    part.git("commit", "-qm", "Part")


def test_refusals_go_by_the_staged_attributes_and_contract(part):
    part.write({".gitattributes": "/.lot/** ident\n", ".lot/contract.toml": "broken"})
    part.passes("verify", "--staged")
    part.git("add", ".gitattributes")
    part.write({".gitattributes": None}).stops("filter-attribute", "verify", "--staged")


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["sparse-checkout set --sparse-index .lot", "update-index --split-index"])
def test_any_layout_of_the_index_and_a_submodule_with_changes(part, layout):
    part.git("submodule", "add", "-q", part.remote.root, "sub")
    part.write({"far/file": ""}).git("add", "far")
    part.git("commit", "-qm", "More")
    part.git("push", "-q", "origin", "HEAD:main")
    part.git(*layout.split())
    part.write({"sub/a.txt": "bad\n", "a.txt": "three\n"}).git("add", "a.txt")
    rest = rest_of(part)
    part.passes("done", "--staged", "-m", "Part")
    assert (part.git("show", "--format=", "--name-only"), rest_of(part)) == ("a.txt", rest)


def test_a_terminal_is_asked_when_only_a_part_is_staged(part):
    part.write({"b.txt": "two\n"})
    status, seen = at_terminal(part, b"\n", "done", "-m", "None")
    assert (status, "not staged: b.txt" in seen.replace("\x1b[0m", "")) == (3, True)
    assert at_terminal(part, b"s\n", "done", "-m", "Part")[0] == 0
    assert part.git("status", "--porcelain") == " M b.txt"
    part.write({"c": ""}).git("add", "c")
    assert at_terminal(part, b"e\n", "done", "-m", "All")[0] == 0
    assert part.git("status", "--porcelain") == ""
    status, seen = at_terminal(part.write({"c": "c"}), b"", "done", "-m", "Nothing staged")
    assert (status, "[s]" in seen) == (0, False)
