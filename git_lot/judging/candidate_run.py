"""The candidate's own run of a gate, arranged so that a failure shows as soon as it can."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property

from msgspec.structs import replace

from git_lot.gates.engine import Finished
from git_lot.judging.postponing import changed_test_files
from git_lot.judging.short_runs import WORTH_REORDERING, WholeRun, first_of, last_whole_run, note_whole_run
from git_lot.judging.splitting import stored_whole
from git_lot.judging.verdict_runs import VerdictRuns
from git_lot.judging.watching import Watcher, expected_failures
from git_lot.repo.background import in_background
from git_lot.rules.digests import digest
from git_lot.rules.problems import Problem
from git_lot.rules.reports import BAD, Case, Ending, Run, Selection, Task
from git_lot.rules.results import On

_WORTH_OVERLAPPING = 0.8  # seconds of a whole run, from which it pays to have other runs beside it


class CandidateRun:
    def __init__(self, verdict_runs: VerdictRuns, on: On, notes: list[str]) -> None:
        self._verdict_runs, self._runs, self._name = verdict_runs, verdict_runs.runs, verdict_runs.name
        self._job, self._notes = self._runs.job(self._name, self._runs.policy.tree, on), notes
        if self._runs.reuse:
            policy = self._runs.policy
            self._job = replace(self._job, postponed=changed_test_files(policy, self._name, policy.originals))
        self._ahead: Future[None] | None = None
        self._first_tests: tuple[Selection, ...] = ()
        self._suspect: tuple[Selection, ...] | None = None  # what `run_ahead` found
        self._has_ended = self._is_abandoned = False

    @cached_property
    def _last(self) -> WholeRun | None:
        return last_whole_run(self._runs, self._name)

    @cached_property
    def _watcher(self) -> Watcher:
        return Watcher(self._verdict_runs, self._last.run if self._last else None)

    def finish(self) -> Run | list[Problem]:
        """The whole run, or what a shorter one has found to be wrong."""
        runs, job = self._runs, self._job
        if not job.suite.runners:
            return self._verdict_runs.accept(job, runs.once(job)).run
        if problems := self._problems_before():
            return problems
        finished = self._attempt()
        was_overlapped = self._name in runs.overlapped
        runs.overlapped.discard(self._name)
        if (
            finished.run.ending is Ending.STOPPED
            and was_overlapped
            and (problems := self._suspect_problems(finished.run))
        ):
            return problems
        if finished.run.ending is Ending.STOPPED and not finished.run.failures:
            if problems := self._problems_ahead():
                return problems
            finished = self._again_alone()
        elif was_overlapped and not finished.run.succeeded and not self._fails_alone(finished.run):
            finished = self._again_alone()
        if finished.run.ending is Ending.STOPPED and self._is_shared_with_base(finished.run):
            finished = self._verdict_runs.again(job)
        finished = self._verdict_runs.accept(job, finished)
        if finished.run.ending is Ending.STOPPED:
            finished.result.why = "stopped early"
        note_whole_run(runs, self._name, finished)
        return finished.run

    def _may_hurry(self) -> bool:
        return self._runs.reuse and not self._runs.is_crowded

    @cached_property
    def _has_spare_core(self) -> bool:
        gate, engine = self._job.gate, self._runs.engine
        # A build uses every core, and a second checkout would have to build it all again.
        if gate.exclusive or gate.split or gate.build or self._job.suite.caches or self._runs.cores < 2:
            return False
        return self._may_hurry() and not engine.ledger.recall(self._runs_alone_memo(), bool)

    def _runs_alone_memo(self) -> str:
        return f"runs alone {digest([self._name, self._job.gate])}"

    def _choose_first_tests(self) -> tuple[Selection, ...]:
        from git_lot.judging.running_ahead import first_tests

        is_worth_it = self._last is None or self._last.run.seconds >= WORTH_REORDERING
        return (
            first_tests(self._runs, self._name, self._last) if is_worth_it and self._runs.is_workspace else ()
        )

    def _problems_before(self) -> list[Problem]:
        """Where nothing can run beside the whole run, the likeliest tests go before it."""
        if self._has_spare_core or not self._may_hurry() or not self._runs.is_workspace or self._last is None:
            return []
        # A split run finds its failure soon enough.
        if self._last.run.seconds < WORTH_REORDERING or self._job.gate.split:
            return []
        if (known := stored_whole(self._runs, self._job)) and not known.run.failures:
            return []
        from git_lot.judging.running_ahead import first_test_problems, time_limit

        only = self._choose_first_tests()
        return first_test_problems(self._verdict_runs, only, self._notes, time_limit(self._last))

    def _attempt(self) -> Finished:
        try:
            finished = self._verdict_runs.attempt(self._job, self._watch)
            self._has_ended, self._is_abandoned = True, not finished.run.succeeded
            if self._ahead and not (self._is_abandoned or self._ahead.done()):
                from git_lot.judging.running_ahead import run_older_versions

                run_older_versions(self._runs.beside(lambda: self._is_abandoned), self._name)
        except BaseException:
            self._is_abandoned = True
            raise
        finally:
            if self._ahead:
                self._ahead.result()
        return finished

    def _watch(self, cases: Sequence[Case]) -> bool:
        if self._ahead is None and self._is_long() and self._has_spare_core:
            self._ahead = in_background(self._run_ahead)
        self._is_abandoned = self._watcher(cases)
        return self._is_abandoned

    def _is_long(self) -> bool:
        if self._last:
            return self._last.run.seconds >= _WORTH_OVERLAPPING
        return self._watcher.age >= WORTH_REORDERING

    def _run_ahead(self) -> None:
        from git_lot.judging.running_ahead import run_ahead

        self._first_tests = self._choose_first_tests()
        runs = self._runs.beside(lambda: self._is_abandoned)
        beside = VerdictRuns(runs, self._verdict_runs.waivers.beside(runs), self._name, is_landing=False)
        self._suspect = run_ahead(beside, self._first_tests, lambda: self._has_ended)
        if self._suspect is not None:
            self._watcher.fail()

    def _suspect_of(self, run: Run) -> tuple[Selection, ...]:
        """One test that has failed beside another run, which is the quickest to try alone."""
        if not self._runs.is_workspace:
            return ()
        expected = expected_failures(self._verdict_runs) or ()
        return self._suspect or first_of([case for case in run.failures if case.id not in expected])

    def _suspect_problems(self, stopped: Run) -> list[Problem]:
        from git_lot.judging.running_ahead import first_test_problems

        return first_test_problems(self._verdict_runs, self._suspect_of(stopped), self._notes)

    def _problems_ahead(self) -> list[Problem]:
        """What was found beside the whole run, if it is found alone too. Only the run that failed is made again."""
        from git_lot.judging.running_ahead import first_test_problems, replay_problems

        if self._suspect and (
            problems := first_test_problems(self._verdict_runs, self._first_tests, self._notes)
        ):
            return problems
        if problems := replay_problems(self._verdict_runs, self._notes):
            self._runs.add_not_run(self._name, self._job.on, "stopped, since the original tests fail")
        return problems

    def _fails_alone(self, run: Run) -> bool:
        """Whether a test that failed beside another run of the gate fails without it."""
        from git_lot.judging.running_ahead import real_failure

        failed, files = {case.id for case in run.failures}, sorted({case.file for case in run.failures})

        def has_failed(cases: Sequence[Case]) -> bool:
            return any(case.outcome in BAD and case.id in failed for case in cases)

        if not files or "" in files:
            return False
        if run.ending is not Ending.STOPPED:  # Else that was tried already.
            suspect = real_failure(self._verdict_runs, self._suspect_of(run))
            if suspect and has_failed(suspect.run.cases):
                return True
        job = self._runs.job(
            self._name, self._job.tree, self._job.on, Task(only=tuple(map(Selection, files)))
        )
        alone = self._runs.again(job, has_failed).run
        if has_failed(alone.cases):
            self._runs.note_attempt(job, alone)
        return has_failed(alone.cases)

    def _again_alone(self) -> Finished:
        watcher = Watcher(self._verdict_runs, self._last.run if self._last else None)
        finished = self._verdict_runs.again(self._job, watcher)
        if finished.run.succeeded:  # So two runs of it may be in each other's way, as with a fixed port.
            self._runs.engine.ledger.remember(self._runs_alone_memo(), True)
        return finished

    def _is_shared_with_base(self, run: Run) -> bool:
        """Then it was stopped for nothing, and the work's own failures may still be to come."""
        from git_lot.judging.failures import base_run_for

        base = base_run_for(self._runs, self._name, run.failures)
        shared = {case.id for case in base.failures} if base else set()
        return shared.issuperset(case.id for case in run.failures)
