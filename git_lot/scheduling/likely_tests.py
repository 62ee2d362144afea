"""The tests that a change is likely to break, which `--quick` runs and which go before a whole run."""

from functools import cached_property

from msgspec.structs import replace

from git_lot.gates.job import Job
from git_lot.repo.objects import Objects
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Outcome, Selection
from git_lot.scheduling import choosing
from git_lot.scheduling.past_runs import PastRuns
from git_lot.scheduling.runs import Runs
from git_lot.scheduling.trial import Trial


class LikelyTests:
    def __init__(self, objects: Objects, runs: Runs, past: PastRuns) -> None:
        self._objects, self._runs, self._past, self._work = objects, runs, past, runs.work

    @cached_property
    def _ranked(self) -> tuple[list[Selection], bool]:
        if self._past.latest is None:
            return [], False
        return choosing.likely_tests(self._objects, self._past.latest, self._past.failures(), self._work.tree)

    def all(self) -> tuple[Selection, ...] | None:
        """Return every likely test, or None if any test may be one."""
        ranked, is_known = self._ranked
        return choosing.one_for_each_file(ranked) if is_known else None

    def may_fail_early(self) -> bool:
        return self._runs.conditions.may_fail_early and self._past.is_long

    def first(self) -> tuple[Selection, ...]:
        """Return those that are to go before the whole run. None do if `--quick` has just passed them."""
        work, latest = self._work, self._past.latest
        if not (self.may_fail_early() and latest):
            return ()
        quick = self._runs.stored(self._runs.job(work.tree, work.on, only)) if (only := self.all()) else None
        if quick and quick.has_no_failure:
            return ()
        # Only a test that the base has can be seen to pass alone there.
        base = self._objects.tree(work.base_tree)
        return choosing.first_tests([item for item in self._ranked[0] if base.entry(item.file)], latest)

    def early_failure(self, whole: Job, only: tuple[Selection, ...]) -> Trial | None:
        """Run only these tests of the job, and return that trial if it ends the verdict."""
        if not (self.may_fail_early() and only and all(item.file for item in only)):
            return None
        trial = self._runs.once(replace(whole, task=replace(whole.task, only=only)))
        return trial if self.ends_verdict(trial) else None

    def early_replay(self, tree: TreeId, replaced: list[Selection]) -> Trial | None:
        """Run as many of these original tests as may go first, and return that trial if it ends the verdict."""
        job, latest = self._runs.job(tree, "replay"), self._past.latest
        has_other_code = job.tree != self._work.history.base_tree
        return (
            self.early_failure(job, choosing.first_tests(replaced, latest))
            if latest and has_other_code
            else None
        )

    def ends_verdict(self, short: Trial) -> bool:
        """Return True if the work breaks a test of this short run, and the verdict may go by that."""
        if not (self.may_fail_early() and self.broken_alone(short)):
            return False
        self._runs.note_attempt(short)
        return True

    def broken_alone(self, short: Trial) -> set[str]:
        """Return the tests that fail and the files that don't load in a short run, and that pass in it on the base.

        Any others may fail only for want of the tests that a whole run has before them.
        """
        unloaded = {item.file for item in short.report.unloaded} if short.report else set()
        suspects = unloaded.union(case.id for case in short.failures)
        if not suspects:
            return set()
        begun = unloaded.union(case.file for case in short.cases)
        only = tuple(item for item in short.only if item.file in begun) or short.only
        base = self._runs.once(self._runs.job(self._work.base_tree, "base", only))
        passed = [case for case in base.cases if case.outcome is Outcome.PASSED]
        return suspects.intersection(name for case in passed for name in (case.id, case.file))
