"""The tests that a change is likely to break, which `--quick` runs and which go before a whole run."""

from functools import cached_property

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Outcome, Selection, selections_for
from git_lot.scheduling.affected import (
    Affected,
    TreeReach,
    affected_tests,
    after_short_run,
    reach_of,
    with_earlier_calls,
)
from git_lot.scheduling.choosing import first_tests, one_for_each_file
from git_lot.scheduling.past_runs import PastRuns
from git_lot.scheduling.runs import Runs
from git_lot.scheduling.trial import Selections, Trial


class LikelyTests:
    def __init__(self, engine: Engine, runs: Runs, past: PastRuns) -> None:
        self._engine, self._objects = engine, engine.repo.objects
        self._runs, self._past, self._work = runs, past, runs.work

    @cached_property
    def _reach(self) -> TreeReach | None:
        """What the tests reach, by the last complete run and the quick ones around it."""
        latest, quick = self._past.latest, self._past.reach_of_quick_runs()
        if latest is None:
            return None
        if quick and quick.run == latest.parts[0].result.run:
            return quick
        whole = reach_of(self._engine, latest)
        job = replace(self._work, tree=whole.tree)
        affected = quick and affected_tests(self._engine, quick, job, is_for_advice=True)
        return with_earlier_calls(whole, quick, affected) if quick and affected else whole

    @cached_property
    def _affected(self) -> Affected | None:
        if self._reach is None:
            return None
        return affected_tests(self._engine, self._reach, self._work, is_for_advice=True)

    def _ranked(self, known: TreeReach) -> list[Selection]:
        """Return the tests that failed last time, and then those that the change affects or edits."""
        if self._affected:
            reached = self._affected.selections
        else:
            test_files = {case.file for case in self._past.latest.cases} if self._past.latest else set()
            changes = self._objects.diff(known.tree, self._work.tree)
            reached = [Selection(change.path) for change in changes if change.path in test_files]
        chosen = (*selections_for([*self._past.failures(), *known.failed]), *reached)
        tree = self._objects.tree(self._work.tree)
        return [item for item in chosen if item.file and tree.entry(item.file)]

    def all(self) -> Selections | None:
        """Return every likely test, or None if any test may be one."""
        if not (self._reach and self._affected and all(case.file for case in self._reach.failed)):
            return None
        return one_for_each_file(self._ranked(self._reach))

    def lack_others(self, short: Trial) -> bool:
        """Return True if a test of the short run fails or skips only for want of those that were left out.

        Such a test passed in the last complete run, and does not pass without the others on that tree either.
        """
        latest = self._past.latest
        lost = latest.passed_ids - short.passed_ids if latest else set()
        suspects = [case for case in short.cases if case.id in lost]
        if not (latest and suspects):
            return False
        files, tree = {case.file for case in suspects}, TreeId(latest.parts[0].result.tree)
        # The fewest tests first, since that run can be reused while the failure lasts.
        for only in (selections_for(suspects), tuple(item for item in short.only if item.file in files)):
            if self._runs.once(self._runs.job(tree, "base", only)).passed_ids >= lost & short.ids:
                return False
        return True

    def note(self, short: Trial) -> None:
        """Bring the record up to date with a run of all the likely tests."""
        self._past.note_failures(short)
        if self._reach and self._affected and short.is_complete:
            self._past.note_reach(after_short_run(self._reach, self._affected, reach_of(self._engine, short)))

    def may_fail_early(self) -> bool:
        return self._runs.conditions.may_fail_early and self._past.is_long

    def first(self) -> Selections:
        """Return the likely tests that are to go before the whole run."""
        latest = self._past.latest
        if not (self.may_fail_early() and latest and self._reach):
            return ()
        # Only a test that the base has can be seen to pass alone there.
        base = self._objects.tree(self._work.base_tree)
        return first_tests([item for item in self._ranked(self._reach) if base.entry(item.file)], latest)

    def early_failure(self, whole: Job, only: Selections) -> Trial | None:
        """Run only these tests of the job, and return that trial if it ends the verdict."""
        if not (self.may_fail_early() and only and all(item.file for item in only)):
            return None
        trial = self._runs.once(replace(whole, task=replace(whole.task, only=only)))
        return trial if self.ends_verdict(trial) else None

    def early_replay(self, tree: TreeId, replaced: list[Selection]) -> Trial | None:
        """Run as many of these original tests as may go first, and return that trial if it ends the verdict."""
        job, latest = self._runs.job(tree, "replay"), self._past.latest
        if latest is None or job.tree == self._work.history.base_tree:
            return None
        return self.early_failure(job, first_tests(replaced, latest))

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
        suspects = unloaded | short.failed_ids
        if not suspects:
            return set()
        begun = unloaded.union(case.file for case in short.cases)
        only = tuple(item for item in short.only if item.file in begun) or short.only
        base = self._runs.once(self._runs.job(self._work.base_tree, "base", only))
        passed = [case for case in base.cases if case.outcome is Outcome.PASSED]
        return suspects.intersection(name for case in passed for name in (case.id, case.file))
