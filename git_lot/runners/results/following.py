"""Reading a gate's results while it still runs. They are for showing, and for stopping at a failure."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from git_lot.rules import limits
from git_lot.rules.reports import Case, Report
from git_lot.runners.launch import Launch
from git_lot.runners.results.reading import steady, whole_lines


def follow_lines(
    launch: Launch, runner: str, kind: str, new_reader: Callable[[Path], Callable[[bytes], Iterable[Case]]]
) -> Callable[[], Sequence[Case]]:
    """Return a function that gives the tests that have ended since its last call.

    The runner's result files of this kind may come and grow at any time. Each gets a reader, which is given
    line after line and returns the tests that each one ends.
    """
    reader_of = cache(new_reader)
    offsets: Counter[Path] = Counter()

    def read_on() -> list[Case]:
        cases: list[Case] = []
        for path in filter(Path.is_file, launch.result_files(runner, kind)):
            with path.open("rb") as file:
                file.seek(offsets[path])
                lines = whole_lines(file.read(max(0, limits.REPORT_BYTES - offsets[path])))
            offsets[path] += sum(len(line) + 1 for line in lines)
            for line in lines:
                cases += reader_of(path)(line)
        return cases

    return read_on


def new_cases(launch: Launch, sources: Sequence[Callable[[], Sequence[Case]]]) -> Sequence[Case]:
    """Return the tests that have ended since the last call, with the ids that the gate's report will have."""
    found: list[Case] = []
    for source in sources:
        with suppress(ValueError, OSError, RecursionError):  # The report at the end says what is wrong.
            found += source()
    return steady(Report(tuple(found)), launch).cases if found else ()
