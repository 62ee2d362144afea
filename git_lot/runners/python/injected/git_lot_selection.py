"""What this run is asked for: some tests, a listing, a part, an early stop, or a status that overlooks failures."""

from __future__ import annotations

import json
import os
import re
import sys

from git_lot_modules import HERE, ROOTS
from git_lot_system import BUILTINS, absolute, exists

__builtins__ = BUILTINS
with open(os.path.join(HERE, "task.json"), "rb") as _file:
    _TASK = json.load(_file)
# The names asked for in each file, from the root. No names stand for all, and no files for a whole run.
ONLY: dict[str, list[str]] = _TASK["only"]
LISTS_ONLY: bool = _TASK["lists_only"]
IGNORES_FAILURES: bool = _TASK["ignores_failures"]
PART = _TASK["part"]
# Whether the runner is the gate's whole command, so that nothing reads what it leaves behind.
IS_WHOLE_GATE: bool = _TASK["is_whole_gate"]
STOPPED = "it was stopped early"
FIRST_WORD = re.compile(r"^\w*")
NO_PARTS_UNDER_COVERAGE = "a run that measures coverage can't be split"


def should_stop(has_failed: bool) -> bool:
    """Whether to begin no further test, after one that has or has not failed."""
    return bool((has_failed and _TASK["stops_at_failure"]) or exists(_TASK["stop_file"]))


def from_root(path: object) -> str:
    full: str = absolute(str(path))
    return next((full[len(root) :] for root in ROOTS if f"{full}/".startswith(root)), full)


def unit_in(path: str, name: str) -> str:
    """The class or function at the top of the file that holds the test of this name."""
    return f"{path}::{FIRST_WORD.findall(name)[0]}"


def falls_to_this_part(unit: str) -> bool:
    if not PART:
        return True
    from zlib import crc32

    unit = from_root(unit) if unit.partition("::")[0] else unit
    file, assigned = unit.partition("::")[0], PART["assigned"]
    number = assigned.get(unit, assigned.get(file, crc32(os.fsencode(file)) % PART["count"]))
    return bool(number == PART["number"])


def measures_coverage() -> bool:
    measurement = getattr(sys.modules.get("coverage"), "Coverage", None)
    return bool(measurement and measurement.current())


def listed_outcome(test_class: object, method: object) -> str:
    """The outcome that unittest's decorators on a test make certain, or else "listed"."""
    for mark, outcome in (("__unittest_skip__", "skipped"), ("__unittest_expecting_failure__", "todo")):
        if getattr(test_class, mark, False) is True or getattr(method, mark, False) is True:
            return outcome
    return "listed"


def leads_to_selection(path: object) -> bool:
    """Whether this is a selected file, or a directory above one."""
    place = from_root(path)
    return not place or place in ONLY or any(file.startswith(f"{place}/") for file in ONLY)


def _tests_called(name: str, file: str, tests: list[str]) -> list[str]:
    matching = [test for test in tests if name in test]
    # Libraries that make several tests of one function number them.
    word = re.compile(rf"(?<!\w){re.escape(name)}(?:_\d\w*)?(?!\w)")
    exact = [test for test in matching if word.search(test.partition("[")[0])]
    if exact:
        return exact
    # A helper called `check` may be used by more tests than `test_check`.
    with open(ROOTS[0] + file, encoding="utf-8", errors="replace") as source:
        return matching if matching and not word.search(source.read()) else tests


def chosen(file: str, tests: list[str]) -> set[str]:
    """Those to run, of the names of all the tests in a selected file."""
    names = ONLY[file]
    return {test for name in names for test in _tests_called(name, file, tests)} if names else set(tests)
