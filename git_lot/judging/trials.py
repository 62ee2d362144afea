"""The trials that a verdict rests on."""

from collections.abc import Callable

from git_lot.judging.policy import Policy
from git_lot.judging.waivers import Waivers, end_needless_waivers, failures_on_base, is_of_red_stage
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Ending, Outcome
from git_lot.rules.results import Judgement, On
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Selections, Trial


class Trials:
    """Runs one gate, applying retries and waivers."""

    def __init__(self, policy: Policy, scheduler: Scheduler, waivers: Waivers, found: Judgement) -> None:
        self._policy, self.scheduler, self._found = policy, scheduler, found
        self._waivers = waivers.of(policy, scheduler.name)
        self.accepted: dict[TreeId, Trial] = {}  # those with tests, for the search for flakes

    def of_work(self, foresee_replay: Callable[[], tuple[TreeId, Selections] | None]) -> Trial:
        """Return the work's trial, and show it."""
        excused = self._excused(self._policy.tree, self.scheduler.on)
        work = excused or self._retried(self.scheduler.work(foresee_replay))
        self._found.show(work.result())
        return self.accept(work)

    def of_replay(self, tree: TreeId) -> Trial:
        """Return a trial of all the tests of a tree that has originals put back."""
        excused = self._excused(tree, "replay")
        return self.accept(excused or self._retried(self.scheduler.whole(tree, "replay")))

    def _excused(self, tree: TreeId, on: On) -> Trial | None:
        """Return a stored trial that fails only where a waiver allows it. No other failure is reused."""
        stored = self.scheduler.stored(tree, on) if self._waivers else None
        waived = stored and self.waived(stored)
        return waived if waived and waived.succeeded else None

    def waived(self, trial: Trial) -> Trial:
        """Return a view of the trial in which the waived tests may fail, as far as they fail on the base too."""
        policy, scheduler, tests = self._policy, self.scheduler, self._waivers
        cases = [case for case in trial.failures if case.id in tests and not is_of_red_stage(policy, case)]
        if not cases:
            return trial
        allowed = failures_on_base(policy, scheduler, cases)
        end_needless_waivers(policy, scheduler, tests, {case.id for case in cases} - allowed.keys())
        return trial.waiving(allowed)

    def accept(self, trial: Trial) -> Trial:
        """Rest the verdict on this trial, and add the waivers that it uses to the judgement."""
        if trial.report:
            self.accepted[trial.job.tree] = trial
        for test in sorted({case.id for case in trial.cases if case.outcome is Outcome.WAIVED}):
            if self._waivers[test] not in self._found.waivers:
                self._found.waivers.append(self._waivers[test])
        return trial

    def _retried(self, trial: Trial) -> Trial:
        """Apply the waivers, and while that leaves failures, use the gate's retries."""
        trial = self.waived(trial)
        for _ in range(trial.job.gate.retries):
            if not self._deserves_retry(trial):
                break
            trial = self.waived(self.scheduler.retry(trial))
        return trial

    def _deserves_retry(self, trial: Trial) -> bool:
        """Return True for any failed test in a landing, and elsewhere only if all are known to be flaky."""
        if not trial.failures or trial.ending not in (Ending.EXITED, Ending.STOPPED):
            return False
        flaky = self._policy.ledger.attempts.flaky_ids(self.scheduler.name, is_new=False)
        return self.scheduler.on == "landing" or trial.failed_ids <= flaky
