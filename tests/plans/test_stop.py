"""The stop hook: the presence check, and the nudge."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest
from plans.planning import plan, route, staged, start_in_worktree
from support import BROKEN_CALC, CALC_TESTS, PYTEST_PROJECT

from git_lot.cli.stop import EVENT_BYTES


def stop(project, event, *args, **options):
    text = event if isinstance(event, str) else json.dumps(event)
    return json.loads(project.run("git", "lot", "hook", "stop", *args, input=text, **options).stdout)


def ledger(project):
    return closing(sqlite3.connect(project / ".git/lot/ledger.sqlite", isolation_level=None))


def take_verdicts(project):
    with ledger(project) as database:
        rows = database.execute("DELETE FROM verdicts RETURNING body").fetchall()
    return [json.loads(body)["verdict"] for (body,) in rows]


@pytest.fixture
def worker(project):
    project.publish(plan("[lots.a]"))
    worker = start_in_worktree(project, "a")
    worker.passes("next")
    return worker.write({"src/b.txt": ""})


def test_a_stop_with_no_verdict_is_an_error_on_record(project, worker):
    assert stop(project, {"cwd": str(project.root)}) == {}
    assert take_verdicts(project) == []
    for _ in range(2):
        assert stop(project, {"cwd": str(worker / "src")}) == {}
    (verdict,) = project.passes("show", "a")["verdicts"]
    assert (verdict["verdict"], verdict["problems"][0]["code"]) == ("error", "gate-skipped")
    assert route(worker) == ("error", "gate-skipped", "blocked")


def test_a_true_verdict_stands_whichever_side_of_a_stop_it_came(worker):
    stop(worker, {"hook_event_name": "SubagentStop"})
    worker.passes("verify")
    stop(worker, {"hook_event_name": "Stop"})
    assert route(worker) == ("pass", "", "done")


@pytest.mark.slow
@pytest.mark.parametrize("stage", ['expect = "opinion"', 'expect = "green", gated_by = "runner"'])
def test_a_worker_that_need_not_gate_is_left_alone(project, stage):
    project.publish(staged(f'one = {{ {stage}, pass = "done" }}'))
    project.passes("start", "a")
    project.write({"b.txt": ""}).passes("next")
    assert stop(project, {}, "--nudge") == {}
    assert take_verdicts(project) == []


def test_it_finds_the_worktree_whatever_the_event(project, worker, tmp_path):
    (tmp_path / "link").symlink_to(worker / "src")
    worker.git("init", "-q", "inner")
    for event in (
        "\ufeff" + json.dumps({"cwd": str(tmp_path / "link")}) + "\r\n",
        {"cwd": str(worker / "inner"), "last_assistant_message": "} " * 100_000},
        {
            "workspace_roots": [str(tmp_path / "gone"), str(project.root), str(worker.root)],
            "status": "aborted",
        },
    ):
        assert stop(project, event, cwd=tmp_path) == {}
        assert take_verdicts(project) == ["error"]
    too_large = {"cwd": str(tmp_path), "prompt": "x" * EVENT_BYTES}
    for event in ("", "garbage}", "[]", "\udcff\0", "[" * 100_000, {"cwd": 7}, {"cwd": None}, too_large):
        assert stop(worker, event, "--unknown") == {}
        assert take_verdicts(project) == ["error"]


@pytest.mark.slow
@pytest.mark.parametrize("written", ['{"cwd": "."}', '{"cwd": '])
def test_a_pipe_that_stays_open_does_not_hold_it(project, worker, written):
    with worker.spawn("hook", "stop", stdin=subprocess.PIPE) as hook:
        hook.stdin.write(written)
        hook.stdin.flush()
        assert (hook.wait(60), hook.stdout.read()) == (0, "{}\n")
    assert take_verdicts(project) == ["error"]


@pytest.mark.parametrize("args", [(), ("--nudge",)])
@pytest.mark.slow
def test_it_lets_the_agent_stop_and_harms_nothing_when_it_cannot_check(project, worker, home, args):
    assert stop(project, {"cwd": str(home)}, *args) == stop(project, {"cwd": "\0"}, *args) == {}
    with ledger(project) as database:
        database.execute("BEGIN IMMEDIATE")
        assert stop(worker, {}, *args) == {}
        database.execute("PRAGMA user_version = 999")
        database.execute("COMMIT")
    assert stop(worker, {}, *args) == {}
    assert take_verdicts(project) == []
    file = project / ".git/lot/ledger.sqlite"
    file.write_bytes(b"damaged" * 1000)
    assert stop(worker, {}, *args) == {}
    assert file.read_bytes() == b"damaged" * 1000
    file.unlink()
    assert stop(worker, {}) == {}
    assert not file.exists()


def test_the_presence_check_loads_nothing_heavy_and_needs_no_git(project, worker):
    def loaded(*argv):
        log = worker.run(*argv, input="{}", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "PATH": path})
        return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.stderr.splitlines()}

    path = os.environ["PATH"].partition(os.pathsep)[0]
    heavy = {"pygit2", "typer", "rich", "msgspec", "pathlib", "subprocess", "typing"}
    for argv in (("git-lot", "hook", "stop"), ("git-lot-hook", "stop")):
        added = loaded(*argv) - loaded("python", "-c", "pass")
        assert "sqlite3" in added
        assert not added & heavy
        assert take_verdicts(project) == ["error"]


def test_a_nudge_needs_no_plan(project):
    def nudge(**event):
        return stop(project, {"session_id": "one", "hook_event_name": "Stop"} | event, "--nudge")

    project.publish(plan(""))
    assert nudge() == {}
    project.write({"bad": ""})
    answer = nudge()
    assert (answer.keys(), answer["decision"]) == ({"decision", "reason"}, "block")
    assert nudge(hook_event_name="SubagentStop") == {}
    project.stops("exit-status", "verify")
    assert "exit-status" in nudge(hook_event_name="AfterAgent")["reason"]
    project.write({"bad": None, "b.txt": ""}).passes("verify", "--gate", "check")
    assert nudge(hook_event_name="stop", status="aborted") == {}
    assert nudge(hook_event_name="stop", status="completed").keys() == {"followup_message"}
    project.passes("verify")
    assert nudge(session_id="two") == {}
    project.write({"c.txt": ""})
    assert nudge(session_id="two")


def test_a_nudge_keeps_its_own_bound_and_then_stamps(project, worker):
    def nudged():
        return bool(stop(worker, {"session_id": "one", "stop_hook_active": False}, "--nudge"))

    assert [worker.write({"b.txt": str(turn)}) and nudged() for turn in range(3)] == [True] * 3
    assert take_verdicts(project) == []
    assert [nudged(), nudged()] == [False, False]
    assert take_verdicts(project) == ["error"]
    worker.write({"b.txt": "a new turn"})
    assert nudged()


def test_there_is_no_nudge_where_verify_could_not_help(project):
    project.publish({"README": ""})
    assert stop(project.write({"README": "more"}), {}, "--nudge") == {}


def task(kind, status="running"):
    return {"background_tasks": [{"id": "1", "type": kind, "status": status}]}


def test_neither_an_internal_agent_nor_a_pause_is_the_workers_stop(project, worker):
    subagent = {"hook_event_name": "SubagentStop", "agent_type": "worker"}
    for event in (subagent | {"agent_type": ""}, task("shell"), task("subagent"), subagent | task("shell")):
        assert stop(worker, event, "--nudge") == stop(worker, event) == {}
    assert take_verdicts(project) == []
    for event in (task("shell", "completed"), subagent | task("subagent"), {"background_tasks": 1}):
        assert stop(worker, event) == {}
        assert take_verdicts(project) == ["error"]


def test_the_person_is_told_once_of_an_unconfirmed_revision_and_an_edited_test(project):
    project.publish(PYTEST_PROJECT)
    project.write({"tests/test_calc.py": CALC_TESTS + "\n\ndef test_more():\n    pass\n"}).passes("verify")
    assert stop(project, {}, "--nudge") == {}
    project.write({"calc.py": BROKEN_CALC, "tests/test_calc.py": CALC_TESTS.replace("== 3", "!= 0")})
    project.revise()
    news = stop(project, {"session_id": "one"})["systemMessage"]
    assert "the revision 'On purpose'" in news
    assert "edited tests/test_calc.py: test_add" in news
    assert "has not been verified" in news
    assert stop(project, {"session_id": "one"}) == {}
    project.passes("done", "-m", "Work")
    cursor = {"conversation_id": "two", "hook_event_name": "stop", "status": "completed"}
    assert "the revision 'On purpose'" in stop(project, cursor, "--nudge")["followup_message"]
    assert stop(project, cursor, "--nudge") == {}
    assert "test_add" in stop(project, {"session_id": "three"} | task("shell"))["systemMessage"]
    project.passes("land", "--accept-revisions")
    assert stop(project, {"session_id": "four"}) == {}


def test_the_person_is_told_of_a_waiver_until_it_is_accepted(project):
    project.publish(PYTEST_PROJECT | {"calc.py": BROKEN_CALC})
    status = project.write({"notes": ""}).lot("status")
    project.passes("waive", "-m", "Old", "--previous", status["binding"], "--tree", status["tree"])
    assert "the waiver 'Old'" in stop(project, {"session_id": "one"})["systemMessage"]
    project.passes("done", "-m", "Work")
    project.passes("land", "--accept-revisions")
    assert stop(project, {"session_id": "two"}) == {}
