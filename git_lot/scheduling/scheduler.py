"""Decides how the runs that the judge asks for are made: whole or in parts, and which tests go first."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.gates.inputs import cut
from git_lot.gates.job import Job, Watch
from git_lot.rules.attempts import Attempt
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Case, Outcome, Selection, Task, selections_for
from git_lot.rules.results import On
from git_lot.runners.runner import runner_named
from git_lot.scheduling import choosing
from git_lot.scheduling.parts import can_split
from git_lot.scheduling.past_runs import PastRuns
from git_lot.scheduling.runs import Conditions, Runs, needs_to_be_alone
from git_lot.scheduling.splitting import Splitter, cores_for
from git_lot.scheduling.trial import Trial
from git_lot.scheduling.watching import Watcher, repeat_hint

Files = tuple[Selection, ...]


class Scheduler:
    """Makes the runs of one gate for one verdict, one after another. Only a split gate's go side by side."""

    def __init__(self, engine: Engine, work: Job, conditions: Conditions) -> None:
        """`work` is the job for the whole run of the tree that is judged."""
        self.name, self.on, self.conditions = work.name, work.on, conditions
        self._engine, self._objects, self._work = engine, engine.repo.objects, work
        self._past = PastRuns(engine.repo, engine.ledger, work)
        self._runs = Runs(engine, conditions, self._is_needed)

    def _is_needed(self) -> bool:
        """A quick gate is judged to its end even when another has failed, so that one verdict names all faults."""
        conditions = self.conditions
        if conditions.has_failed.is_set() and conditions.is_workspace and conditions.reuse and self.is_long:
            return False
        return not conditions.is_dropped.is_set()

    @property
    def is_long(self) -> bool:
        return self._past.is_long

    def _job(self, tree: TreeId, on: On, only: Files = (), repeat: str = "") -> Job:
        work, engine = self._work, self._engine
        seen = cut(engine.repo, engine.ledger, work.gate.inputs, tree, work.base_tree)
        task = replace(work.task, only=only, repeat=repeat)
        return replace(work, tree=seen, on=on, task=task, keeps_failure=on == "base")

    @cached_property
    def _splitter(self) -> Splitter | None:
        """None unless the gate is split, and its last whole run gives the parts something to be checked by."""
        if not (
            self._work.gate.split and self.conditions.reuse and can_split(self._work.gate, self._work.suite)
        ):
            return None
        whole = self._past.last_whole
        if whole is None or whole.exit_code or cores_for(self._engine) < 2:
            return None
        return Splitter(self._engine, self._runs, self._past, whole)

    def stored(self, tree: TreeId, on: On) -> Trial | None:
        """Return a complete trial of all the tests, whatever their outcomes, if one is stored."""
        job = self._job(tree, on)
        return self._runs.stored(job) or (self._splitter.stored(job) if self._splitter else None)

    def whole(self, tree: TreeId, on: On, *, may_split: bool = True) -> Trial:
        """Run all the tests. A stored failure is reused only on the base."""
        job, splitter = self._job(tree, on), self._splitter if may_split else None
        if (
            (on == "base" or splitter)
            and (known := self.stored(tree, on))
            and (on == "base" or known.succeeded)
        ):
            return known
        if splitter:
            return self._noted(splitter.run(job, None, (), lambda _: self._runs.once(job)))
        return self._noted(self._runs.once(job))

    def some(
        self, tree: TreeId, on: On, only: Files, *, expects_failure: bool = False, word: str = ""
    ) -> Trial:
        """Run only these tests. A `word` makes it another run than an earlier one of the same tests."""
        job = self._job(tree, on, only, word)
        return self._runs.once(replace(job, keeps_failure=True) if expects_failure else job)

    def listing(self, tree: TreeId) -> Trial | None:
        """Find the base's tests, and run none. None if that can't be done."""
        job = self._job(tree, "base")
        can_list = job.suite.runners and all(runner_named(name).can_list for name in job.suite.runners)
        # A waiver ends when its test passes on a base, so that has to be seen.
        if not (can_list and self.conditions.reuse) or job.task.ignores_failures:
            return None
        listed = self._runs.once(replace(job, task=Task(lists_only=True)))
        return listed if listed.is_complete and listed.footprint.is_complete else None

    def retry(self, failed: Trial) -> Trial:
        """Give the tree of a failed trial another whole run."""
        if self.conditions.has_company:
            return failed  # It will be judged again alone.
        trial = self._runs.again(replace(failed.job, task=self._work.task))
        return self._noted(Trial(trial.job, trial.parts, attempt=failed.attempt + 1))

    def repeat(self, tree: TreeId, on: On, only: Files, test: str) -> None:
        """Run these tests once more, only to add to the `attempts`."""
        job = self._job(tree, on, only, os.urandom(8).hex())
        if self.conditions.has_company:
            raise needs_to_be_alone(job, f"could not repeat '{test}', which has failed before,")
        with self._engine.progress.activity(f"repeating '{test}', which may be flaky"):
            self._engine.ledger.runs.forget(self._runs.again(job).result().run)

    def attempts(self, tree: TreeId, on: On) -> list[Attempt]:
        return self._runs.attempts(self._job(tree, on))

    def work(self, replay: Callable[[], tuple[TreeId, Files] | None] = lambda: None) -> Trial:
        """Run all the tests of the work, the likeliest to fail first. An early failure is a trial of only some.

        `replay` foresees the short replay, if any, which a split gate runs among its parts.
        """
        job = self._work
        if not job.suite.runners:
            return self._runs.once(job)
        first: Files = ()
        if self.conditions.reuse and (self.is_long or self._splitter):
            if (known := self.stored(job.tree, job.on)) and known.succeeded:
                return self._noted(known)
            job, first = replace(job, stops_at_failure=self._expects_no_failure()), self._first_tests()

        def alone(suspects: Files) -> Trial:
            return self._early_failure(job, suspects) or self._runs.once(
                job, self._watch(shows_failures=True)
            )

        if not self._splitter:
            return self._noted(alone(first))
        others = [replace(job, task=replace(job.task, only=first))] if first else []
        if foreseen := replay():
            others.append(self._job(foreseen[0], "replay", foreseen[1]))
        watch = self._watch(shows_failures=False)
        return self._noted(
            self._splitter.run(job, watch, others, lambda failed: alone(selections_for(failed)))
        )

    def quick(self) -> Trial | None:
        """Run the tests that the change can reach, or all if that is not known. None if it reaches none."""
        job = self._work
        if job.suite.runners and (known := self.stored(job.tree, job.on)) and known.succeeded:
            return known
        likely, is_known = self._likely_tests()
        if not is_known:
            return self.work()
        if not likely:
            return None
        job = self._job(job.tree, job.on, choosing.one_for_each_file(likely))
        job = replace(job, stops_at_failure=self._expects_no_failure())
        return self._runs.once(job, self._watch(shows_failures=True, last=False))

    def _noted(self, trial: Trial) -> Trial:
        """Remember a trial of the work for later verdicts."""
        if trial.job.on == self._work.on:
            self._past.note(trial)
            if self.conditions.is_workspace:
                self._past.note_failures(trial)
        return trial

    def _expects_no_failure(self) -> bool:
        """Return True if it pays to stop at a failure: the suite is long, and any failure will be the work's."""
        work = self._work
        if not self.is_long or work.task.ignores_failures or work.tree == work.history.base_tree:
            return False
        known = self.stored(work.base_tree, "base")
        if known is None and self.conditions.is_workspace:
            known = self._past.latest
        return known is not None and not known.failures

    def _likely_tests(self) -> tuple[list[Selection], bool]:
        if not (self._work.suite.runners and self._past.latest):
            return [], False
        return choosing.likely_tests(self._objects, self._past.latest, self._past.failures(), self._work.tree)

    def _first_tests(self) -> Files:
        work, latest = self._work, self._past.latest
        if not (self.conditions.may_fail_early and latest and self.is_long):
            return ()
        likely, _ = self._likely_tests()
        quick = likely and self._runs.stored(
            self._job(work.tree, work.on, choosing.one_for_each_file(likely))
        )
        if quick and quick.has_no_failure:
            return ()
        # Only a test that the base has can be seen to pass alone there.
        base = self._objects.tree(work.base_tree)
        return choosing.first_tests([item for item in likely if base.entry(item.file)], latest)

    def _early_failure(self, job: Job, only: Files) -> Trial | None:
        if not (self.conditions.may_fail_early and self.is_long and only and all(item.file for item in only)):
            return None
        trial = self._runs.once(replace(job, task=replace(job.task, only=only)))
        return trial if self.fails_early(trial) else None

    def fails_early(self, short: Trial) -> bool:
        """Return True if this short run may end the verdict, since the work breaks a test that runs alone."""
        if not (self.conditions.may_fail_early and self.is_long and self.broken_alone(short)):
            return False
        self._runs.note_attempt(short)
        return True

    def broken_alone(self, short: Trial) -> set[str]:
        """Return the tests that fail and the files that don't load in a short run, and that pass in it on the base.

        Any others may fail only for want of the tests that a whole run has before them.
        """
        failed = {case.id for case in short.failures}
        unloaded = {item.file for item in short.report.unloaded} if short.report else set()
        if not (failed or unloaded):
            return set()
        begun = unloaded.union(case.file for case in short.cases)
        only = tuple(item for item in short.only if item.file in begun) or short.only
        base = self.some(self._work.base_tree, "base", only)
        passed = [case for case in base.cases if case.outcome is Outcome.PASSED]
        return failed.intersection(case.id for case in passed) | unloaded.intersection(c.file for c in passed)

    def files_to_replay(self, base: Trial, tree: TreeId, put_back: Collection[str]) -> Files:
        """Return the test files whose results on that tree may differ from the base's. Empty for a whole run."""
        files = choosing.affected_files(self._objects, base, self._job(tree, "replay").tree)
        if files is None or base.exit_code or not self.conditions.reuse:
            return ()
        all_files = {case.file for case in base.cases}
        files |= all_files.intersection(put_back) | {case.file for case in base.failures}
        only = tuple(map(Selection, sorted(files)))
        if self._splitter:  # A whole run has all the cores.
            seconds = sum(part.run.seconds for part in base.parts) / cores_for(self._engine)
            return only if sum(map(choosing.past_seconds(base), only)) <= seconds else ()
        return () if files >= all_files else only

    def passed_last_time(self, cases: Collection[Case]) -> bool:
        latest = self._past.latest
        passed = {case.id for case in latest.cases if case.outcome is Outcome.PASSED} if latest else set()
        return bool(cases) and passed.issuperset(case.id for case in cases)

    def repeat_hint(self, case: Case) -> str:
        """Empty for a tree that `git lot run` would not run."""
        is_workspace = self.conditions.is_workspace
        return repeat_hint(self._work, self._objects.tree(self._work.tree), case) if is_workspace else ""

    def _watch(self, *, shows_failures: bool, last: bool = True) -> Watch:
        def hint_for(case: Case) -> str | None:
            is_telling = shows_failures and not (
                self.conditions.has_company or self._work.task.ignores_failures
            )
            return self.repeat_hint(case) if is_telling else None

        watcher = Watcher(self._engine.progress, self._work, self._past.latest if last else None, hint_for)

        def watch(cases: Sequence[Case]) -> bool:
            watcher.take(cases)
            return False

        return watch
