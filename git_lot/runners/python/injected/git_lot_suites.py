"""Names the tests of a unittest suite, and narrows the suite to a run's task."""

from __future__ import annotations

import glob
import os
import sys
from typing import Any, Iterator

from git_lot_modules import home_of
from git_lot_selection import (
    NO_PARTS_UNDER_COVERAGE,
    ONLY,
    chosen,
    falls_to_this_part,
    from_root,
    listed_outcome,
    measures_coverage,
    unit_in,
)

# The files whose loading gave each test, by the test's identity: `load_tests` may give those of any other.
loaded_by: dict[int, set[str]] = {}


def leaves(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "__iter__"):
        for test in suite:
            yield from leaves(test)
    else:
        yield suite


def is_load_failure(test: Any) -> bool:
    return type(test).__name__ == "_FailedTest"


def files_of(module: str) -> list[str]:
    """The test files that are lost when this module or package can't be imported."""
    for directory in sys.path:
        stem = os.path.abspath(os.path.join(directory, *module.split(".")))
        if os.path.isfile(stem + ".py"):
            return [stem + ".py"]
        if os.path.isdir(stem):
            return glob.glob(os.path.join(glob.escape(stem), "**", "test*.py"), recursive=True)
    return []


def identify(test: Any) -> tuple[str, str]:
    module = type(test).__module__
    if module.partition(".")[0] in ("unittest", "doctest"):
        return "", test.id()
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    name = test.id()
    return file, name[len(module) + 1 :] if file and name.startswith(module + ".") else name


def doctest_file(test: Any) -> str:
    return str(getattr(getattr(test, "_dt_test", None), "filename", None) or "")


def unit_of(test: Any) -> str:
    file, name = identify(test)
    return str(unit_in(file, name)) if file else doctest_file(test) or min(loaded_by.get(id(test), [""]))


def _prune(suite: Any, kept: set[int]) -> None:
    """Take tests out in place, since a suite's class may have a part in running it."""
    if not hasattr(suite, "__iter__"):
        return
    if hasattr(suite, "_tests"):
        suite._tests = [test for test in suite._tests if hasattr(test, "__iter__") or id(test) in kept]
    for test in suite:
        _prune(test, kept)


def select(suite: Any) -> None:
    by_file: dict[str, list[Any]] = {}
    kept: set[int] = set()
    for test in leaves(suite):
        files = {home_of(type(test)), doctest_file(test), *loaded_by.get(id(test), ())}
        # What stands for a module that failed to load, or was skipped, has the module's name.
        if type(test).__module__ == "unittest.loader":
            files.update(files_of(test._testMethodName))
        for file in ONLY.keys() & map(from_root, filter(None, files)):
            by_file.setdefault(file, []).append(test)
    for file, tests in by_file.items():
        names = chosen(file, [identify(test)[1] for test in tests])
        kept.update(id(test) for test in tests if identify(test)[1] in names)
    _prune(suite, kept)


def keep_this_part(suite: Any, journal: Any) -> None:
    units = {id(test): unit_of(test) for test in leaves(suite)}
    ours = set(filter(falls_to_this_part, set(units.values())))
    if measures_coverage():
        journal.incomplete(NO_PARTS_UNDER_COVERAGE)
        ours = set()
    for unit in sorted(set(units.values()) - ours):
        journal.leave_out(unit)
    _prune(suite, {test for test, unit in units.items() if unit in ours})
    if any(id(test) in units and units[id(test)] not in ours for test in leaves(suite)):
        journal.incomplete("a suite of this class can't be split")


def list_tests(suite: Any, journal: Any) -> Any:
    """Report the tests without running them, and give a suite of only what failed to load."""
    from unittest import TestSuite

    for test in leaves(suite):
        if not is_load_failure(test):
            method = getattr(test, getattr(test, "_testMethodName", ""), None)
            journal.record(identify(test), listed_outcome(type(test), method))
    return TestSuite(filter(is_load_failure, leaves(suite)))


def may_give_selected_tests(path: str) -> bool:
    with open(path, "rb") as file:
        return from_root(path) in ONLY or b"load_tests" in file.read()
