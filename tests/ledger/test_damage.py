import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from support import Project, belongings, files_of, gated, script

from git_lot.repo.locks import locked


@pytest.fixture
def work(project):
    project.publish(gated("grep -q two a.txt"))
    return project.write({"a.txt": "two\n"})


def cache():
    return Path(os.environ["GIT_LOT_CACHE_DIR"])


def test_a_deleted_cache(work):
    tree = work.passes("verify")["tree"]
    shutil.rmtree(cache())
    assert work.passes("done", "-m", "x")["tree"] == tree


def test_a_cache_that_is_deleted_while_the_gate_runs(project):
    project.git("config", "lot.sandbox", "none")
    project.publish(gated(f"test ! -e first || rm -rf {cache()}"))
    assert project.write({"first": ""}).lot("verify").exit_code != 0
    project.write({"first": None}).passes("verify")


def test_a_cache_that_can_not_be_written(work):
    cache().write_text("a file")
    assert "GIT_LOT_CACHE_DIR" in work.stops("storage", "verify")["problems"][0]["hint"]


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["garbage", "cut", "pages", "empty", "row"])
def test_a_damaged_ledger_is_set_aside(work, harm):
    work.passes("verify")
    ledger = work / ".git/lot/ledger.sqlite"
    content = ledger.read_bytes()
    if harm == "row":
        with sqlite3.connect(ledger) as connection:
            connection.execute("UPDATE memos SET value = '{'")
        connection.close()
    else:
        damaged = {"garbage": b"x" * 9000, "cut": content[:6000], "empty": b""}
        ledger.write_bytes(damaged.get(harm, content[:12288] + b"\xff" * (len(content) - 12288)))
    assert work.lot("done", "-m", "x").codes <= {"ledger-damaged"}
    work.passes("done", "-m", "x")
    assert work.git("rev-list", "--count", "origin/main..") == "1"


def test_a_newer_ledger_is_refused_by_name_and_kept(work):
    work.passes("verify")
    connection = sqlite3.connect(work / ".git/lot/ledger.sqlite")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    assert "format 99" in work.stops("newer-format", "verify")["problems"][0]["message"]
    work.stops("newer-format", "gc")


def test_pruning_between_any_two_commands(work):
    for command in (["snapshot"], ["verify"], ["verify"], ["done", "-m", "x"], ["land"]):
        work.passes(*command)
        work.git("gc", "-q", "--prune=now")
    assert work.remote.git("show", "main:a.txt") == "two"
    assert work.run("git", "fsck", "--no-dangling").stdout == ""


@pytest.mark.parametrize("command", ["done", "land"])
@pytest.mark.slow
def test_pruning_in_the_middle_of_a_command(work, tmp_path, command):
    """Git is pruned after one call of git in turn; whatever that breaks, running again mends."""
    git, args = shutil.which("git"), ["done", "-m", "x"] if command == "done" else ["land"]
    writers = "write-tree|commit-tree|hash-object|merge-tree|checkout-index"
    body = f"""
        {git} "$@"; status=$?
        if echo " $* " | grep -qE ' ({writers}) '; then
            echo >> {tmp_path}/calls
            [ "$(wc -l < {tmp_path}/calls)" -eq "$PRUNE_AT" ] && env -i {git} -C {work.root} prune --expire=now
        fi
        exit $status
    """
    Project(tmp_path).write({"shims/git": script(body)})
    other = work.clone("other")
    for number in range(1, 9):
        work.write({"a.txt": f"two {number}\n"})
        if command == "land":
            work.passes("done", "-m", "x")
            other.git("pull", "-q")
            other.publish({"theirs": str(number)})
        (tmp_path / "calls").write_text("")
        work.lot(
            *args,
            env=os.environ | {"PATH": f"{tmp_path}/shims:{os.environ['PATH']}", "PRUNE_AT": str(number)},
        )
        work.passes(*args)
        assert work.run("git", "fsck", "--no-dangling").stdout == ""
        assert work.git("show", "HEAD:a.txt") == f"two {number}"
        assert work.git("status", "--porcelain") == ""
        work.passes("audit", "HEAD~..HEAD")


