"""What pytest and unittest do for a task, and what they say of a failure."""

import shlex
from collections import Counter

import pytest
from runners.direct import observed_run, outcomes, run

from git_lot.rules.reports import Case, Outcome, Part, Task
from git_lot.rules.stacks import split_stack
from git_lot.runners.ecosystems import runner_named
from git_lot.runners.runner import Call
from git_lot.scheduling.parts import shares

COMMANDS = ["pytest", "python -m unittest"]
CALC = '''\
import json
def add(a, b):
    return {}[a]
def parse():
    """
    >>> 1 + 1
    3
    """
    return json.loads("{")
'''
FAILING = """\
import doctest, unittest, calc
class T(unittest.TestCase):
    def test_raises(self): calc.add(2, 1)
    def test_in_library(self): calc.parse()
    def test_asserts(self): self.assertEqual(1, 2)
    def test_subtest(self):
        with self.subTest(1): self.fail("no")
    @unittest.expectedFailure
    def test_passes(self): pass
def load_tests(loader, tests, pattern):
    return unittest.TestSuite([tests, doctest.DocTestSuite(calc)])
"""
PASSING = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
LATER = "import unittest\nclass Later(unittest.TestCase):\n    def test_later(self): pass\n"


def ids(report):
    return Counter(case.id for case in report.cases)


def goes_on(tmp_path, files, command, task):
    """Whether the command ended with status 0, and the report."""
    script = f"{command} && python -m unittest later"
    report, _ = observed_run(tmp_path, files | {"later.py": LATER}, ("sh", "-c", script), task=task)
    return "later.py::Later.test_later" in ids(report) or "later.py::Later" in report.left_out, report


@pytest.mark.parametrize("command", ["pytest --doctest-modules calc.py test_a.py", "python -m unittest"])
def test_failures_say_where_and_can_be_ignored(tmp_path, command):
    files = {"calc.py": CALC, "test_a.py": FAILING}
    went_on, report = goes_on(tmp_path, files, command, Task(ignores_failures=True))
    assert went_on
    details = {
        case.id.replace("::", ".").rpartition(".")[2]: split_stack(case.detail)[0] for case in report.cases
    }
    assert details["test_raises"] == "calc.py:3: KeyError: 2"
    assert details["test_in_library"].startswith("calc.py:9: ")
    assert details["test_asserts"] == "test_a.py:5: AssertionError: 1 != 2"
    assert details["test_subtest"] == "test_a.py:7: AssertionError: no"
    assert details["test_passes"].startswith("test_a.py:8: ")
    assert details["parse"].startswith("calc.py:6: ") and "Expected:\n    3\nGot:\n    2" in details["parse"]
    assert report.seconds_by_file().keys() == {"calc.py", "test_a.py", "later.py"}


@pytest.mark.parametrize("command", COMMANDS)
def test_an_error_outside_tests_says_where_and_is_not_ignored(tmp_path, command):
    files = {"calc.py": CALC, "test_a.py": FAILING, "test_b.py": "import bad\n", "bad.py": "\ndef (:\n"}
    went_on, report = goes_on(tmp_path, files, command, Task(ignores_failures=True))
    assert not went_on
    assert report.errors[0].startswith("bad.py:2: ") and "SyntaxError" in report.errors[0]


COMPLAINT = "def pytest_sessionfinish(session):\n    session.exitstatus = session.exitstatus or 1\n"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pytest", {"conftest.py": COMPLAINT}),
        ("pytest -n1", {"test_b.py": "import os\ndef test(): os._exit(1)"}),
    ],
)
def test_other_complaints_are_not_ignored(tmp_path, command, files):
    files = files | {"test_a.py": "def test_a(): assert 0\n"}
    assert not goes_on(tmp_path, files, command, Task(ignores_failures=True))[0]


READS_JOURNAL = """\
import glob, os, unittest
class T(unittest.TestCase):
    def test_a(self): self.fail()
    def test_b(self):
        [journal] = glob.glob(os.environ["GIT_LOT_PYTHON"] + "/../results/*.journal")
        with open(journal) as file: assert "test_a.py:3: " in file.read()
"""


@pytest.mark.parametrize("command", COMMANDS)
def test_a_failure_is_written_before_the_next_test(tmp_path, command):
    found = outcomes(run(tmp_path, {"test_a.py": READS_JOURNAL}, command))
    assert list(found.values()) == ["failed", "passed"]


