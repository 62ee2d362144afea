from itertools import product

import pytest
from msgspec.structs import replace
from rules.runs import brief, report, run

from git_lot.rules import judge
from git_lot.rules.contract import Gate
from git_lot.rules.reports import Case, Ending, Outcome, Report

GATE = Gate(("check",), timeout=1.5)


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (run(), []),
        (run("a b:skipped c:todo"), []),
        (run(exit_code=2), ["exit-status"]),
        (run("a", 2), ["exit-status"]),
        (run("a b:failed c:errored", 1), ["test-failed b", "test-failed c"]),
        (run("a:failed", 0), ["test-failed a"]),
        (run("a", errors=("in a hook",)), ["test-failed"]),
        (run("", 2, errors=("no module",)), ["test-failed"]),
        (run("a", incomplete="it exited"), ["tests-incomplete"]),
        (run("", 1, incomplete="no report"), ["tests-incomplete"]),
        (run(""), ["no-tests"]),
        (run("a:skipped b:todo"), ["no-tests"]),
        (run("a", altered=("x", "y")), ["gate-changed-tree x", "gate-changed-tree y"]),
        (run("a:failed", -9, Ending.TIMEOUT), ["timeout"]),
        (run("a", 0, Ending.OUTPUT_LIMIT), ["output-limit"]),
    ],
)
def test_the_problems_of_one_run(given, found):
    assert brief(judge.run_problems("test", GATE, given)) == found


def test_a_run_has_no_problem_exactly_when_it_succeeded():
    suites = [None, "", "a", "a:skipped", "a:todo", "a b:skipped", "a b:failed", "a b:errored"]
    passed = []
    for cases, status, ending, altered, errors, incomplete in product(
        suites, [0, 1, -9], Ending, [(), ("x",)], [(), ("e",)], ["", "cut"]
    ):
        given = run(cases, status, ending, altered, errors=errors, incomplete=incomplete)
        assert given.succeeded == (not judge.run_problems("test", GATE, given)), given
        if given.succeeded and given not in passed:
            passed.append(given)
    assert passed == [run(), run("a"), run("a b:skipped")]


def test_a_problem_names_its_gate_test_and_file():
    (failed,) = judge.run_problems("unit", GATE, run("a:failed", 1))
    assert (failed.message, failed.gate, failed.test, failed.path) == ("'a' failed", "unit", "a", "a.py")
    assert "git lot show --log unit" in failed.hint
    (stopped,) = judge.run_problems("unit", GATE, run(ending=Ending.TIMEOUT))
    assert stopped.message == "'unit' was stopped after 1.5 seconds"


def test_only_so_many_failures_are_named():
    given = run("a:failed " * (judge.NAMED_AT_MOST + 1), 1)
    assert len(judge.run_problems("test", GATE, given)) == judge.NAMED_AT_MOST


def test_counting():
    tests = report("a a b:failed c:errored d:skipped e:todo")
    assert judge.counts(tests) == {"passed": 2, "failed": 1, "errored": 1, "skipped": 1, "todo": 1}
    assert judge.ran(tests) == {"a": 2, "b": 1, "c": 1}
    assert judge.ran(None) == {}


def test_a_run_is_silent_if_it_ends_well_and_its_runner_says_nothing():
    assert judge.is_silent(run("", incomplete="no report"))
    others = [
        run(),
        run(""),
        run("a", incomplete="cut"),
        run("", 1, incomplete="no report"),
        run("", 0, Ending.TIMEOUT, incomplete="no report"),
        run("", incomplete="cut", errors=("e",)),
    ]
    assert list(filter(judge.is_silent, others)) == []


@pytest.mark.parametrize(
    ("limits", "cases", "found"),
    [
        ({}, None, []),
        ({"min_passed": 1}, None, ["tests-incomplete"]),
        ({"strict": True}, None, ["tests-incomplete"]),
        ({"min_passed": 2}, "a b c:skipped", []),
        ({"min_passed": 2}, "a b:skipped c:todo d:failed", ["too-few-tests"]),
        ({"strict": True}, "a b:skipped c:todo d:failed", ["test-skipped b", "test-skipped c"]),
    ],
)
def test_a_gates_limits_on_its_tests(limits, cases, found):
    assert brief(judge.threshold_problems("test", replace(GATE, **limits), run(cases))) == found


@pytest.mark.parametrize(
    ("replay", "put_back", "is_excused"),
    [
        (run("a b", 1, misses_coverage=True), ["a.py"], True),
        (run("a b", 1), ["a.py"], False),
        (run("a b:failed", 1, misses_coverage=True), ["a.py"], False),
        (run("a:skipped b", 1, misses_coverage=True), ["a.py"], False),
        (run("a b", 1, misses_coverage=True), ["a.py", "setup.cfg"], False),
        (run("a", 1, misses_coverage=True, incomplete="cut"), ["a.py"], False),
    ],
)
def test_a_replay_may_miss_coverage_if_it_put_back_only_tests_that_passed(replay, put_back, is_excused):
    assert judge.misses_only_coverage(replay, put_back) is is_excused


def test_every_fault_of_a_replay_is_a_failure_of_the_original_tests():
    def problems(replay):
        return judge.replay_problems("test", GATE, replay, ["a.py", "conftest.py"])

    assert problems(run("a")) == []
    edited, other = problems(run("a:failed b:failed", 1))
    assert brief([edited, other]) == ["original-test-failed a", "original-test-failed b"]
    assert edited.message == "'a.py' was edited, and its original no longer passes"
    assert other.message == "'a.py' and 1 more changed, and with the originals 'b' failed"
    assert edited.hint == other.hint + " a.py"
    for replay in (run(exit_code=1), run(""), run("a", incomplete="cut"), run(ending=Ending.TIMEOUT)):
        assert brief(problems(replay)) == ["original-test-failed"]


@pytest.mark.parametrize(
    ("base", "now", "red", "found"),
    [
        pytest.param("a", run("a new:failed", 1), ["new"], [], id="a new test fails"),
        pytest.param("edited", run("edited:failed", 1), ["edited"], [], id="an edited test fails"),
        pytest.param(None, run("new:failed", 1), ["new"], [], id="no base"),
        pytest.param("a", run("a new"), [], [], id="all pass"),
        pytest.param("a:failed", run("a:failed", 1), [], [], id="it failed before"),
        pytest.param("a", run("a:failed new:failed", 1), ["new"], ["test-failed a"], id="another broke"),
        pytest.param("a", run("a new:errored", 1), [], ["wrong-red new"], id="an error"),
        pytest.param("a", run("new:failed", 1, errors=("e",)), [], ["wrong-red"], id="a file does not load"),
        pytest.param("a", run("new:failed", 1, incomplete="cut"), [], ["wrong-red"], id="cut short"),
        pytest.param("a", run("a", 1), [], ["exit-status"], id="no test explains the status"),
        pytest.param("a", run("new:failed", -9, Ending.TIMEOUT), [], ["timeout"], id="stopped"),
    ],
)
def test_red_is_a_new_or_edited_test_that_fails_on_an_assertion(base, now, red, found):
    tests, problems = judge.red_problems("test", GATE, now, base and run(base), {"edited.py", "new.py"})
    assert ([case.id for case in tests], brief(problems)) == (red, found)


def test_a_failing_test_of_no_known_file_may_be_the_edited_one():
    case = Case("a", Outcome.FAILED)
    now = replace(run("", 1), report=Report((case,)))
    assert judge.red_problems("test", GATE, now, run("a"), {"other.py"}) == ([case], [])
