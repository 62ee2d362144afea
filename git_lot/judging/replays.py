"""Runs the work's code with the original tests and harness. Such a run is a replay."""

import posixpath
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from git_lot.gates.inputs import sees
from git_lot.judging.expected_values import with_expected_values
from git_lot.judging.lost_tests import lost_test_problems
from git_lot.judging.policy import Baseline, Policy
from git_lot.judging.trials import Trials
from git_lot.rules import comparison, judge
from git_lot.rules.ids import TreeId
from git_lot.rules.paths import ProtectedChange
from git_lot.rules.problems import Problem
from git_lot.rules.protection import Role
from git_lot.rules.reports import Selection
from git_lot.rules.results import Judgement
from git_lot.rules.test_edits import may_leave_traces, replaced_tests
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Selections, Trial


class Replays:
    """Replays one gate with the originals of one baseline, once the work's own run has passed."""

    def __init__(
        self, trials: Trials, baseline: Baseline, base: Trial | None, work: Trial, found: Judgement
    ) -> None:
        self._trials, self._scheduler, self._name = trials, trials.scheduler, trials.scheduler.name
        self._baseline, self._base, self._work, self._found = baseline, base, work, found

    def judge(self, policy: Policy) -> tuple[Policy, Trial | None]:
        """Return a policy that protects what the replay loaded too, and the replay if the work needs one."""
        name, originals = self._name, self._baseline.originals
        run_base = self._whole_base if self._base else None
        policy, doubtful = with_expected_values(policy, name, originals, [self._work], run_base)
        changes = policy.protected_changes(originals, [name])
        replay = self._undo(policy, changes)
        if replay and not self._found.problems:
            # The original tests may load or read files that the work's tests do not.
            policy = policy.with_loaded(name, replay.footprint, new_since=originals)
            policy, doubtful = with_expected_values(policy, name, originals, [self._work, replay], run_base)
            if (wider := policy.protected_changes(originals, [name])) != changes:
                self._undo(policy, wider)
        # What may be harness and may be code is put back in a replay of its own.
        suspected = policy.suspected_changes(name, originals, self._base, self._work)
        if suspected and not self._found.problems:
            self._undo(policy, suspected)
        # So is each kind of doubtful file, since a broken query would pass with its own original.
        kinds: dict[tuple[str, str], list[str]] = {}
        for path in doubtful:
            kinds.setdefault((posixpath.dirname(path), posixpath.splitext(path)[1]), []).append(path)
        for paths in kinds.values():
            if not self._found.problems:
                self._undo_doubtful(policy, paths)
        return policy, replay

    def _whole_base(self) -> Trial:
        trial = self._scheduler.whole(self._baseline.originals, "base")
        self._found.show(trial.result())
        return trial

    def _undo_doubtful(self, policy: Policy, paths: list[str]) -> None:
        """Run the work with the originals of files that only tests read. What fails on the base is no fault."""
        name, originals, old = self._name, self._baseline.originals, policy.repo.objects.tree
        changes = [ProtectedChange(path, old(originals).entry(path)) for path in paths]
        protected = policy.protected_changes(originals, [name])
        tree = policy.with_originals([*protected, *changes])
        if policy.as_seen_by(name, tree) == policy.as_seen_by(name, originals):
            return
        replay = self._run(policy, tree, [*paths, *(item.path for item in protected if item.is_edit)])
        if judge.misses_only_coverage(replay, []):
            return
        base = self._whole_base() if self._base and not replay.succeeded else None
        if base and not (base.succeeded or comparison.broken_tests(base, replay)):
            return
        if problems := judge.replay_problems(name, policy.gates[name], replay, paths):
            note = f"'{paths[0]}' changed, and only tests read it, so its original must pass too"
            self._found.notes.append(note)
        self._report(replay, problems)

    def _undo(self, policy: Policy, changes: list[ProtectedChange]) -> Trial | None:
        """Run the work with these changes undone. Return that replay if it put a file back."""
        name, gate, found = self._name, policy.gates[self._name], self._found
        seen = [change for change in changes if sees(gate.inputs, change.path)]
        edits = [change for change in seen if change.is_edit]
        found.add(*(judge.unreplayable_problem(name, edit.path) for edit in edits if not edit.is_replayable))
        if found.problems:
            return None
        tree, put_back = policy.with_originals(changes), [edit.path for edit in edits]
        if not put_back:
            new_tests = [item.path for item in seen if policy.protected[name].role(item.path) is Role.TEST]
            self._without_new_tests(policy, tree, new_tests)
            return None
        replay = self._run(policy, tree, put_back)
        if judge.misses_only_coverage(replay, put_back):
            note = f"the original tests of '{name}' pass; only the new ones meet its coverage threshold"
            found.notes.append(note)
            self._report(replay, [])
        else:
            self._report(replay, judge.replay_problems(name, gate, replay, put_back))
        return replay

    def _without_new_tests(self, policy: Policy, tree: TreeId, new_tests: list[str]) -> None:
        """Run the old tests without the new files, which could replace broken code for the tests after them."""
        name, gate, base = self._name, policy.gates[self._name], self._base
        is_code_same = policy.as_seen_by(name, tree) == policy.as_seen_by(name, self._baseline.originals)
        has_no_old_test = base and base.report and not (base.report.cases or base.report.errors)
        if not new_tests or is_code_same or has_no_old_test or not policy.suites[name].runners:
            return
        replay = self._run(policy, tree, [])
        # Only the old tests are in question, not a coverage threshold or a new package that now has no test.
        if base and base.is_complete and comparison.all_still_pass(base, self._work, replay):
            self._report(replay, [])
        else:
            problems = judge.problems_without_new_tests(name, gate, replay, new_tests)
            self._report(replay, problems or self._lost_without(new_tests, replay))

    def _lost_without(self, new_tests: list[str], replay: Trial) -> list[Problem]:
        """Return a problem for each old test that passes beside the new files, and does not run without them."""
        lost = lost_test_problems(
            self._scheduler, self._baseline, self._base, self._work, replay, self._found
        )
        revise = f"{judge.REVISE} {shlex.join(new_tests[:20])}"
        hint = f"fix the code, or if the old tests are meant to need the new: {revise}"
        passed = self._work.passed_ids
        return [
            replace(problem, message=f"without the new '{new_tests[0]}', {problem.message}", hint=hint)
            for problem in lost
            if problem.test in passed
        ]

    def _report(self, replay: Trial, problems: list[Problem]) -> None:
        self._found.show(replay.result(passed=not problems))
        if problems and replay.only:
            self._found.add_early_failure(self._name, problems)
        else:
            self._found.add(*problems)

    def _run(self, policy: Policy, tree: TreeId, put_back: Sequence[str]) -> Trial:
        """Run only the files that can differ from the base, if that settles it. Else run the whole gate."""
        scheduler, base = self._scheduler, self._base
        files = _files_to_replay(policy, scheduler, base, tree, put_back, self._work)
        if not (base and files):
            return self._trials.of_replay(tree)
        short = self._trials.waived(scheduler.some(tree, "replay", files))
        before = [case for case in base.cases if case.file in short.files]
        if short.succeeded and comparison.is_no_worse(short.cases, before):
            return self._trials.accept(short)
        return short if scheduler.likely.ends_verdict(short) else self._trials.of_replay(tree)


