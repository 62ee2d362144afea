"""What a failed run's report leaves unsaid: the tests in files that did not load, and a coverage threshold."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from git_lot.rules.reports import Unloaded
from git_lot.runners.launch import Launch
from git_lot.runners.recordings import source
from git_lot.runners.results import read_bounded

DECLARES_A_TEST = (
    rb"(?m)^\s*(?:(?:async )?def test|class \w*Test|RSpec\.describe|it [\"'])"
    rb"|\b(?:it|test|describe|suite)(?:\.\w+)*\("
)
COVERAGE_THRESHOLDS = (
    rb"ERROR: Coverage for \w+ \([\d.]+%\) does not meet",  # c8, nyc and Vitest
    rb"Jest: \"[^\"\n]+\" coverage threshold for \w+ \([\d.]+%\) not met",
    rb"Jest: Coverage for \w+ \([\d.]+%\) does not meet",
    rb"Error: [\d.]+% \w+ coverage does not meet threshold",  # node
    rb"FAIL Required test coverage of [\d.]+% not reached",  # pytest-cov
    rb"Coverage failure: total of [\d.]+ is less than",  # coverage.py
)


def _with_rust_tests(file: str, text: bytes) -> Iterator[Unloaded]:
    from git_lot.runners.rust_source import names_of_tests

    try:
        if names := names_of_tests(text):
            yield Unloaded(file, tuple(names))
    except ValueError:
        # With a bracket left open, any function may be a test.
        if b"test]" in text:
            yield Unloaded(file, tuple(name.decode() for name in re.findall(rb"\bfn (\w+)", text)))


def with_tests(unloaded: Iterable[Unloaded], launch: Launch) -> Iterator[Unloaded]:
    """Those that declare a test; a helper may be named like one."""
    for file in sorted({item.file for item in unloaded}):
        text = source(launch, file)
        if file.endswith(".rs"):
            yield from _with_rust_tests(file, text)
        elif re.search(DECLARES_A_TEST, text):
            yield Unloaded(file)


def misses_coverage(log: Path) -> bool:
    try:
        output = read_bounded(log)
    except (OSError, ValueError):
        return False
    return any(re.search(threshold, output) for threshold in COVERAGE_THRESHOLDS)
