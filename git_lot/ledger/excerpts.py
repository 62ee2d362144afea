"""What to show a person of a failed run."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from git_lot.ledger.runs import Runs
from git_lot.rules.judge import innermost_failures
from git_lot.rules.problems import Problem
from git_lot.rules.reports import Run
from git_lot.rules.results import GateResult

_EXCERPT_BYTES = 3000


class Excerpt(Struct, frozen=True):
    heading: str
    text: str


def excerpts(runs: Runs, gates: Sequence[GateResult], problems: Sequence[Problem]) -> list[Excerpt]:
    """Return each failed gate's failing tests with their reasons, or else the end of its log."""
    blamed = {problem.gate for problem in problems}
    found = []
    for gate in gates:
        has_failed = gate.outcome == "fail" and gate.on != "base" and gate.name in blamed
        if has_failed and (run := runs.get(gate.run)):
            failures = _failures(gate.name, run)
            has_reasons = any(item.text for item in failures)
            found += failures if has_reasons else _end_of_log(gate.name, runs.log(run.log)) or failures
    return found


def _failures(name: str, run: Run) -> list[Excerpt]:
    if run.report is None:
        return []
    tests = [Excerpt(case.id, case.detail) for case in innermost_failures(run)]
    return tests + [Excerpt(name, error) for error in run.report.errors]


def _end_of_log(name: str, path: Path) -> list[Excerpt]:
    with suppress(FileNotFoundError), path.open("rb") as log:
        log.seek(max(0, log.seek(0, 2) - _EXCERPT_BYTES))
        if tail := log.read().decode(errors="replace").strip("\n").splitlines()[-12:]:
            return [Excerpt(f"the end of the log of '{name}'", "\n".join(tail))]
    return []