@pytest.mark.needs("bubblewrap")
@pytest.mark.slow
def test_a_full_disk(work, tmp_path):
    """On a small file system of its own, with a little more room each time."""
    work.git("config", "lot.sandbox", "none")
    (tmp_path / "disk").mkdir()
    body = f"""
        cd {tmp_path}/disk; export GIT_LOT_CACHE_DIR=$PWD/cache
        for room in 0 16 64 128 176 224 272 320 400 480 560 640 800; do
            rm -rf work cache filler; cp -R {work.root} work; cd work
            cat /dev/zero > ../filler 2>/dev/null; truncate -s -"$room"K ../filler
            git lot done -m x --json; cat a.txt >&2
            rm ../filler; git lot done -m x --json
            git fsck --no-dangling >&2; git status --porcelain >&2; git rev-list --count origin/main.. >&2; cd ..
        done
    """
    mount = ("bwrap", "--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", tmp_path / "disk")
    done = work.run(*mount, "sh", "-c", body)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.stderr.split() == ["two", "1"] * 13
    assert {answer["verdict"] for answer in answers[::2]} == {"error", "pass"}
    for problem in (problem for answer in answers for problem in answer["problems"]):
        assert problem["code"] == "storage", problem
        assert str(tmp_path / "disk") in problem["message"] + problem["hint"], problem
    assert {answer["verdict"] for answer in answers[1::2]} == {"pass"}


@pytest.mark.needs("bubblewrap")
def test_a_full_disk_on_the_remote(work, tmp_path):
    work.git("config", "lot.sandbox", "none")
    work.passes("done", "-m", "x")
    remote, disk = work.remote.root, tmp_path / "disk"
    disk.mkdir()
    work.git("remote", "set-url", "origin", str(disk / "remote"))
    body = f"cp -R {remote} {disk}/remote; cat /dev/zero > {disk}/filler; git lot land --json"
    mount = ("bwrap", "--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", disk)
    done = work.run(*mount, "sh", "-c", body, check=False)
    (problem,) = json.loads(done.stdout)["problems"]
    assert (done.returncode, problem["code"]) == (4, "storage")
    assert f"no space left in '{disk}/remote'" in problem["message"]


def test_many_commands_at_once_in_one_worktree(work):
    files = files_of(work)
    commands = [
        ["done", "-m", "x"],
        ["verify"],
        ["gc", "--all"],
        ["done", "-m", "x"],
        ["status"],
        ["done", "-m", "x"],
    ]
    running = [work.spawn(*command, "--json") for command in commands]
    answers = [json.loads(process.communicate()[0]) for process in running]
    assert [answer["problems"] for answer in answers] == [[]] * len(commands)
    assert {answer["commit"] for answer in answers} == {None, work.git("rev-parse", "HEAD")}
    assert work.git("rev-list", "--count", "origin/main..") == "1"
    assert (work.git("status", "--porcelain"), files_of(work)) == ("", files)


def test_many_commands_at_once_in_several_worktrees(work, tmp_path):
    trees = [Project(tmp_path / f"tree{number}") for number in range(4)]
    for number, tree in enumerate(trees):
        work.git("worktree", "add", "-q", str(tree.root))
        tree.write({"a.txt": "bad" if number == 2 else "two\n", f"own{number}": ""})
    before = belongings(work)[:2]
    for command in (["done", "-m", "x"], ["land"]):
        running = [tree.spawn(*command) for tree in trees]
        assert [bool(process.communicate() and process.returncode) for process in running] == [
            False,
            False,
            True,
            False,
        ]
    assert work.remote.git("ls-tree", "--name-only", "main").split()[-3:] == ["own0", "own1", "own3"]
    assert belongings(work)[:2] == before


@pytest.mark.slow
@pytest.mark.parametrize("moved", [".", ".git"])
def test_a_repository_that_moves_during_a_run_is_not_made_again(project, tmp_path, moved):
    project.git("config", "lot.sandbox", "none")
    project.publish(gated(f"mv {project / moved} {tmp_path}/elsewhere"))
    answer = project.stops("storage", "verify")
    (tmp_path / "elsewhere").rename(project / moved)  # It fails if anything is there.
    assert f"'{project / moved}' was moved or deleted" in answer["problems"][0]["message"]


def test_a_command_that_waits_for_a_lock_says_for_whom(work, monkeypatch):
    monkeypatch.setattr("sys.argv", ["/bin/git-lot", "land", "--review"])
    with locked(work / ".git/lot/write.lock"):
        waiting = work.spawn("verify", "--json")
        note = waiting.stderr.readline()
    assert note.startswith(f"note: waiting for 'git lot land' (pid {os.getpid()})")
    output, errors = waiting.communicate()
    assert json.loads(output)["verdict"] == "pass"
    assert "waiting" not in errors
