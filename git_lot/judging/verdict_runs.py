"""The runs that a verdict rests on: each is tried again where that is due, and has its waivers applied."""

from msgspec.structs import replace

from git_lot.gates.engine import Finished
from git_lot.gates.job import Job, Watch
from git_lot.judging.runs import GateRuns
from git_lot.judging.splitting import run_in_parts, stored_whole
from git_lot.judging.waivers import Waivers
from git_lot.rules.judge import counts
from git_lot.rules.reports import Ending, Run


class VerdictRuns:
    """Of one gate."""

    def __init__(self, runs: GateRuns, waivers: Waivers, name: str, *, is_landing: bool) -> None:
        self.runs, self.waivers, self.name, self._is_landing = runs, waivers, name, is_landing
        self.accepted: list[tuple[Job, Run]] = []  # all that `accept` was given

    def attempt(self, job: Job, watch: Watch | None = None) -> Finished:
        runs = self.runs
        # The engine reuses neither a run in parts nor one with waived failures.
        if job.gate.split or job.task.ignores_failures:
            known = stored_whole(runs, job)
            if known and (known := self._with_waivers(known)).run.succeeded:
                return known
        return self._with_waivers(run_in_parts(runs, job, watch) or runs.once(job, watch))

    def again(self, job: Job, watch: Watch | None = None) -> Finished:
        return self._with_waivers(run_in_parts(self.runs, job, watch) or self.runs.again(job, watch))

    def accept(self, job: Job, finished: Finished) -> Finished:
        """Take this attempt, or a retry in its place, for the job's result."""
        if job.task.only and finished.run.failures:
            self.runs.note_attempt(job, finished.run)
        for number in range(job.gate.retries):
            if not self._deserves_retry(finished.run):
                break
            finished = self.again(job)
            finished.result.why = f"attempt {number + 2}"
        self.runs.add_to_results(self.name, finished)
        self.accepted.append((job, finished.run))
        return finished

    def _deserves_retry(self, run: Run) -> bool:
        if self.runs.is_crowded or not run.failures or run.ending not in (Ending.EXITED, Ending.STOPPED):
            return False
        flaky = self.runs.engine.ledger.attempts.flaky_ids(self.name, is_new=False)
        return self._is_landing or flaky.issuperset(case.id for case in run.failures)

    def _with_waivers(self, finished: Finished) -> Finished:
        run = self.waivers.applied(self.name, finished.run)
        if run is finished.run or not run.report:
            return finished
        outcome = "pass" if run.succeeded else "fail"
        return Finished(run, replace(finished.result, outcome=outcome, tests=counts(run.report)))
