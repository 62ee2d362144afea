"""Repeats the tests that have both failed and passed on one tree, before the pass is believed."""

from collections.abc import Callable, Sequence

from git_lot.judging.policy import Policy
from git_lot.rules.attempts import Attempt, fails_after_passing, is_flaky, results_of
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, Problem
from git_lot.rules.receipts import FlakyTest
from git_lot.rules.reports import Case, Outcome, selections_for
from git_lot.rules.results import Judgement, On
from git_lot.scheduling.choosing import whole_files
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Selections, Trial

# A test that fails 3 times in 10 passes 12 in a row once in 70. One that fails once in 10 passes 30 once in 24.
_REPEATS, _REPEATS_ON_BASE = 12, 30
_BUDGET = 60  # seconds, for each of the two trees
_QUICK = 2.5  # seconds; what takes no longer is repeated whole


def _selection(run: Trial, cases: Sequence[Case]) -> Selections:
    """Select as much around the tests as the budget allows, since a race may need the tests before it."""
    if run.seconds <= _QUICK or not run.report or not all(case.file for case in cases):
        return ()
    files = {case.file for case in cases}
    seconds = run.report.seconds_by_file()
    is_quick = sum(seconds.get(file, 0) for file in files) <= _QUICK
    return whole_files(files) if is_quick else selections_for(cases)


def _repeat(
    scheduler: Scheduler,
    tree: TreeId,
    on: On,
    timed: Trial,
    cases: Sequence[Case],
    is_settled: Callable[[Case, Sequence[Attempt]], bool],
) -> list[Attempt]:
    """Repeat each test until it is settled or has had its share, and return all attempts on the tree."""
    most = _REPEATS_ON_BASE if on == "base" else _REPEATS

    def is_open(case: Case) -> bool:
        repeats = [attempt for attempt in attempts if attempt.is_repeat and attempt.was_for(case)]
        has_time = len(repeats) < most and sum(attempt.seconds for attempt in repeats) < _BUDGET
        return has_time and not is_settled(case, attempts)

    attempts = scheduler.attempts(tree, on)
    for _ in range(most):
        if not (waiting := list(filter(is_open, cases))):
            break
        scheduler.repeat(tree, on, _selection(timed, waiting), waiting[0].id)
        attempts = scheduler.attempts(tree, on)
    return attempts


def _tally(name: str, case: Case, own: Sequence[Attempt], on_base: Sequence[Attempt] = ()) -> FlakyTest:
    results, base_results = results_of(case, own), results_of(case, on_base)
    return FlakyTest(
        name, case.id, len(results), results.count(False), len(base_results), base_results.count(False)
    )


def flaky_on_base(policy: Policy, scheduler: Scheduler, base: Trial, cases: Sequence[Case]) -> set[str]:
    """Return those of the tests that are shown to be flaky on the base."""
    attempts = _repeat(scheduler, policy.base_tree, "base", base, cases, is_flaky)
    flaky = [case for case in cases if is_flaky(case, attempts)]
    for case in flaky:
        policy.ledger.attempts.note_flaky(_tally(scheduler.name, case, attempts), base.job.tree, is_new=False)
    return {case.id for case in flaky}


def _has_failed(case: Case, attempts: Sequence[Attempt]) -> bool:
    return False in results_of(case, attempts)


def judge_flakes(
    policy: Policy, scheduler: Scheduler, trial: Trial, base: Trial | None, found: Judgement
) -> None:
    """Add the flaky tests of a trial that has passed, and a problem for each that the work made so."""
    name, ledger, tree, on = scheduler.name, policy.ledger.attempts, trial.job.tree, trial.job.on
    # An edit that changes nothing must not give the same race a fresh start.
    doubted = ledger.flaky_ids(name, is_new=True) if on != "replay" else set()
    if ledger.has_failure(name, tree):
        doubted.update(test for attempt in scheduler.attempts(tree, on) for test in attempt.failed)
    passed = {case.id: case for case in trial.cases if case.outcome is Outcome.PASSED}
    cases = [passed[test] for test in sorted(doubted) if test in passed]
    own = _repeat(scheduler, tree, on, trial, cases, fails_after_passing) if cases else []
    recurring = [case for case in cases if fails_after_passing(case, own)]
    known = base.ids if base else set()
    old = [case for case in recurring if case.id in known]
    on_base = _repeat(scheduler, policy.base_tree, "base", trial, old, _has_failed) if old else []
    for case in cases:
        test = _tally(name, case, own, on_base if case in old else ())
        is_new = case in recurring and not test.base_failures
        if is_new:
            found.add(_flaky_problem(test, case))
        else:
            ledger.note_fixed(name, case.id)
        if is_new or is_flaky(case, own):
            ledger.note_flaky(test, tree, is_new=is_new)
            found.flaky.append(test)


def _flaky_problem(test: FlakyTest, case: Case) -> Problem:
    before = f"in none of {test.base_attempts} on the base" if test.base_attempts else "is not on the base"
    evidence = f"it failed in {test.failures} of {test.attempts} runs of this work, and {before}"
    message = f"'{case.id}' is flaky: {evidence}"
    hint = f"fix the race; to repeat the gate: git lot run {test.gate}"
    return Problem(Code.TEST_FLAKY, message, hint, test.gate, case.id, case.file or None)
