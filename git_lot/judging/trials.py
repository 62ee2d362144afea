"""The trials that a verdict rests on."""

from collections.abc import Callable, Mapping

from git_lot.judging.policy import Policy
from git_lot.judging.waivers import with_waivers
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Ending, Outcome
from git_lot.rules.results import Judgement, On
from git_lot.rules.revisions import Revision
from git_lot.scheduling.scheduler import Files, Scheduler
from git_lot.scheduling.trial import Trial


class Trials:
    """Runs one gate, applying retries and waivers."""

    def __init__(
        self, policy: Policy, scheduler: Scheduler, waivers: Mapping[str, Revision], found: Judgement
    ) -> None:
        """`waivers` are the gate's, by test. Those that are used are added to `found`."""
        self._policy, self.scheduler, self._waivers, self._found = policy, scheduler, waivers, found
        self.accepted: dict[TreeId, Trial] = {}  # those with tests, for the search for flakes

    def of_work(self, replay: Callable[[], tuple[TreeId, Files] | None]) -> Trial:
        """Return the work's trial, and show it."""
        known = self._excused(self._policy.tree, self.scheduler.on)
        work = known or self._retried(self.waived(self.scheduler.work(replay)))
        self._found.show(work.result())
        return self.accept(work)

    def of_replay(self, tree: TreeId) -> Trial:
        return self.accept(
            self._excused(tree, "replay") or self._retried(self.waived(self.scheduler.whole(tree, "replay")))
        )

    def _excused(self, tree: TreeId, on: On) -> Trial | None:
        """Return a stored trial that fails only where a waiver allows it. No other failure is reused."""
        known = self.scheduler.stored(tree, on) if self._waivers else None
        return known if known and (known := self.waived(known)).succeeded else None

    def waived(self, trial: Trial) -> Trial:
        return with_waivers(self._policy, self.scheduler, self._waivers, trial)

    def accept(self, trial: Trial) -> Trial:
        """Rest the verdict on this trial."""
        if trial.report:
            self.accepted[trial.job.tree] = trial
        for test in sorted({case.id for case in trial.cases if case.outcome is Outcome.WAIVED}):
            if self._waivers[test] not in self._found.waivers:
                self._found.waivers.append(self._waivers[test])
        return trial

    def _retried(self, trial: Trial) -> Trial:
        for _ in range(trial.job.gate.retries):
            if not self._deserves_retry(trial):
                break
            trial = self.waived(self.scheduler.retry(trial))
        return trial

    def _deserves_retry(self, trial: Trial) -> bool:
        """A landing retries any failed test. Other commands retry only those known to be flaky."""
        if not trial.failures or trial.ending not in (Ending.EXITED, Ending.STOPPED):
            return False
        flaky = self._policy.ledger.attempts.flaky_ids(self.scheduler.name, is_new=False)
        return self.scheduler.on == "landing" or flaky.issuperset(case.id for case in trial.failures)
