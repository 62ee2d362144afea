"""What a gate showed on one tree."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

from msgspec.structs import replace

from git_lot.gates.engine import Finished
from git_lot.gates.job import Job
from git_lot.rules.judge import counts
from git_lot.rules.reports import BAD, Ending, Outcome, Report, Results, Selection
from git_lot.rules.results import GateResult
from git_lot.runners.results.footprints import combined
from git_lot.runners.results.reading import merged

Selections = tuple[Selection, ...]  # the tests of a short run; empty for a whole one


class Trial(Results):
    """A view of one run, or of the parts of a split one, with waivers applied. Only the runs are stored."""

    def __init__(
        self, job: Job, parts: Sequence[Finished], waived: Counter[str] | None = None, attempt: int = 1
    ) -> None:
        """Show the parts as one result. `waived` says how often each test may fail."""
        self.job, self.parts, self.attempt = job, tuple(parts), attempt
        self.only, self.is_listing = job.task.only, job.task.lists_only
        self.files = {selection.file for selection in self.only}
        runs = [part.run for part in parts]
        self.ending = next((run.ending for run in runs if run.ending is not Ending.EXITED), Ending.EXITED)
        self.exit_code = next((run.exit_code for run in runs if run.exit_code), 0)
        self.seconds, self.total_seconds = max(run.seconds for run in runs), sum(run.seconds for run in runs)
        self.altered = tuple(sorted({path for run in runs for path in run.altered}))
        self.started = tuple(dict.fromkeys(call for run in runs for call in run.started))
        self.report, self.footprint, self.requests = runs[0].report, runs[0].footprint, runs[0].requests
        if len(runs) > 1:
            self.report = merged(run.report or Report(incomplete="a part gave no report") for run in runs)
            self.footprint = combined(run.footprint for run in runs)
            self.requests = reduce(or_, (run.requests for run in runs))
        if self.report and waived:
            self.report = _with_waived(self.report, waived.copy())

    @property
    def ids(self) -> set[str]:
        return {case.id for case in self.cases}

    @property
    def passed_ids(self) -> set[str]:
        return {case.id for case in self.cases if case.outcome is Outcome.PASSED}

    @property
    def failed_ids(self) -> set[str]:
        return {case.id for case in self.failures}

    def waiving(self, tests: Counter[str]) -> "Trial":
        return Trial(self.job, self.parts, tests, self.attempt)

    def result(self, why: str = "", *, passed: bool | None = None) -> GateResult:
        """Return its line for the output and the receipt. `passed` overrules `succeeded`."""
        lines = [part.result for part in self.parts]
        line = next((line for line in lines if not line.cached), lines[0])
        if self.is_listing:
            why, passed = "its tests were only listed", True
        elif self.ending is Ending.STOPPED or (self.only and self.job.on == "candidate"):
            why = why or "stopped early"
        elif self.attempt > 1:
            why = why or f"attempt {self.attempt}"
        elif len(lines) > 1:
            why = why or f"{'reused, ' if line.cached else ''}in {len(lines)} parts"
        return replace(
            line,
            on=self.job.on,
            outcome="pass" if (self.succeeded if passed is None else passed) else "fail",
            tests=counts(self.report) if self.report and not self.is_listing else None,
            seconds=round(self.seconds, 3),
            why=why or line.why,
            worker=", ".join(sorted({line.worker for line in lines})),
            exit_status_only=not (self.job.suite.runners or self.job.suite.is_only_linters),
            parts=[line.run for line in lines] if len(lines) > 1 else [],
        )


def _with_waived(report: Report, allowed: Counter[str]) -> Report:
    cases = list(report.cases)
    for index, case in enumerate(cases):
        if case.outcome in BAD and allowed[case.id]:
            allowed[case.id] -= 1
            cases[index] = replace(case, outcome=Outcome.WAIVED)
    return replace(report, cases=tuple(cases))