SUITE = {
    "conftest.py": "import pytest\npytest.register_assert_rewrite('lib')\n",
    "lib.py": "def check(x):\n    assert x\n",
    "test_a.py": PASSING + "from lib import check\n",
    "test_b.py": PASSING + "    @unittest.skip('')\n    def test_b(self): pass\nfrom test_a import T as U\n",
    "test_c.py": "import unittest\nraise unittest.SkipTest\n",
    "test_d.py": "import pytest\n@pytest.mark.parametrize('x', [1, 1])\ndef test_d(x): pass\n",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_listings_and_parts_agree_with_a_whole_run(tmp_path, command):
    whole, footprint = observed_run(tmp_path, SUITE, command)
    listing, listed = observed_run(tmp_path, SUITE, command, task=Task(lists_only=True))
    assert ids(listing) == ids(whole)
    assert Counter(outcomes_of(listing)) == Counter(
        Outcome.LISTED if outcome is Outcome.PASSED else outcome for outcome in outcomes_of(whole)
    )
    assert (listed.tests, listed.harness) == (footprint.tests, footprint.harness)

    tasks = [Task(part=Part(number, 2, {"test_a.py": 0, "test_b.py": 1})) for number in (0, 1)]
    first, second = (observed_run(tmp_path, SUITE, command, task=task)[0] for task in tasks)
    assert sorted(outcomes_of(first) + outcomes_of(second)) == sorted(outcomes_of(whole))
    assert ids(first) + ids(second) == ids(whole)
    assert (set(first.left_out), set(second.left_out)) == (second.seconds.keys(), first.seconds.keys())
    assert "test_a.py" in first.seconds_by_file() and "test_b.py" in second.seconds_by_file()


@pytest.mark.parametrize("command", ["pytest", "python -m unittest"])
def test_a_file_that_is_too_long_for_one_part_is_shared_by_class(tmp_path, command):
    slow = "class Test{}(unittest.TestCase):\n    def test_a(self): time.sleep(0.2)\n    def test_b(self): pass\n"
    files = {"test_long.py": "import time, unittest\n" + slow.format("A") + slow.format("B")}
    whole, _ = observed_run(tmp_path, files, command)
    parts = [observed_run(tmp_path, files, command, task=Task(part=part))[0] for part in shares(whole, 2)]
    assert sorted(list(part.seconds) for part in parts) == [["test_long.py::TestA"], ["test_long.py::TestB"]]
    assert ids(parts[0]) + ids(parts[1]) == ids(whole)


MARKED = """\
import unittest, pytest
class T(unittest.TestCase):
    @unittest.skip("")
    def test_skipped_method(self): pass
    @unittest.skipIf(False, "")
    def test_listed_method(self): self.skipTest("only a run can tell")
    @unittest.expectedFailure
    def test_todo_method(self): self.fail()
@unittest.skip("")
class Skipped(unittest.TestCase):
    def test_skipped_class(self): pass
@unittest.expectedFailure
class Todo(unittest.TestCase):
    def test_todo_class(self): self.fail()
@pytest.mark.skip("why")
def test_skipped_mark(): pass
@pytest.mark.skipif(False, True, reason="")
def test_skipped_if(): pass
@pytest.mark.skipif(condition=False, reason="")
def test_listed_if(): pass
@pytest.mark.skipif("True")
def test_listed_text(): pass
@pytest.mark.xfail
def test_todo_mark(): pass
@pytest.mark.xfail(False, reason="")
def test_listed_xfail(): pass
"""


@pytest.mark.parametrize(("command", "count"), [("pytest", 11), ("python -m unittest", 5)])
def test_a_listing_reports_only_the_skips_that_marks_make_certain(tmp_path, command, count):
    found = outcomes(run(tmp_path, {"test_a.py": MARKED}, command, task=Task(lists_only=True)))
    assert len(found) == count
    assert found == {name: name.split("_")[1] for name in found}


def outcomes_of(report):
    assert (report.incomplete, report.errors) == ("", ())
    return [case.outcome for case in report.cases]


@pytest.mark.parametrize("task", [Task(lists_only=True), Task(part=Part(1, 2, {"test_a.py": 0}))])
def test_a_run_of_nothing_succeeds(tmp_path, task):
    files = {"test_a.py": PASSING.replace("pass", "__import__('os')._exit(1)")}
    went_on, report = goes_on(tmp_path, files, "pytest && python -m unittest", task)
    assert went_on and not report.incomplete


def test_a_run_with_xdist_is_not_split(tmp_path):
    report, _ = observed_run(tmp_path, {"test_a.py": PASSING}, "pytest -n2", task=Task(part=Part(0, 2)))
    assert "xdist can't be split" in report.incomplete and not report.cases


@pytest.mark.parametrize(
    ("path", "hook", "options"),
    [
        ("conftest.py", "sessionfinish", ""),
        ("deep/er/conftest.py", "sessionfinish", ""),
        ("conftest.py", "terminal_summary", ""),
        ("snapshots.py", "unconfigure", "-p snapshots"),
    ],
)
def test_a_suite_with_a_check_over_all_its_tests_is_not_split(tmp_path, path, hook, options):
    files = {"deep/er/test_a.py": PASSING, path: f"def pytest_{hook}(): pass\n"}
    report = run(tmp_path, files, f"python -m pytest {options}", task=Task(part=Part(0, 1)))
    assert "can't be split" in report.incomplete and hook in report.incomplete
    assert not report.cases


@pytest.mark.parametrize(
    ("runner", "words", "name", "expected"),
    [
        ("pytest", "-q", "T::test_a[x y]", "'tests/test_a.py::T::test_a[x y]'"),
        ("pytest", "-q", "test_a[<tmp>]", "tests/test_a.py::test_a"),
        ("pytest", "tests/", "T::test_a[1]", "-k 'test_a.py and T and test_a[1]'"),
        ("pytest", ".", "test_a[x::y z]", "-k 'test_a.py and test_a'"),
        ("unittest", "discover -s tests", "T.test_a", "-k '*test_a.T.test_a'"),
    ],
)
def test_arguments_that_repeat_a_test(runner, words, name, expected):
    case = Case(f"pkg/tests/test_a.py::{name}", Outcome.FAILED, "pkg/tests/test_a.py")
    call = Call(runner, tuple(words.split()), "pkg")
    assert shlex.join(runner_named(runner).arguments_for(case, call)) == expected
