"""The journal that our code inside a runner's process writes: one file per run, one JSON array per line.

["case", file, name, outcome, detail]   ["error", message]   ["unloaded", file]
["incomplete", why]   ["seconds", unit, number]   ["left-out", unit]   ["end"]

A case that is written as soon as its outcome is final can be shown while the gate runs.
"""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from git_lot.rules.reports import Case, Outcome, Report, Unloaded
from git_lot.runners.launch import Launch
from git_lot.runners.results.following import Tail
from git_lot.runners.results.reading import in_repository, read_bounded
from git_lot.runners.runner import Follows, Runner


def parse_journal(data: bytes, launch: Launch, runner: str) -> Report:
    cases, errors, unloaded, doubts, left_out, ended = [], [], [], [], [], False
    seconds: dict[str, float] = {}
    relative = cache(partial(in_repository, launch))
    # What follows the last newline was cut off.
    for line in data.split(b"\n")[:-1]:
        match json.loads(line):
            case ["case", str(path), str(name), str(outcome), str(detail)]:
                cases.append(_case(relative(path), name, outcome, detail))
            case ["seconds", str(unit), int(number) | float(number)]:
                seconds[relative(unit)] = seconds.get(relative(unit), 0) + number
            case ["left-out", str(unit)]:
                left_out.append(relative(unit))
            case ["error", str(message)]:
                errors.append(message)
            case ["unloaded", str(path)]:
                unloaded.append(Unloaded(relative(path)))
            case ["incomplete", str(why)] if why:
                doubts.append(why)
            case ["end"]:
                ended = True
            case _:
                raise ValueError("its journal is damaged")
    if not ended:
        doubts.append(f"{runner} ended before it had finished its tests")
    why = doubts[0] if doubts else ""
    return Report(tuple(cases), tuple(errors), why, tuple(unloaded), False, seconds, tuple(left_out))


def _case(file: str, name: str, outcome: str, detail: str) -> Case:
    return Case("::".join(filter(None, (file, name))), Outcome(outcome), file, detail)


def follow_journals(runner: str, launch: Launch) -> Callable[[], Sequence[Case]]:
    tail = Tail(launch, runner, "journal")

    def new_cases() -> list[Case]:
        cases = []
        for _, line in tail.new_lines():
            match json.loads(line):
                case ["case", str(path), str(name), str(outcome), str(detail)]:
                    cases.append(_case(in_repository(launch, path), name, outcome, detail))
        return cases

    return new_cases


def with_early_exits(reports: list[Report], launch: Launch) -> list[Report]:
    """Add what our preload saw cut short. Node's own reporters show a file that exits midway as complete."""
    journals = read_journals("node", launch) if "node" in launch.env.get("GIT_LOT_WATCHED", "") else []
    return reports + [Report(incomplete=each.incomplete) for each in journals if each.incomplete]


def read_journals(runner: str, launch: Launch) -> list[Report]:
    return [
        parse_journal(read_bounded(path), launch, runner) for path in launch.result_files(runner, "journal")
    ]


class JournalRunner(Runner, Follows):
    """A runner with code of ours in its process, which writes a journal."""

    name: str

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return read_journals(self.name, launch)

    def follow(self, launch: Launch) -> Callable[[], Sequence[Case]]:
        return follow_journals(self.name, launch)
