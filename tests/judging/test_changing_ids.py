"""Ids that differ from run to run are compared by count, and no others are."""

import pytest
from runners.projects import EXAMPLES, PYTEST

from git_lot.rules.changing_ids import changing_ids
from git_lot.rules.reports import Case, Ending, Outcome, Report, Run

CLOCK = """\
import time, pytest
from calc import add
@pytest.mark.parametrize("now", [time.time_ns(), 0])
def test_when(now):
    assert add(now, 2) > now
"""


def run_of(ids):
    report = Report(tuple(Case(test, Outcome.PASSED) for test in ids.split(", ")))
    return Run(Ending.EXITED, 0, 0, "", report=report)


@pytest.mark.parametrize(
    "first, second, work, renamed",
    [
        ("a::t[1], a::t[0], b::u", "a::t[2], a::t[0]", "a::t[3], a::t[0], b::v", "a::t[...], a::t[0], b::v"),
        ("a::at 1 > x, a::y", "a::at 2 > x, a::y", "a::at 3 > x, a::y", "a::..., a::y"),
        ("at 1", "at 2", "at 3", "..."),
        ("a::t[1], a::t[2]", "a::t[3]", "a::t[4], a::t[5]", "a::t[4], a::t[5]"),
        ("a::t[1]", "a::t[1]", "a::t[2]", "a::t[2]"),
    ],
)
def test_only_what_changed_on_the_base_is_renamed(first, second, work, renamed):
    ids = changing_ids(run_of(first).report, run_of(second).report)
    assert ids.renamed(run_of(work).report) == run_of(renamed).report


@pytest.mark.slow
def test_a_time_in_a_parameter(project):
    project.publish(PYTEST.files | {"tests/test_when.py": CLOCK})
    project.write(PYTEST.harmless).passes("verify")
    project.write({"tests/test_when.py": CLOCK.replace("time.time_ns(), ", "")}).stops(
        "tests-decreased", "verify"
    )
    project.revise()
    project.done({})
    project.passes("land", "--accept-revisions")
    project.remote.passes("audit", "--rerun", "main~1..main")


@pytest.mark.slow
def test_code_cannot_swap_one_case_for_another(project):
    tests = "import calc, pytest\n@pytest.mark.parametrize('n', calc.SIZES)\ndef test_size(n): pass\n"
    project.publish(PYTEST.files | {"calc.py": "SIZES = [1, 99]\n", PYTEST.tests_path: tests})
    project.write({"calc.py": "import time\nSIZES = [1, time.time_ns()]\n"})
    (problem,) = project.stops("test-missing", "verify")["problems"]
    assert problem["test"].endswith("[99]")


@pytest.mark.slow
def test_such_a_test_stays_binding_after_it_was_loosened(project):
    project.publish(PYTEST.files | {PYTEST.tests_path: CLOCK.replace(", 0]", "]")})
    project.done({PYTEST.tests_path: CLOCK.replace(", 0]", "]").replace("> now", "")})
    project.passes("land")
    project.write(PYTEST.broken).stops("original-test-failed", "verify")


@pytest.mark.needs(".tools/node", "cargo", "go", "node")
@pytest.mark.slow
@pytest.mark.parametrize(
    "runner, added",
    [
        ("jest", "\ntest(`at ${Date.now()}`, () => {});\n"),
        ("go", "\nfunc TestAt(t *testing.T) { t.Run(t.TempDir()[10:], func(*testing.T) {}) }\n"),
    ],
)
def test_other_runners(project, runner, added):
    example = EXAMPLES[runner]
    project.publish(example.files | example.adding(added))
    project.write(example.harmless).passes("verify")
