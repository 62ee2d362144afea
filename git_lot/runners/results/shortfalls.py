"""What a failed run's report leaves unsaid: the tests in files that did not load, and a coverage threshold."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from git_lot.rules.reports import Unloaded
from git_lot.runners.launch import Launch
from git_lot.runners.results.reading import read_bounded
from git_lot.runners.results.recordings import source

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


def with_tests(unloaded: Iterable[Unloaded], launch: Launch) -> Iterator[Unloaded]:
    """Yield the files that declare a test, each once. A helper may be named like one."""
    for file, item in sorted({item.file: item for item in unloaded}.items()):
        if item.names or re.search(DECLARES_A_TEST, source(launch, file)):
            yield item


def misses_coverage(log: Path) -> bool:
    """Return True if the gate's output says that a coverage threshold was not met."""
    try:
        output = read_bounded(log)
    except (OSError, ValueError):
        return False
    return any(re.search(threshold, output) for threshold in COVERAGE_THRESHOLDS)