def _files_to_replay(
    policy: Policy,
    scheduler: Scheduler,
    base: Trial | None,
    tree: TreeId,
    put_back: Sequence[str],
    work: Trial | None = None,
) -> Selections:
    """Return the test files that a replay needs, or none if it must be whole."""
    # A config may ask for what only a whole run can meet, such as a coverage threshold.
    if base is None or any(map(policy.protected[scheduler.name].is_harness, put_back)):
        return ()
    # With no run of the base, the tests that are left out are known to pass only beside the work's new ones.
    if base.is_listing and _may_act_on_other_tests(policy, tree):
        return ()
    return scheduler.files_to_replay(base, tree, put_back, work)


def _may_act_on_other_tests(policy: Policy, replay: TreeId) -> bool:
    """Return True if what the replay takes out of the work may have left traces for other tests."""
    objects = policy.repo.objects
    old, new = objects.tree(replay), objects.tree(policy.tree)
    paths = (change.path for change in objects.diff(replay, policy.tree))
    return any(may_leave_traces(old.read(path) or b"", new.read(path) or b"") for path in paths)


def _foreseen_changes(policy: Policy, name: str, base: Trial) -> list[ProtectedChange]:
    """Return the changes that the replay will undo, as far as is known before the work runs."""
    policy, _ = with_expected_values(policy.with_loaded(name, base.footprint), name, policy.originals, [base])
    return policy.protected_changes(policy.originals, [name])


def foreseen_replay(policy: Policy, scheduler: Scheduler) -> tuple[TreeId, Selections] | None:
    """Return the tree and files of the short replay that the work will need, if any."""
    base = scheduler.stored(policy.base_tree, "base")
    if not (base and (changes := _foreseen_changes(policy, scheduler.name, base))):
        return None
    tree, put_back = policy.with_originals(changes), [item.path for item in changes if item.is_edit]
    return (tree, files) if (files := _files_to_replay(policy, scheduler, base, tree, put_back)) else None


def fail_early_on_originals(policy: Policy, scheduler: Scheduler, found: Judgement) -> None:
    """Before any long run, try the originals of the tests that the work has replaced."""
    name = scheduler.name
    if not (scheduler.likely.may_fail_early() and (base := scheduler.stored(policy.base_tree, "base"))):
        return
    changes = _foreseen_changes(policy, name, base)
    old, new = map(policy.repo.objects.tree, (policy.originals, policy.tree))
    put_back, replaced = [item.path for item in changes if item.is_edit], []
    for path in sorted({case.file for case in base.cases}.intersection(put_back)):
        if (names := replaced_tests(old.read(path) or b"", new.read(path) or b"")) is not None:
            replaced.append(Selection(path, names))
    if replaced and (short := scheduler.likely.early_replay(policy.with_originals(changes), replaced)):
        found.show(short.result())
        found.add_early_failure(name, judge.replay_problems(name, policy.gates[name], short, put_back))
