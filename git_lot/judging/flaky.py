"""Looking again at tests that have both failed and passed on one tree, before the pass is believed."""

import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from git_lot.gates.job import Job
from git_lot.judging.runs import GateRuns
from git_lot.rules.attempts import Attempt, fails_after_passing, is_flaky, results_of
from git_lot.rules.problems import Code, Problem
from git_lot.rules.receipts import FlakyTest
from git_lot.rules.reports import Case, Outcome, Run, Selection, selections_for

# A test that fails 3 times in 10 passes 12 in a row once in 70. One that fails once in 10 passes 30 once in 24.
_REPEATS, _REPEATS_ON_BASE = 12, 30
_BUDGET = 60  # seconds, for each of the two trees
_QUICK = 2.5  # seconds; what takes no longer is repeated whole


def _selection(run: Run, cases: Sequence[Case]) -> tuple[Selection, ...]:
    """As much around the tests as the budget allows, since a race may need the tests before it."""
    if run.seconds <= _QUICK or not run.report or not all(case.file for case in cases):
        return ()
    files = sorted({case.file for case in cases})
    seconds = run.report.seconds_by_file()
    is_quick = sum(seconds.get(file, 0) for file in files) <= _QUICK
    return tuple(map(Selection, files)) if is_quick else selections_for(cases)


def _repeat(
    runs: GateRuns,
    job: Job,
    run: Run,
    cases: Sequence[Case],
    most: int,
    is_settled: Callable[[Case, Sequence[Attempt]], bool],
) -> list[Attempt]:
    """Repeat each test until it is settled or has had its share, and give all attempts on the job's tree."""

    def is_open(case: Case) -> bool:
        repeats = [attempt for attempt in attempts if attempt.is_repeat and attempt.was_for(case)]
        has_time = len(repeats) < most and sum(attempt.seconds for attempt in repeats) < _BUDGET
        return has_time and not is_settled(case, attempts)

    attempts = runs.attempts(job)
    for _ in range(most):
        if not (waiting := list(filter(is_open, cases))):
            break
        task = replace(job.task, only=_selection(run, waiting), repeat=os.urandom(8).hex())
        with runs.engine.progress.activity(f"repeating '{waiting[0].id}', which may be flaky"):
            finished = runs.again(replace(job, task=task))
        runs.engine.ledger.runs.forget(finished.result.run)
        attempts = runs.attempts(job)
    return attempts


def _tally(name: str, case: Case, own: Sequence[Attempt], on_base: Sequence[Attempt] = ()) -> FlakyTest:
    results, base_results = results_of(case, own), results_of(case, on_base)
    return FlakyTest(
        name, case.id, len(results), results.count(False), len(base_results), base_results.count(False)
    )


def flaky_on_base(runs: GateRuns, name: str, base: Run, cases: Sequence[Case]) -> set[str]:
    """Those of the tests that are shown to be flaky there."""
    job = runs.job(name, runs.policy.base_tree, "base")
    attempts = _repeat(runs, job, base, cases, _REPEATS_ON_BASE, is_flaky)
    flaky = [case for case in cases if is_flaky(case, attempts)]
    for case in flaky:
        runs.engine.ledger.attempts.note_flaky(_tally(name, case, attempts), job.tree, is_new=False)
    return {case.id for case in flaky}


def _has_failed(case: Case, attempts: Sequence[Attempt]) -> bool:
    return False in results_of(case, attempts)


def flaky_problems(
    runs: GateRuns, job: Job, run: Run, base: Run | None, found: list[FlakyTest]
) -> list[Problem]:
    """For a job whose run has passed. The flaky tests are added to `found`, whoever is to blame."""
    name, ledger = job.name, runs.engine.ledger.attempts
    # An edit that changes nothing must not give the same race a fresh start.
    doubted = ledger.flaky_ids(name, is_new=True) if job.on != "replay" else set()
    doubted.update(test for attempt in runs.attempts(job) for test in attempt.failed)
    passed = {case.id: case for case in run.cases if case.outcome is Outcome.PASSED}
    cases = [passed[test] for test in sorted(doubted) if test in passed]
    if cases and runs.is_crowded:
        return [_problem(name, cases[0], "has failed before, and can't be repeated beside other runs")]
    own = _repeat(runs, job, run, cases, _REPEATS, fails_after_passing)
    recurring = [case for case in cases if fails_after_passing(case, own)]
    on_base = _attempts_on_base(runs, name, base, run, recurring)
    problems = []
    for case in cases:
        test = _tally(name, case, own, on_base if case in recurring else ())
        is_new = case in recurring and not test.base_failures
        if is_new:
            problems.append(_problem(name, case, _evidence(test)))
        else:
            ledger.note_fixed(name, case.id)
        if is_new or is_flaky(case, own):
            ledger.note_flaky(test, job.tree, is_new=is_new)
            found.append(test)
    return problems


def _attempts_on_base(
    runs: GateRuns, name: str, base: Run | None, run: Run, cases: list[Case]
) -> list[Attempt]:
    known = {case.id for case in base.cases} if base else set()
    if not (old := [case for case in cases if case.id in known]):
        return []
    job = runs.job(name, runs.policy.base_tree, "base")
    return _repeat(runs, job, run, old, _REPEATS_ON_BASE, _has_failed)


def _evidence(test: FlakyTest) -> str:
    before = f"in none of {test.base_attempts} on the base" if test.base_attempts else "is not on the base"
    return f"is flaky: it failed in {test.failures} of {test.attempts} runs of this work, and {before}"


def _problem(name: str, case: Case, what: str) -> Problem:
    hint = f"fix the race; to repeat the gate: git lot run {name}"
    return Problem(Code.TEST_FLAKY, f"'{case.id}' {what}", hint, name, case.id, case.file or None)
