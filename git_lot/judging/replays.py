"""Replays: the candidate's code with the original tests and harness."""

from collections.abc import Collection, Sequence

from git_lot.gates.engine import Finished
from git_lot.gates.inputs import sees
from git_lot.judging.policy import Baseline
from git_lot.judging.postponing import changed_test_files, files_to_replay, leaves_little_to_replay
from git_lot.judging.short_runs import (
    SHARE_FOR_FIRST,
    WORTH_REORDERING,
    WholeRun,
    affected_files,
    completed,
    is_due_to_code,
    last_whole_run,
    seconds_of,
    with_more_cases,
)
from git_lot.judging.splitting import stored_whole
from git_lot.judging.verdict_runs import VerdictRuns
from git_lot.rules import comparison, judge
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.paths import ProtectedChange
from git_lot.rules.problems import Problem
from git_lot.rules.protection import Role
from git_lot.rules.reports import BAD, Run, Selection, Task, selections_for


class Replays:
    """Of one gate, with the originals of one baseline."""

    def __init__(
        self, verdict_runs: VerdictRuns, baseline: Baseline, base: Run | None, notes: list[str]
    ) -> None:
        self._verdict_runs, self._runs, self._name = verdict_runs, verdict_runs.runs, verdict_runs.name
        self._policy, self._gate = self._runs.policy, self._runs.policy.gates[self._name]
        self._baseline, self._base, self._notes = baseline, base, notes

    def outcome(self, candidate: Run) -> tuple[Run | None, list[Problem]]:
        """The replay, if the work edits a protected file, and what is wrong. The candidate's run has passed."""
        policy, name, originals = self._policy, self._name, self._baseline.originals
        replay, problems = self.first(candidate)
        if replay and not problems:
            # The original tests may load new files that the candidate's do not.
            policy.observe(name, replay.footprint, new_since=originals)
            problems = self.first(candidate)[1]
        # What may be harness and may be code is put back in a replay of its own.
        suspected = policy.suspected_changes(name, originals, self._base, candidate)
        if suspected and not problems:
            problems = self._replay(suspected, candidate)[1]
        return replay, problems

    def first(self, candidate: Run | None) -> tuple[Run | None, list[Problem]]:
        """With the files that are known to be protected so far."""
        return self._replay(self._policy.protected_changes(self._baseline.originals, [self._name]), candidate)

    def _replay(
        self, changes: list[ProtectedChange], candidate: Run | None
    ) -> tuple[Run | None, list[Problem]]:
        """Run the candidate's code with these changes undone, if any of them matters."""
        policy, name = self._policy, self._name
        seen = [change for change in changes if sees(self._gate.inputs, change.path)]
        edits = [change for change in seen if change.is_edit]
        problems = [judge.unreplayable_problem(name, edit.path) for edit in edits if not edit.is_replayable]
        put_back = [edit.path for edit in edits if edit.is_replayable]
        tree = policy.with_originals(changes)
        if not put_back:
            new_tests = [
                change.path for change in seen if policy.protected[name].role(change.path) is Role.TEST
            ]
            return None, problems or self._without_new_tests(tree, new_tests, candidate)
        replay, result = self._run(tree, put_back, candidate)
        if not judge.misses_only_coverage(replay, put_back):
            return replay, problems + judge.replay_problems(name, self._gate, replay, put_back)
        note = f"the original tests of '{name}' pass; only the new ones meet its coverage threshold"
        if note not in self._notes:
            self._notes.append(note)
        result.outcome = "pass"
        return replay, problems

    def _without_new_tests(self, tree: TreeId, new_tests: list[str], candidate: Run | None) -> list[Problem]:
        """A new test file could replace broken code for the tests that run after it."""
        runs, name, base = self._runs, self._name, self._base
        is_code_same = runs.as_seen_by(name, tree) == runs.as_seen_by(name, self._baseline.originals)
        has_no_old_test = base and base.report and not (base.report.cases or base.report.errors)
        if not new_tests or is_code_same or has_no_old_test or not self._policy.suites[name].runners:
            return []
        if self._exposed(tree, candidate) == set():
            return []
        replay, result = self._run(tree, [], candidate)
        # Only the old tests are in question, not a coverage threshold or a new package that now has no test.
        if replay.succeeded or (
            base and base.is_complete and comparison.all_still_pass(base, candidate or base, replay)
        ):
            result.outcome = "pass"
            return []
        return judge.problems_without_new_tests(name, self._gate, replay, new_tests)

    def _run(self, tree: TreeId, put_back: Sequence[str], candidate: Run | None) -> Finished:
        job = self._runs.job(self._name, tree, "replay")
        known = stored_whole(self._runs, job)
        short = None
        if (
            self._runs.reuse
            and self._policy.suites[self._name].runners
            and not (known and known.run.succeeded)
        ):
            short = self._exposed_run(tree, candidate)
            short = short or self._failing_originals(tree, put_back) or self._short_run(tree, put_back)
        if short:
            return short
        finished = self._verdict_runs.accept(job, self._verdict_runs.attempt(job))
        failures = finished.run.failures
        if failures and finished.run.is_complete and all(case.file for case in failures):
            self._runs.engine.ledger.remember(self._failures_memo(tree), selections_for(failures))
        return finished

    def _failures_memo(self, tree: TreeId) -> str:
        return f"failed in replay {digest([self._name, self._gate, tree])}"

    def _exposed(self, tree: TreeId, candidate: Run | None) -> set[str] | None:
        """The only files to replay, if the changed ones were postponed. Before the candidate has run, a guess."""
        policy, name, changed = self._policy, self._name, self._postponed()
        if not (changed and self._base):
            return None
        if tree != policy.with_originals(policy.protected_changes(self._baseline.originals, [name])):
            return None
        if candidate:
            files = files_to_replay(policy, name, changed, candidate, self._base)
        else:
            files = set(changed) if leaves_little_to_replay(last_whole_run(self._runs, name)) else None
        new = {file for file in changed if not policy.repo.objects.tree(tree).entry(file)}
        return None if files is None else files - new

    def _postponed(self) -> tuple[str, ...]:
        return (
            changed_test_files(self._policy, self._name, self._baseline.originals) if self._runs.reuse else ()
        )

    def _exposed_run(self, tree: TreeId, candidate: Run | None) -> Finished | None:
        other, files = candidate or self._base, self._exposed(tree, candidate)
        if not (other and files and (short := self._of_files(tree, files))):
            return None
        return Finished(completed(short.run, files.union(self._postponed()), other), short.result)

    def _failing_originals(self, tree: TreeId, put_back: Sequence[str]) -> Finished | None:
        """Before a long replay: a failed run of the tests that failed in it before, or that the work replaced."""
        runs, name, base = self._runs, self._name, self._base
        if not (runs.is_workspace and base and self._is_long()):
            return None
        only = runs.engine.ledger.recall(self._failures_memo(tree), tuple[Selection, ...])
        if not (only := only or self._replaced_tests(tree, put_back, base)):
            return None
        job = runs.job(name, tree, "replay", Task(only=only))
        finished = self._verdict_runs.attempt(job)
        if finished.run.has_no_failure or not is_due_to_code(runs, name, tree, job.task, finished.run):
            return None
        run, result = self._verdict_runs.accept(job, finished)
        if run.has_no_failure or not run.report:  # It has passed on a retry.
            return None
        # The tests that were left out are not lost.
        ran = {case.id for case in run.cases}
        left_out = (case for case in base.cases if case.id not in ran and case.outcome not in BAD)
        return Finished(with_more_cases(run, left_out), result)

    def _is_long(self) -> bool:
        last = last_whole_run(self._runs, self._name)
        # With no run on record, only a long one has others beside it.
        return last.run.seconds >= WORTH_REORDERING if last else self._runs.is_crowded

    def _replaced_tests(self, tree: TreeId, put_back: Sequence[str], base: Run) -> tuple[Selection, ...]:
        """Empty unless it pays to run them first."""
        last = last_whole_run(self._runs, self._name)
        # A helper or a config could fail the tests of any file, and a revision needs them all named.
        if not {case.file for case in base.cases}.issuperset(put_back):
            return ()
        from git_lot.judging.old_versions import compared

        ledger, objects = self._policy.ledger, self._policy.repo.objects
        old, new = objects.tree(tree), objects.tree(self._policy.tree)
        replaced = {path: compared(ledger, old.read(path), new.read(path)).tests for path in put_back}
        only = tuple(Selection(path, names) for path, names in sorted(replaced.items()) if names is not None)
        timed = last.run if last else base
        return (
            only if sum(seconds_of(each, timed) for each in only) <= SHARE_FOR_FIRST * timed.seconds else ()
        )

    def _short_run(self, tree: TreeId, put_back: Sequence[str]) -> Finished | None:
        """Of the files put back and the tests that the change can reach. None unless it gives the whole verdict."""
        runs, name, protected = self._runs, self._name, self._policy.protected[self._name]
        # A config may ask for what only a whole run can meet, such as a coverage threshold.
        if any(map(protected.is_harness, put_back)):
            return None
        # The tests that are left out are known to pass only from a real run of the base.
        base = stored_whole(runs, runs.job(name, self._baseline.tree, "base"))
        files = affected_files(runs, name, WholeRun(self._baseline.tree, base.run), tree) if base else None
        if base is None or files is None:
            return None
        all_files = {case.file for case in base.run.cases}
        files |= all_files.intersection(put_back) | {case.file for case in base.run.failures}
        if not files or files >= all_files or base.run.exit_code:
            return None
        short = self._of_files(tree, files)
        return Finished(completed(short.run, files, base.run), short.result) if short else None

    def _of_files(self, tree: TreeId, files: Collection[str]) -> Finished | None:
        """None if a test fails that may only need the other files before it."""
        runs, name = self._runs, self._name
        job = runs.job(name, tree, "replay", Task(only=tuple(map(Selection, sorted(files)))))
        finished = self._verdict_runs.attempt(job)
        if not (finished.run.succeeded or is_due_to_code(runs, name, tree, job.task, finished.run)):
            return None
        return self._verdict_runs.accept(job, finished)
