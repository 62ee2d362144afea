"""Choosing some of a gate's tests. That may bring a failure forward, shorten a replay or give advice, never a pass."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from git_lot.gates.engine import Finished
from git_lot.gates.job import Watch
from git_lot.judging.runs import GateRuns
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Case, Outcome, Run, Selection, Task, selections_for
from git_lot.runners.runner import Edit, runner_named

WORTH_REORDERING = 3  # seconds of a whole run, from which it pays to run some tests first
SHARE_FOR_FIRST = 0.25  # of a whole run's time, for the tests that go first
_KEPT_FAILURES = 100
# For a run of one test, whose report is of use later. The gate's script may go on for long after it.
_SECONDS_TO_END = 0.4


class WholeRun(NamedTuple):
    tree: TreeId
    run: Run


def _run_memo(runs: GateRuns, name: str) -> str:
    return f"last whole run {digest([name, runs.policy.gates[name]])}"


def note_whole_run(runs: GateRuns, name: str, finished: Finished) -> None:
    if finished.run.is_complete and not finished.result.cached:
        runs.engine.ledger.remember(_run_memo(runs, name), [finished.result.tree, finished.result.run])


def last_whole_run(runs: GateRuns, name: str) -> WholeRun | None:
    """The gate's last complete run in this clone, on whatever tree. It tells times, and what tests reach."""
    tree, key = runs.engine.ledger.recall(_run_memo(runs, name), tuple[TreeId, str]) or (None, "")
    run = runs.engine.ledger.runs.get(key) if tree and runs.engine.repo.objects.info(tree) else None
    return WholeRun(tree, run) if tree and run and run.is_complete else None


def last_failures(runs: GateRuns, name: str) -> list[Case]:
    """Of the last run that a verdict in this worktree rested on."""
    return runs.engine.ledger.recall(_failures_memo(runs, name), list[Case]) or []


def note_failures(runs: GateRuns, name: str, run: Run) -> None:
    if runs.is_workspace and run.report and run.failures[:_KEPT_FAILURES] != last_failures(runs, name):
        runs.engine.ledger.remember(_failures_memo(runs, name), run.failures[:_KEPT_FAILURES])


def _failures_memo(runs: GateRuns, name: str) -> str:
    return f"last failures {digest([name, runs.engine.repo.worktree_id])}"


def _edit(runs: GateRuns, name: str, old: TreeId, new: TreeId) -> Edit:
    objects = runs.engine.repo.objects
    old, new = runs.as_seen_by(name, old), runs.as_seen_by(name, new)
    return Edit(objects.diff(old, new), objects.tree(old), objects.tree(new))


def _joined(choices: Iterable[Sequence[Selection] | None]) -> list[Selection] | None:
    found: list[Selection] = []
    for choice in choices:
        if choice is None:
            return None
        found += choice
    return found


def affected_files(runs: GateRuns, name: str, whole: WholeRun, tree: TreeId) -> set[str] | None:
    """The test files whose results on that tree may differ from the whole run's. None if any may."""
    if not (whole.run.is_complete and whole.run.footprint.is_complete):
        return None
    edit, names = _edit(runs, name, whole.tree, tree), runs.policy.suites[name].runners
    found = _joined(runner_named(runner).affected_tests(whole.run, edit) for runner in names)
    has_files = all(case.file for case in whole.run.cases)
    return {selection.file for selection in found} if found is not None and has_files else None


def likely_tests(runs: GateRuns, name: str, whole: WholeRun) -> list[Selection] | None:
    """Those that the candidate's difference from the whole run may break, the likeliest first. None for all."""
    edit = _edit(runs, name, whole.tree, runs.policy.tree)
    known = (runner_named(runner) for runner in runs.policy.suites[name].runners)
    return _joined((runner.likely_tests or runner.affected_tests)(whole.run, edit) for runner in known)


def seconds_of(selection: Selection, whole: Run) -> float:
    """A guess, which takes the tests of a unit for equally slow, or all tests where units have no times."""
    cases = [case for case in whole.cases if case.file == selection.file]
    if not (cases and whole.report):
        return 0
    times, sizes = whole.report.seconds, Counter(map(whole.report.unit_of, cases))
    units = map(whole.report.unit_of, filter(selection.has, cases))
    return sum(
        times[unit] / sizes[unit] if unit in times else whole.seconds / len(whole.cases) for unit in units
    )


def merged(selections: Iterable[Selection]) -> tuple[Selection, ...]:
    """One for each file, in the order of first mention."""
    names: dict[str, set[str] | None] = {}
    for file, chosen in ((selection.file, selection.names) for selection in selections):
        known = names.get(file, set())
        names[file] = known.union(chosen) if known is not None and chosen else None
    return tuple(Selection(file, tuple(sorted(chosen or ()))) for file, chosen in names.items())


def completed(short: Run, files: Collection[str], other: Run) -> Run:
    """The short run of these files, with the other run's results for the tests that it left out."""
    seen = {case.file for case in short.cases}.union(files)
    return with_more_cases(short, (case for case in other.cases if case.file not in seen))


def with_more_cases(run: Run, cases: Iterable[Case]) -> Run:
    return replace(run, report=replace(run.report, cases=(*run.cases, *cases))) if run.report else run


def first_of(failures: Sequence[Case]) -> tuple[Selection, ...]:
    """The least that can show one of them again. Empty if its file is not known."""
    return selections_for([case for case in failures[:1] if case.file])


def _delayed(watch: Watch, seconds: float) -> Watch:
    stop_at = inf

    def is_over(cases: Sequence[Case]) -> bool:
        nonlocal stop_at
        if watch(cases):
            stop_at = min(stop_at, time.monotonic() + seconds)
        return time.monotonic() > stop_at

    return is_over


def is_due_to_code(runs: GateRuns, name: str, tree: TreeId, task: Task, run: Run) -> bool:
    """Whether some of the tests that failed in this task pass in it with the base's code.

    Else they may fail only for want of the tests that a whole run has before them.
    """
    policy, objects = runs.policy, runs.engine.repo.objects
    changes = objects.diff(policy.base_tree, tree)
    code = {path: old for path, old, _ in changes if not policy.protected[name].holds(path)}
    failed = {case.id for case in run.failures}
    unloaded = {item.file for item in run.report.unloaded} if run.report else set()
    if not (code and (failed or unloaded)):
        return False

    def shows_it(cases: Sequence[Case]) -> bool:
        return any(
            case.outcome is Outcome.PASSED and (case.id in failed or case.file in unloaded) for case in cases
        )

    job = runs.job(name, objects.edit(tree, code), "base", task)
    is_one_test = [len(selection.names) for selection in task.only] == [1]
    watch = _delayed(shows_it, _SECONDS_TO_END) if is_one_test else shows_it
    # A run that is stopped at its answer is never reused.
    memo = f"due to code {digest([runs.engine.setting(job), job.tree, task, sorted(failed | unloaded)])}"
    if runs.reuse and runs.engine.ledger.recall(memo, bool):
        return True
    if is_due := shows_it(runs.once(job, watch).run.cases):
        runs.engine.ledger.remember(memo, True)
    return is_due
