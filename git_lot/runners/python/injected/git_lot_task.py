"""Tells what this run is asked for: some tests, a listing, a part, an early stop, or to overlook failures."""

import json
import re
import sys

from git_lot_notes import ROOTS, from_root
from git_lot_system import BUILTINS, HERE, Iterable, exists

__builtins__ = BUILTINS
with open(f"{HERE}/task.json", "rb") as _file:
    _TASK = json.load(_file)
# The names asked for in each file, from the root. No names stand for all, and no files for a whole run.
ONLY: "dict[str, list[str]]" = _TASK["only"]
LISTS_ONLY: bool = _TASK["lists_only"]
IGNORES_FAILURES: bool = _TASK["ignores_failures"]
PART = _TASK["part"]
# Whether the runner is the gate's whole command, so that nothing reads what it leaves behind.
IS_WHOLE_GATE: bool = _TASK["is_whole_gate"]
STOPPED = "it was stopped early"
FIRST_WORD = re.compile(r"^\w*")
NO_PARTS_UNDER_COVERAGE = "a run that measures coverage can't be split"


def should_stop(has_failed: bool) -> bool:
    """Return True if no further test should begin, after one that has or has not failed."""
    return (has_failed and _TASK["stops_at_failure"]) or exists(_TASK["stop_file"])


def unit_in(path: str, name: str) -> str:
    """Return the class or function at the top of the file that holds the test of this name."""
    return f"{path}::{FIRST_WORD.findall(name)[0]}"


def falls_to_this_part(unit: str) -> bool:
    if not PART:
        return True
    from zlib import crc32

    unit = from_root(unit) if unit.partition("::")[0] else unit
    file, assigned = unit.partition("::")[0], PART["assigned"]
    number = assigned.get(
        unit, assigned.get(file, crc32(file.encode(errors="surrogateescape")) % PART["count"])
    )
    return bool(number == PART["number"])


def measures_coverage() -> bool:
    measurement = getattr(sys.modules.get("coverage"), "Coverage", None)
    return bool(measurement and measurement.current())


def listed_outcome(test_class: object, method: object) -> str:
    """Return the outcome that unittest's decorators on a test make certain, or else "listed"."""
    for mark, outcome in (("__unittest_skip__", "skipped"), ("__unittest_expecting_failure__", "todo")):
        if getattr(test_class, mark, False) is True or getattr(method, mark, False) is True:
            return outcome
    return "listed"


def _tests_called(name: str, file: str, tests: "list[str]") -> "list[str]":
    """Return those of a file's tests that a selected name stands for. If in doubt, that is all."""
    matching = [test for test in tests if name in test]
    # Libraries that make several tests of one function number them.
    word = re.compile(rf"(?<!\w){re.escape(name)}(?:_\d\w*)?(?!\w)")
    exact = [test for test in matching if word.search(test.partition("[")[0])]
    if exact:
        return exact
    # A helper called `check` may be used by more tests than `test_check`.
    with open(ROOTS[0] + file, encoding="utf-8", errors="replace") as source:
        return matching if matching and not word.search(source.read()) else tests


def selected(tests: "Iterable[tuple[str, str]]") -> "set[tuple[str, str]]":
    """Return the tests to run, of all that were found. Each is a pair: its file from the root, and its name."""
    by_file: dict[str, list[str]] = {file: [] for file in ONLY}
    found: set[tuple[str, str]] = set()
    for file, name in tests:
        if file in ONLY:
            by_file[file].append(name)
    for file, names in by_file.items():
        if names and ONLY[file]:
            names = [name for wanted in ONLY[file] for name in _tests_called(wanted, file, names)]
        found.update((file, name) for name in names)
    return found
