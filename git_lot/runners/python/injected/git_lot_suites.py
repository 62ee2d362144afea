"""Names the tests of a unittest suite, and narrows the suite to a run's task."""

import glob
import os
import sys
from unittest import TestSuite

import git_lot_task as task
from git_lot_journal import Journal
from git_lot_notes import from_root, home_of
from git_lot_system import Any, Iterator

# The files whose loading gave each test, by the test's identity: `load_tests` may give those of any other.
loaded_by: "dict[int, set[str]]" = {}


def leaves(suite: Any) -> "Iterator[Any]":
    if hasattr(suite, "__iter__"):
        for test in suite:
            yield from leaves(test)
    else:
        yield suite


def is_load_failure(test: Any) -> bool:
    return type(test).__name__ == "_FailedTest"


def files_of(module: str) -> "list[str]":
    """Return the test files that are lost when this module or package can't be imported."""
    for directory in sys.path:
        stem = os.path.abspath(os.path.join(directory, *module.split(".")))
        if os.path.isfile(stem + ".py"):
            return [stem + ".py"]
        if os.path.isdir(stem):
            return glob.glob(os.path.join(glob.escape(stem), "**", "test*.py"), recursive=True)
    return []


def identify(test: Any) -> "tuple[str, str]":
    """Return a test's file, if it has one, and its name there."""
    module = type(test).__module__
    if module.partition(".")[0] in ("unittest", "doctest"):
        return "", test.id()
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    name = test.id()
    return file, name[len(module) + 1 :] if file and name.startswith(module + ".") else name


def method_of(test: Any) -> object:
    return getattr(test, getattr(test, "_testMethodName", ""), None)


def doctest_file(test: Any) -> str:
    return str(getattr(getattr(test, "_dt_test", None), "filename", None) or "")


def unit_of(test: Any) -> str:
    file, name = identify(test)
    return task.unit_in(file, name) if file else doctest_file(test) or min(loaded_by.get(id(test), [""]))


def _prune(suite: Any, kept: "set[int]") -> None:
    """Take tests out in place, since a suite's class may have a part in running it."""
    if not hasattr(suite, "__iter__"):
        return
    if hasattr(suite, "_tests"):
        suite._tests = [test for test in suite._tests if hasattr(test, "__iter__") or id(test) in kept]
    for test in suite:
        _prune(test, kept)


def _files_behind(test: Any) -> "Iterator[str]":
    """Return each file, from the root, whose selection takes in this test."""
    files = {home_of(type(test)), doctest_file(test), *loaded_by.get(id(test), ())}
    # What stands for a module that failed to load, or was skipped, has the module's name.
    if type(test).__module__ == "unittest.loader":
        files.update(files_of(test._testMethodName))
    return map(from_root, filter(None, files))


def select(suite: Any) -> None:
    tests = [(id(test), (file, identify(test)[1])) for test in leaves(suite) for file in _files_behind(test)]
    kept = task.selected(pair for _, pair in tests)
    _prune(suite, {test for test, pair in tests if pair in kept})


def keep_this_part(suite: Any, journal: Journal) -> None:
    units = {id(test): unit_of(test) for test in leaves(suite)}
    ours = set(filter(task.falls_to_this_part, set(units.values())))
    if task.measures_coverage():
        journal.incomplete(task.NO_PARTS_UNDER_COVERAGE)
        ours = set()
    journal.leave_out(set(units.values()) - ours)
    _prune(suite, {test for test, unit in units.items() if unit in ours})
    if any(id(test) in units and units[id(test)] not in ours for test in leaves(suite)):
        journal.incomplete("a suite of this class can't be split")


def list_tests(suite: Any, journal: Journal) -> TestSuite:
    """Report the tests without running them, and return a suite of only what failed to load."""
    for test in leaves(suite):
        if not is_load_failure(test):
            journal.record(identify(test), task.listed_outcome(type(test), method_of(test)))
    return TestSuite(filter(is_load_failure, leaves(suite)))


def may_give_selected_tests(path: str) -> bool:
    with open(path, "rb") as file:
        return from_root(path) in task.ONLY or b"load_tests" in file.read()
