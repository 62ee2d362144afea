"""Several lots at once, a red target, clashes, and accepting revisions by name."""

import json
from pathlib import Path

import pytest
from landing.releasing import (
    NOTES,
    PICKY,
    faults,
    files_in,
    lot_on,
    make_key,
    move_target,
    picky,
    plain_on,
    receipt,
    sign_as,
    states,
    subjects,
    tip,
)
from support import BROKEN_CALC, CALC, CALC_TESTS, PYTEST_PROJECT, gated

pytestmark = pytest.mark.slow


def outside(name):
    """A folder that gates can write to."""
    folder = Path.home().parent / name
    folder.mkdir()
    return folder


def offered(project, *names):
    """A plain commit that adds a file of that name, on a branch of that name, for each."""
    return {name: plain_on(project, name, {name: ""}) for name in names}


def evidence(project, commit="main"):
    return receipt(project.remote, commit)["predicate"]["lot"]


def test_jobs_run_at_once_and_those_behind_a_failure_are_dropped(project):
    marks = outside("marks")
    # Only a run that sees three begun can end.
    body = f"""
        mktemp {marks}/XXXXXX
        until [ "$(ls {marks} | wc -l)" -ge 3 ]; do sleep 0.02; done
        test ! -e bad
    """
    base = project.publish(gated(body))
    commits = offered(project, "b", "bad", "c", "d")
    on_bad = plain_on(project, "on-bad", {"e": ""}, start="bad")
    answer = project.stops("exit-status", "land", "--adopt", "-j3", *commits, "on-bad", timeout=120)
    assert faults(answer) == {commits["bad"]: {"exit-status"}, on_bad: {"parent-failed"}}
    assert subjects(project.remote, f"{base}..main") == ["b", "c", "d"]
    for commit in project.remote.git("rev-list", f"{base}..main").split():
        assert [run["tree"] for run in evidence(project, commit)["gates"] if run["on"] == "landing"] == [
            tip(project.remote, f"{commit}^{{tree}}")
        ]
    project.remote.passes("audit", f"{base}..main")


def test_a_failure_beside_other_runs_is_tried_alone(project):
    marks = outside("marks")
    # As with a fixed port: the first run keeps it until another has failed to get it.
    body = f"""
        mkdir {marks}/port || {{ touch {marks}/refused; exit 1; }}
        trap 'rmdir {marks}/port' EXIT
        trap exit TERM
        until [ -e {marks}/refused ]; do sleep 0.02; done
    """
    project.publish(gated(body))
    answer = project.passes("land", "--adopt", "-j2", *offered(project, "b", "c"))
    assert files_in(project.remote) == {"b", "c"}
    assert "exclusive = true" in answer["notes"][0]


def test_an_exclusive_gate_never_runs_twice_at_once(project):
    marks = outside("marks")
    body = f"mkdir {marks}/held || touch {marks}/met; sleep 0.2; rmdir {marks}/held"
    project.publish(gated(body, gate="exclusive = true"))
    project.passes("land", "--adopt", "-j3", *offered(project, "b", "c", "d"))
    assert not list(marks.iterdir())


def test_a_lots_run_is_the_baseline_of_the_next(project):
    marks = outside("marks")
    counting = f"""\
import glob, tempfile, time

def test_counted():
    names = "".join(sorted(glob.glob("?")))
    tempfile.mkstemp(prefix=names + "-", dir="{marks}")
    time.sleep(1.5 if names == "b" else 0)
"""
    project.publish(PYTEST_PROJECT | {"tests/test_counted.py": counting})
    project.passes("land", "--adopt", "-j3", *offered(project, "b", "c", "d"))
    assert sorted(mark.name.partition("-")[0] for mark in marks.iterdir()) == ["b", "bc", "bcd"]


def test_a_red_target_is_said_once_and_its_fix_lets_the_others_land(project):
    marks = outside("marks")
    project.publish(gated(f"mktemp {marks}/XXXXXX; {PICKY}"))
    names = list(offered(project, "b", "c", "left", "right"))
    red = move_target(project, {"bad": ""})
    answer = project.stops("target-red", "land", "--adopt", "--batch", *names)
    assert (faults(answer), len(answer["problems"])) == ({None: {"target-red"}}, 1)
    assert all(landing["held"] for landing in answer["landings"])
    assert (len(list(marks.iterdir())), tip(project.remote)) == (2, red)
    project.run("git", "lot", "show", "--log", "check")

    plain_on(project, "fix", {"bad": None})
    plain_on(project, "on-b", {"d": ""}, start="b")
    # The batch fails as the target does, though it holds the fix.
    answer = project.lot("land", "--adopt", "--batch", "-j2", "on-b", "c", "fix", "left", "right")
    assert faults(answer) == {tip(project, "right"): {"exit-status"}}
    assert files_in(project.remote) == {"b", "c", "d", "left"}


