"""Tests that fail now and then. Each race here follows a script, so that the test of it is not flaky itself."""

from pathlib import Path

import pytest
from support import CALC, PYTEST_PROJECT

pytestmark = pytest.mark.slow

ADD = "tests/test_calc.py::test_add"


def racing(results):
    """A calculator whose `add(1, 2)` is wrong at each F of these letters, one for each call, and then right."""
    count = Path.home() / "count"
    return f"""\
def add(a, b):
    with open({str(count)!r}, "ab") as count:
        call = count.tell()
        count.write(b"x" * a)
    return a + b + (a and {results!r}[call : call + 1] == "F")
"""


def tally(answer):
    return [(item["test"], item["failures"], item["base_failures"]) for item in answer["flaky"]]


def test_a_new_race_is_not_retried_through_nor_freed_by_an_idle_edit(project):
    project.publish(PYTEST_PROJECT)
    new_test = "from race import add\n\ndef test_new():\n    assert add(1, 2) == 3\n"
    project.write({"race.py": racing("F.F.F"), "tests/test_new.py": new_test}).stops("test-failed", "verify")
    stopped = project.stops("test-flaky", "done", "-m", "Work")
    assert tally(stopped) == [("tests/test_new.py::test_new", 2, 0)]
    assert project.stops("test-flaky", "verify").ran == []
    project.write({"race.py": racing("F.F.F") + "# idle\n"}).stops("test-flaky", "verify")


def test_an_old_race_stops_no_lot_and_is_named(project):
    project.publish(PYTEST_PROJECT | {"calc.py": racing("F..FF" + "F.FF")})
    project.write({"calc.py": racing("F..FF" + "F.FF") + "# innocent\n"}).stops("test-failed", "verify")
    done = project.passes("done", "-m", "Work")
    assert tally(done) == [(ADD, 2, 1)]
    assert project.passes("show", "HEAD")["receipt"]["predicate"]["lot"]["flaky"][0]["test"] == ADD
    assert [item["test"] for item in project.passes("show", "--flaky")["flaky"]] == [ADD]
    # Now that it is known, `verify` tries again by itself.
    later = project.write({"calc.py": racing("F..FF" + "F.FF") + "# later\n"}).passes("verify")
    assert (later["gates"][0]["why"], tally(later)) == ("attempt 2", [(ADD, 2, 2)])


def test_landing_tries_again_as_often_as_the_gate_says(project):
    contract = '[gates.test]\nrun = "python3 -m pytest"\nretries = 2\n'
    project.publish(PYTEST_PROJECT | {".lot/contract.toml": contract})
    project.commit({"calc.py": racing("FFFF")})
    project.stops("test-failed", "land", "--adopt")
    assert (Path.home() / "count").read_text() == "xxx"


def test_a_test_that_fails_only_among_the_others_is_no_flake(project):
    project.publish(
        PYTEST_PROJECT
        | {"tests/test_a.py": "import calc\n\ndef test_first():\n    calc.reset()\n"}
        | {"calc.py": CALC + "def reset(): pass\n"}
    )
    project.commit(
        {
            "calc.py": "extra = []\ndef add(a, b):\n    return a + b + len(extra)\ndef reset(): extra.append(1)\n"
        }
    )
    assert project.stops("test-failed", "land", "--adopt").codes == {"test-failed"}
