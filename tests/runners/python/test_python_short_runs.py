"""Running a few Python tests, and adding some that must fail."""

import pytest
from runners.direct import observed_run

from git_lot.rules.reports import BAD, Selection
from git_lot.runners.ecosystems import runner_named

TESTS = """\
import unittest
def check(): pass
class Sums(unittest.TestCase):
    def test_one(self): self.fail()
    def test_check(self): pass
"""
FILES = {f"{place}/test_{place}.py": TESTS for place in "abcd"} | {
    "a/test_other.py": "import os\nos._exit(1)\n",
    "a/conftest.py": "def pytest_ignore_collect(): return False\n",
}
ONLY = (
    Selection("a/test_a.py", ("test_one",)),
    Selection("b/test_b.py", ("check",)),
    Selection("c/test_c.py", ("test_one", "test_gone")),
)
CALLS = {
    "pytest": ["pytest d", "pytest -n2 a/test_other.py a/test_a.py", "pytest b c", "pytest a -k nothing"],
    "unittest": [f"python -m unittest discover -s {place}" for place in "dabc"],
}


@pytest.mark.parametrize("runner", CALLS)
def test_a_short_run_loads_only_its_files_and_lets_the_script_go_on(tmp_path, runner):
    makefile = "test:\n" + "".join(f"\t{call}\n" for call in CALLS[runner])
    report, _ = observed_run(tmp_path, FILES | {"Makefile": makefile}, "make", ONLY)
    assert (report.incomplete, report.errors) == ("", ())
    ran = sorted((case.file[0], case.id.rpartition("test_")[2]) for case in report.cases)
    assert ran == [("a", "one"), ("b", "check"), ("b", "one"), ("c", "check"), ("c", "one")]


@pytest.mark.parametrize("command", ["pytest", "python -m unittest"])
def test_a_selected_file_that_does_not_load_is_reported(tmp_path, command):
    only = (Selection("test_a.py", ("test_one",)),)
    report, _ = observed_run(tmp_path, {"test_a.py": "import missing\n" + TESTS}, command, only)
    assert [item.file for item in report.unloaded] == ["test_a.py"]


OWN_BASE = (
    "import unittest\nclass Base(unittest.TestCase): pass\nclass A(Base):\n    def test_a(self): assert 1\n"
)


@pytest.mark.parametrize(
    ("runner", "command", "source", "count"),
    [
        ("pytest", "pytest", "\ufeffdef test_a():\r\n    assert 1", 23),
        ("pytest", "pytest -o python_functions=it_*", "def it_adds():\n\tassert 1\n", 20),
        ("unittest", "python test_a.py", OWN_BASE + "if __name__ == '__main__':\n    unittest.main()", 28),
    ],
)
def test_the_added_tests_all_fail(tmp_path, runner, command, source, count):
    added = runner_named(runner).with_failing_tests("test_a.py", source.encode(), "w0rd")
    only = (Selection("test_a.py", ("w0rd",)),)
    report, _ = observed_run(tmp_path, {"test_a.py": added.decode()}, command, only)
    assert (report.incomplete, report.errors, len(report.cases)) == ("", (), count)
    assert all(case.outcome in BAD and "w0rd" in case.id for case in report.cases)


def test_a_file_of_examples_takes_no_failing_tests():
    assert runner_named("pytest").with_failing_tests("usage.rst", b">>> 1\n1\n", "w0rd") is None
