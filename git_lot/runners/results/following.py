"""Reading a gate's results while it still runs. They are for showing, and for stopping at a failure."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from git_lot.rules import limits
from git_lot.rules.reports import Case, Report
from git_lot.runners.launch import Launch
from git_lot.runners.results.reading import steady


class Tail:
    """Of a runner's result files of one kind, which may come and grow at any time."""

    def __init__(self, launch: Launch, runner: str, kind: str) -> None:
        self._launch, self._runner, self._kind = launch, runner, kind
        self._offsets: dict[Path, int] = {}

    def new_lines(self) -> list[tuple[Path, bytes]]:
        """The lines that were completed since the last call, each with its file."""
        lines = []
        for path in filter(Path.is_file, self._launch.result_files(self._runner, self._kind)):
            offset = self._offsets.get(path, 0)
            with path.open("rb") as file:
                file.seek(offset)
                *whole, _ = file.read(max(0, limits.REPORT_BYTES - offset)).split(b"\n")
            self._offsets[path] = offset + sum(len(line) + 1 for line in whole)
            lines += [(path, line) for line in whole]
        return lines


def new_cases(launch: Launch, sources: Sequence[Callable[[], Sequence[Case]]]) -> Sequence[Case]:
    """Return the tests that have ended since the last call, with the ids that the gate's report will have."""
    found: list[Case] = []
    for source in sources:
        with suppress(ValueError, OSError, RecursionError):  # The report at the end says what is wrong.
            found += source()
    return steady(Report(tuple(found)), launch).cases if found else ()
