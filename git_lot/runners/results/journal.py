"""The journal that our code inside a runner's process writes: one file per run, one JSON array per line.

["case", file, name, outcome, detail]   ["error", message]   ["unloaded", file]
["incomplete", why]   ["seconds", unit, number]   ["left-out", unit]   ["end"]

A case that is written as soon as its outcome is final can be shown while the gate runs.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from git_lot.rules.reports import Case, Outcome, Report, Unloaded
from git_lot.runners.launch import Launch
from git_lot.runners.results.following import follow_lines
from git_lot.runners.results.reading import in_repository, read_bounded, whole_lines
from git_lot.runners.runner import Follows, Runner


class _Journal:
    def __init__(self, launch: Launch) -> None:
        self._relative = cache(partial(in_repository, launch))
        self._errors: list[str] = []
        self._doubts: list[str] = []
        self._unloaded: list[Unloaded] = []
        self._left_out: list[str] = []
        self._seconds: dict[str, float] = defaultdict(float)
        self._has_ended = False

    def take(self, line: bytes) -> Sequence[Case]:
        """Note what the line says, and return the test that it ends, if any."""
        match json.loads(line):
            case ["case", str(path), str(name), str(outcome), str(detail)]:
                file = self._relative(path)
                return [Case("::".join(filter(None, (file, name))), Outcome(outcome), file, detail)]
            case ["seconds", str(unit), int(number) | float(number)]:
                self._seconds[self._relative(unit)] += number
            case ["left-out", str(unit)]:
                self._left_out.append(self._relative(unit))
            case ["error", str(message)]:
                self._errors.append(message)
            case ["unloaded", str(path)]:
                self._unloaded.append(Unloaded(self._relative(path)))
            case ["incomplete", str(why)] if why:
                self._doubts.append(why)
            case ["end"]:
                self._has_ended = True
            case _:
                raise ValueError("its journal is damaged")
        return ()

    def read(self, path: Path, runner: str) -> Report:
        cases = tuple(case for line in whole_lines(read_bounded(path)) for case in self.take(line))
        if not self._has_ended:
            self._doubts.append(f"{runner} ended before it had finished its tests")
        errors, why, unloaded = tuple(self._errors), next(iter(self._doubts), ""), tuple(self._unloaded)
        return Report(
            cases, errors, why, unloaded, seconds=dict(self._seconds), left_out=tuple(self._left_out)
        )


def with_early_exits(reports: list[Report], launch: Launch) -> list[Report]:
    """Return the reports, and what our preload saw cut short.

    Node's own reporters show a file that exits midway as complete.
    """
    journals = read_journals("node", launch) if "node" in launch.env.get("GIT_LOT_OBSERVED_ONLY", "") else []
    return reports + [Report(incomplete=each.incomplete) for each in journals if each.incomplete]


def read_journals(runner: str, launch: Launch) -> list[Report]:
    return [_Journal(launch).read(path, runner) for path in launch.result_files(runner, "journal")]


class JournalRunner(Runner, Follows):
    """A runner with code of ours in its process, which writes a journal."""

    name: str

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return read_journals(self.name, launch)

    def follow(self, launch: Launch) -> Callable[[], Sequence[Case]]:
        return follow_lines(launch, self.name, "journal", lambda path: _Journal(launch).take)
