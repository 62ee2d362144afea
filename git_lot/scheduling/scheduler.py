"""Decides how the runs that the judge asks for are made: whole or in parts, and which tests go first."""

import os
from collections.abc import Callable, Collection
from functools import cached_property

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.rules.attempts import Attempt
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Selection, Task, selections_for
from git_lot.rules.results import On
from git_lot.runners.runner import Feature
from git_lot.scheduling.affected import affected_tests, reach_of
from git_lot.scheduling.choosing import past_seconds, whole_files
from git_lot.scheduling.likely_tests import LikelyTests
from git_lot.scheduling.listener import ProgressListener
from git_lot.scheduling.past_runs import PastRuns
from git_lot.scheduling.runs import Conditions, Runs, needs_to_be_alone
from git_lot.scheduling.splitting import Splitter, splitter_for
from git_lot.scheduling.trial import Selections, Trial


class Scheduler:
    """Makes the runs of one gate for one verdict, one after another. Only a split gate's go side by side."""

    def __init__(self, engine: Engine, work: Job, conditions: Conditions) -> None:
        """Prepare to schedule one gate. `work` is the job for the whole run of the tree that is judged."""
        self.name, self.on, self.conditions = work.name, work.on, conditions
        self._engine, self._objects, self._work = engine, engine.repo.objects, work
        self.past = PastRuns(engine.repo, engine.ledger, work)
        self._runs = Runs(engine, work, conditions, self.past)
        self.likely = LikelyTests(engine, self._runs, self.past)

    @cached_property
    def _splitter(self) -> Splitter | None:
        return splitter_for(self._engine, self._runs, self.past)

    def stop_splitting(self) -> bool:
        """Make all further runs whole. Return False if they were so already."""
        was_splitting = self._splitter is not None
        self._splitter = None
        return was_splitting

    def stored(self, tree: TreeId, on: On) -> Trial | None:
        """Return a complete trial of all the tests, whatever their outcomes, if one is stored."""
        job = self._runs.job(tree, on)
        return self._runs.stored(job) or (self._splitter.stored(job) if self._splitter else None)

    def _stored_pass(self, tree: TreeId, on: On) -> Trial | None:
        """Return a trial in which all the tests pass, if one is stored."""
        stored = self.stored(tree, on)
        return stored if stored and stored.succeeded else None

    def whole(self, tree: TreeId, on: On) -> Trial:
        """Run all the tests. The base is never split, and only there is a stored failure reused."""
        job = self._runs.job(tree, on)
        if on == "base":
            return self.stored(tree, on) or self._runs.once(job)
        if not self._splitter:
            return self._remembered(self._runs.once(job))
        if stored := self._stored_pass(tree, on):
            return stored
        return self._remembered(self._splitter.run(job, None, (), lambda _: self._runs.once(job)))

    def some(self, tree: TreeId, on: On, only: Selections, *, keeps_failure: bool = False) -> Trial:
        """Run only these tests. `keeps_failure` allows the reuse of a run that failed."""
        job = self._runs.job(tree, on, only)
        return self._runs.once(replace(job, keeps_failure=True) if keeps_failure else job)

    def second_run_of_base(self, tree: TreeId, only: Selections) -> Trial:
        """Run only these tests, and let no first run of the very same ones stand in."""
        return self._runs.once(self._runs.job(tree, "base", only, repeat="ids"))

    def listing(self, tree: TreeId) -> Trial | None:
        """Find the base's tests without running them. Return None if that can't be done."""
        job = self._runs.job(tree, "base")
        # A waiver ends when its test passes on a base, so that has to be seen.
        if (
            not (job.suite.all_runners_have(Feature.LISTS_TESTS) and self.conditions.reuse)
            or job.task.ignores_failures
        ):
            return None
        listed = self._runs.once(replace(job, task=Task(lists_only=True)))
        return listed if listed.is_complete and listed.footprint.is_complete else None

    def retry(self, failed: Trial) -> Trial:
        """Give the tree of a failed trial another whole run."""
        if self.conditions.has_company:
            return failed  # It will be judged again alone.
        trial = self._runs.again(replace(failed.job, task=self._work.task))
        return self._remembered(Trial(trial.job, trial.parts, attempt=failed.attempt + 1))

    def repeat(self, tree: TreeId, on: On, only: Selections, test: str) -> None:
        """Run these tests once more, only to add to the `attempts`."""
        job = self._runs.job(tree, on, only, os.urandom(8).hex())
        if self.conditions.has_company:
            raise needs_to_be_alone(job, f"could not repeat '{test}', which has failed before,")
        with self._engine.progress.activity(f"repeating '{test}', which may be flaky"):
            self._engine.ledger.runs.forget(self._runs.again(job).result().run)

    def attempts(self, tree: TreeId, on: On) -> list[Attempt]:
        """Return all attempts on the tree, of this command and of earlier ones."""
        job = self._runs.job(tree, on)
        return self._engine.ledger.attempts.of(job.name, job.tree, self._engine.setting(job))

    def work(self, foresee_replay: Callable[[], tuple[TreeId, Selections] | None]) -> Trial:
        """Run all the tests of the work, the likeliest to fail first. An early failure is a trial of only some.

        `foresee_replay` gives the short replay, if any, which a split gate runs among its parts.
        """
        job = self._work
        if not job.suite.runners:
            return self._runs.once(job)
        if (self.past.is_long or self._splitter) and (stored := self._stored_pass(job.tree, job.on)):
            return self._remembered(stored)
        job, first = replace(job, stops_at_failure=self._expects_no_failure()), self.likely.first()

        def alone(suspects: Selections) -> Trial:
            return self.likely.early_failure(job, suspects) or self._runs.once(job, self._listener(job))

        if not self._splitter:
            return self._remembered(alone(first))
        others = [replace(job, task=replace(job.task, only=first))] if first else []
        if replay := foresee_replay():
            others.append(self._runs.job(replay[0], "replay", replay[1]))
        listener = self._listener(replace(job, may_overlap=True))
        trial = self._splitter.run(job, listener, others, lambda failed: alone(selections_for(failed)))
        return self._remembered(trial)

    def quick(self) -> Trial | None:
        """Run the tests that the change affects, or all if that is not known. Return None if it affects none.

        It does not stop at a failure, which may be the base's.
        """
        work = self._work
        if stored := self._stored_pass(work.tree, work.on):
            return self._remembered(stored)
        only = self.likely.all()
        if only == ():
            return None
        # A test may need others of its file before it, or any of the suite.
        for choice in dict.fromkeys([only, tuple(Selection(item.file) for item in only)]) if only else ():
            job = replace(work, task=replace(work.task, only=choice, is_for_advice=True))
            short = self._runs.once(job, self._listener(job))
            if not self.likely.lack_others(short):
                self.likely.note(short)
                return short
        if self._splitter:
            return self.whole(work.tree, work.on)
        return self._remembered(self._runs.once(work, self._listener(work)))

    def files_to_replay(
        self, base: Trial, tree: TreeId, put_back: Collection[str], work: Trial | None
    ) -> Selections:
        """Return the test files whose results on that tree may differ from the base's. Empty for a whole run.

        If the base was only listed, the imports that the `work` showed tell which those are.
        """
        if self._stored_pass(tree, "replay"):
            return ()
        seen = work if base.is_listing else base
        if not (seen and seen.is_complete and seen.footprint.is_complete and self.conditions.reuse):
            return ()
        if seen.exit_code or not all(case.file for case in seen.cases):
            return ()
        other = self._runs.job(base.job.tree if base.is_listing else tree, "replay")
        # The work's tests may have replaced a function, so that its calls were never made.
        reach = reach_of(self._engine, seen)
        affected = affected_tests(self._engine, reach, other, is_for_advice=False, trusts_calls=seen is base)
        if affected is None:
            return ()
        all_files, in_replay = {case.file for case in base.cases}, self._objects.tree(tree)
        files = {item.file for item in affected.selections} | {case.file for case in seen.failures}
        files |= all_files.intersection(put_back)
        only = whole_files(filter(in_replay.entry, files))
        if self._splitter and sum(map(past_seconds(seen), only)) > seen.total_seconds / self._splitter.cores:
            return ()  # A whole run has all the cores.
        return () if files >= all_files else only

    def _expects_no_failure(self) -> bool:
        """Return True if it pays to stop at a failure: the suite is long, and any failure will be the work's."""
        work, is_changed = self._work, self._work.tree != self._work.history.base_tree
        if not (self.past.is_long and self.conditions.reuse and is_changed) or work.task.ignores_failures:
            return False
        before = self.stored(work.base_tree, "base")
        if before is None and self.conditions.is_workspace:
            before = self.past.latest
        return before is not None and not before.failures

    def _listener(self, job: Job) -> ProgressListener:
        last = None if job.task.only else self.past.latest
        tree = self._objects.tree(job.tree) if self.conditions.is_workspace else None
        is_telling = not (job.may_overlap or self.conditions.has_company or job.task.ignores_failures)
        return ProgressListener(self._engine.progress, job, last, tree, shows_failures=is_telling)

    def _remembered(self, trial: Trial) -> Trial:
        """Remember a trial of the work for later verdicts."""
        if trial.job.on == self.on:
            self.past.note(trial)
            if self.conditions.is_workspace:
                self.past.note_failures(trial)
        return trial