def test_a_red_target_hides_no_other_failure(project):
    other = {"tests/test_other.py": "import other\n\ndef test_other():\n    assert other.OK\n"}
    project.publish(PYTEST_PROJECT | other | {"other.py": "OK = True\n"})
    lot_on(project, "b", {"tests/test_b.py": CALC_TESTS})
    breaker = plain_on(project, "breaker", {"other.py": "OK = False\n"})
    move_target(project, {"calc.py": BROKEN_CALC})
    answer = project.stops("target-red", "land", "--adopt", "b", "breaker")
    assert [(item["commit"], item["test"]) for item in answer["problems"]] == [
        (None, None),
        (breaker, "tests/test_other.py::test_other"),
    ]
    plain_on(project, "fix", {"calc.py": CALC})
    assert states(project.passes("land", "--adopt", "b", "fix")) == ["landed", "landed"]


@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
def test_both_lots_of_a_clash_are_named(project, base, jobs):
    commits = offered(project, "b", "left", "c", "d", "bad")
    commits["edit"] = plain_on(project, "edit", {"a.txt": "mine\n"})
    commits["rival"] = plain_on(project, "rival", {"a.txt": "theirs\n"})
    plain_on(project, "right", {"e": ""})
    commits["right"] = project.commit({"right": ""}, "On the right")
    answer = project.lot("land", "--adopt", jobs, *commits)
    clashes = {
        item["source"]: item["clashes_with"] for item in answer["landings"] if item["state"] == "failed"
    }
    assert clashes == {
        commits["bad"]: None,
        commits["rival"]: commits["edit"],
        commits["right"]: commits["left"],
    }
    for problem in answer["problems"][1:]:
        assert problem["commit"][:10] in problem["message"]
        assert clashes[problem["commit"]][:10] in problem["message"]
    # The other lot may have landed earlier.
    [conflict] = project.stops("conflict", "land", "--adopt", "rival")["problems"]
    assert "(lot 'edit')" in conflict["message"]


def revised_on(project, branch):
    project.git("switch", "-q", "--no-track", "-c", branch, "origin/main")
    project.write({f".lot/{branch}": "x"}).revise(".lot/")
    return project.done({}, branch)


def test_revisions_are_accepted_by_name_and_the_acceptor_is_recorded(project, base):
    revised_on(project, "one")
    two = revised_on(project, "two")
    project.git("config", "user.name", "Lander")
    answer = project.stops("revision-unaccepted", "land", "--accept", "one,tow", "one", "two")
    assert faults(answer) == {two: {"revision-unaccepted"}}
    assert [len(landing["accepted"]) for landing in answer["landings"]] == [1, 0]
    assert "'tow'" in answer["notes"][0]
    [acceptance] = evidence(project)["acceptances"]
    assert (acceptance["by"].split()[0], acceptance["how"]) == ("Lander", "landing")
    assert "On purpose" in project.run("git", "lot", "land", "--accept-revisions", "two").stdout
    project.remote.passes("audit", f"{base}..main")


def test_a_waiver_that_a_landing_accepts_serves_the_other_lots(project):
    base = project.publish(PYTEST_PROJECT | {"calc.py": BROKEN_CALC})
    author = project.clone("author")
    author.git("config", "user.name", "Author")
    author.git("switch", "-qc", "hotfix")
    status = author.write({"hotfix": ""}).lot("status")
    author.passes("waive", "-m", "Known", "--previous", status["binding"], "--tree", status["tree"])
    author.done({})
    author.git("push", "-q", "origin", "hotfix", NOTES)
    project.git("fetch", "-q")
    offered(project, "b", "c", "d")
    lots = ("--adopt", "--batch", "--accept", "hotfix", "b", "origin/hotfix", "c")
    assert set(states(project.passes("land", "--dry-run", *lots))) == {"would-land"}
    project.stops("target-red", "land", "--adopt", "d")
    assert [len(item["accepted"]) for item in project.passes("land", *lots)["landings"]] == [0, 1, 0]
    project.passes("land", "--adopt", "d")
    assert [item["how"] for item in evidence(project)["acceptances"]] == ["landing"]
    project.remote.passes("audit", f"{base}..main")


def test_a_name_that_two_lots_carry_accepts_neither(project, base):
    first = revised_on(project, "topic")
    project.git("branch", "-m", "one")
    project.git("switch", "-q", "--no-track", "-c", "topic", "origin/main")
    project.write({".lot/other": "x"}).revise(".lot/")
    second = project.done({})
    project.git("branch", "-m", "two")
    assert set(faults(project.lot("land", "--accept", "topic", "one", "two"))) == {first, second}


@pytest.mark.needs("ssh-keygen")
def test_an_acceptance_does_not_cost_a_verifiers_signature(project):
    base = project.publish(picky(f"[trust]\nverifiers = {json.dumps([make_key('verifier')])}"))
    sign_as(project, "verifier", commits=True)
    commit = revised_on(project, "topic")
    project.git("config", "commit.gpgSign", "false")
    assert "signature" in project.passes("land", "--accept-revisions")["notes"][0]
    assert tip(project.remote) == commit
    project.remote.passes("audit", "--signed", f"{base}..main")


def test_a_sealed_lot_that_fails_on_the_target_is_told_what_came_between(project, base):
    lot_on(project, "topic", {"left": ""})
    moved = move_target(project, {"right": ""})
    assert moved[:10] in project.stops("exit-status", "land")["notes"][0]
