"""Following a gate while it runs: showing how far it is, and stopping it once the verdict is known."""

import time
from collections.abc import Collection, Sequence
from functools import cached_property

from git_lot.judging.splitting import stored_whole
from git_lot.judging.verdict_runs import VerdictRuns
from git_lot.rules.reports import BAD, Case, Run
from git_lot.rules.results import label

# Seconds. A run with less than this to go is left to end, since its whole report is worth the wait.
_WORTH_SAVING = 2
_SHOWN_AFTER = 1  # seconds; the failures of a quicker run are shown with its verdict
_SHOWN_AT_MOST = 3


def expected_failures(verdict_runs: VerdictRuns) -> Collection[str] | None:
    """Those that say nothing of the work. None if a run must not be stopped at any."""
    runs, name = verdict_runs.runs, verdict_runs.name
    job = runs.job(name, runs.policy.base_tree, "base")
    base = stored_whole(runs, job)
    # With no change, every failure is the base's.
    if not (runs.reuse and runs.policy.changes and (base or runs.is_workspace)):
        return None
    failed = {test for attempt in runs.attempts(job) for test in attempt.failed}
    failed.update(case.id for case in (base.run.failures if base else ()))
    return failed.union(verdict_runs.waivers.tests(name))


class Watcher:
    """A `Watch` for the candidate's run, or for all the parts of it."""

    def __init__(self, verdict_runs: VerdictRuns, last: Run | None, *, stops_at_once: bool = False) -> None:
        """`last` is an earlier run of the same tests."""
        self._verdict_runs, self._runs, self._name = verdict_runs, verdict_runs.runs, verdict_runs.name
        self._last, self._stops_at_once = last, stops_at_once
        self._began: float | None = None
        self._failed_at: float | None = None
        self._done, self._shown = 0, 0
        self._unshown: list[Case] = []

    @cached_property
    def _expected(self) -> Collection[str] | None:
        return expected_failures(self._verdict_runs)

    @property
    def age(self) -> float:
        return time.monotonic() - self._began if self._began else 0

    def fail(self) -> None:
        """Say that the work has failed, in this run or in another."""
        self._failed_at = self._failed_at or time.monotonic()

    def __call__(self, cases: Sequence[Case]) -> bool:
        self._began = self._began or time.monotonic()
        self._done += len(cases)
        failures = [case for case in cases if case.outcome in BAD and case.id not in (self._expected or ())]
        if failures and self._expected is not None:
            self.fail()
        left = self._last.seconds - self.age if self._last else 0
        if self._failed_at and (
            self._stops_at_once or max(left, time.monotonic() - self._failed_at) > _WORTH_SAVING
        ):
            return True
        self._unshown += failures
        self._show(left)
        return False

    def _show(self, left: float) -> None:
        progress = self._runs.engine.progress
        total = len(self._last.cases) if self._last else 0
        state = []
        if self._done:
            state.append(
                f"{self._done:,} of {total:,} tests" if total >= self._done else f"{self._done:,} tests"
            )
        if left >= 1:
            state.append(f"about {left:.0f}s left")
        progress.state(label(self._name, "candidate"), ", ".join(state))
        while self._unshown and self._shown < _SHOWN_AT_MOST and self.age >= _SHOWN_AFTER:
            from git_lot.judging.failures import repeat_hint

            self._shown += 1
            case = self._unshown.pop(0)
            progress.failure(f"'{case.id}' failed", case.detail, repeat_hint(self._runs, self._name, case))
