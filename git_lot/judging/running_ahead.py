"""The runs that can go before the candidate's whole run, or beside it on a spare core.

They bring a failure forward, or are needed later anyway. The candidate passes only by its own whole run.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from git_lot.gates.engine import Finished
from git_lot.gates.job import Job
from git_lot.judging.base_tests import listing
from git_lot.judging.failures import failure_problems
from git_lot.judging.remembered import remembered
from git_lot.judging.replays import Replays
from git_lot.judging.runs import GateRuns
from git_lot.judging.short_runs import (
    SHARE_FOR_FIRST,
    WholeRun,
    first_of,
    is_due_to_code,
    last_failures,
    last_whole_run,
    likely_tests,
    merged,
    note_failures,
    seconds_of,
)
from git_lot.judging.splitting import stored_whole
from git_lot.judging.verdict_runs import VerdictRuns
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.protection import Role
from git_lot.rules.reports import BAD, Case, Run, Selection, Task, selections_for

# Where another run waits for the first tests, they are stopped after this share of a whole run, or these seconds.
_SHARE_WHILE_AWAITED, _SECONDS_WHILE_AWAITED = 0.1, 1.5
_SHARE_OF_ONE = 0.6  # of a whole run; a file that takes more does not go first


def first_tests(runs: GateRuns, name: str, last: WholeRun | None) -> tuple[Selection, ...]:
    """The last failures, the changed tests, and those that reach the change, as far as their share allows."""
    tree = runs.policy.repo.objects.tree(runs.policy.tree)
    failed = selections_for([case for case in last_failures(runs, name) if case.file])
    likely = likely_tests(runs, name, last) if last else None
    if likely is None:
        likely = [Selection(path) for path in _changed_tests(runs, name)]
    chosen, seconds = [], 0.0
    for selection in (*failed, *likely):
        if last and seconds > SHARE_FOR_FIRST * last.run.seconds:
            break
        more = seconds_of(selection, last.run) if last else 0
        # The whole run comes to the failures in most of the suite about as soon.
        if tree.entry(selection.file) and not (last and more > _SHARE_OF_ONE * last.run.seconds):
            chosen.append(selection)
            seconds += more
    return merged(chosen)


def _changed_tests(runs: GateRuns, name: str) -> list[str]:
    protected = runs.policy.protected[name]
    return [path for path, _, _ in runs.policy.changes if protected.role(path) is Role.TEST]


def time_limit(last: WholeRun | None) -> Callable[[], bool]:
    """Says when the first tests have kept another run waiting for long enough, counted from its first call."""
    seconds = max(_SECONDS_WHILE_AWAITED, _SHARE_WHILE_AWAITED * last.run.seconds if last else 0)
    began = cache(time.monotonic)
    return lambda: began() + seconds < time.monotonic()


def _failures(
    verdict_runs: VerdictRuns, job: Job, is_unwanted: Callable[[], bool]
) -> tuple[Finished, list[Case]]:
    """Its run, which ends at a failure, and the failures that are neither waived nor known to be flaky."""
    runs, name = verdict_runs.runs, verdict_runs.name
    excused = runs.engine.ledger.attempts.flaky_ids(name, is_new=False).union(
        verdict_runs.waivers.tests(name)
    )

    def has_failed(cases: Sequence[Case]) -> bool:
        return is_unwanted() or any(case.outcome in BAD and case.id not in excused for case in cases)

    finished = runs.once(job, has_failed)
    if is_unwanted():
        return finished, []
    return finished, [case for case in finished.run.failures if case.id not in excused]


def _is_real(runs: GateRuns, job: Job, run: Run, failures: list[Case], on_base: Task) -> bool:
    """Whether they would fail in the whole run too. The base's code is tried in that task."""
    is_known = not set(last_failures(runs, job.name)).isdisjoint(failures)
    if is_known or is_due_to_code(runs, job.name, job.tree, on_base, run):
        runs.note_attempt(job, run)
        return True
    runs.engine.progress.note(f"'{failures[0].id}' fails in a short run; the whole run will tell")
    return False


def _suspect(
    verdict_runs: VerdictRuns, only: tuple[Selection, ...], is_unwanted: Callable[[], bool]
) -> tuple[Selection, ...]:
    """The one of these tests, if any, for which it is worth stopping the whole run."""
    runs = verdict_runs.runs
    job = runs.job(verdict_runs.name, runs.policy.tree, "candidate", Task(only=only))
    finished, failures = _failures(verdict_runs, job, is_unwanted)
    suspect = first_of(failures) or only
    return suspect if failures and _is_real(runs, job, finished.run, failures, Task(only=suspect)) else ()


def real_failure(
    verdict_runs: VerdictRuns, only: tuple[Selection, ...], is_late: Callable[[], bool] = lambda: False
) -> Finished | None:
    """A run of these tests, if one of them fails in it as it would in the whole run."""
    if not only:
        return None
    runs = verdict_runs.runs
    job = runs.job(verdict_runs.name, runs.policy.tree, "candidate", Task(only=only))
    finished, failures = _failures(verdict_runs, job, is_late)
    return finished if failures and _is_real(runs, job, finished.run, failures, job.task) else None


def first_test_problems(
    verdict_runs: VerdictRuns,
    only: tuple[Selection, ...],
    notes: list[str],
    is_late: Callable[[], bool] = lambda: False,
) -> list[Problem]:
    runs, name = verdict_runs.runs, verdict_runs.name
    if not (finished := real_failure(verdict_runs, only, is_late)):
        return []
    finished.result.why = "stopped early"
    note_failures(runs, name, finished.run)
    runs.add_to_results(name, finished)
    return failure_problems(runs, name, verdict_runs.waivers.applied(name, finished.run), notes)


def _base_ahead(runs: GateRuns, name: str) -> Run | None:
    policy = runs.policy
    base = stored_whole(runs, runs.job(name, policy.base_tree, "base"))
    if base is None and policy.base and policy.changes and name not in runs.ignoring_failures:
        base = listing(runs, name, policy.base_tree)
    if base:
        policy.observe(name, base.run.footprint)
    return base.run if base else None


def replay_problems(verdict_runs: VerdictRuns, notes: list[str]) -> list[Problem]:
    """Of the first replay. Before the candidate has run, it counts only where it breaks what passes on the base."""
    runs, name, policy = verdict_runs.runs, verdict_runs.name, verdict_runs.runs.policy
    problems = Replays(verdict_runs, policy.baselines[0], _base_ahead(runs, name), notes).first(None)[1]
    if not (verdict_runs.accepted and any(item.code is Code.ORIGINAL_TEST_FAILED for item in problems)):
        return []
    job, run = verdict_runs.accepted[-1]
    files = {case.file for case in run.failures} | {
        item.file for item in (run.report.unloaded if run.report else ())
    }
    task = job.task if job.task.only else Task(only=tuple(map(Selection, sorted(files))))
    return problems if all(files) and is_due_to_code(runs, name, job.tree, task, run) else []


def run_ahead(
    verdict_runs: VerdictRuns, only: tuple[Selection, ...], has_ended: Callable[[], bool]
) -> tuple[Selection, ...] | None:
    """Beside the whole run. Gives the test that failed, empty for a replay; the caller must see it again alone."""
    runs, name = verdict_runs.runs, verdict_runs.name
    is_replay_due = 0 < len(_changed_tests(runs, name)) < len(runs.policy.changes)
    is_late = time_limit(last_whole_run(runs, name))

    def is_unwanted() -> bool:
        return has_ended() or (is_replay_due and is_late())

    with suppress(LotError):  # What is wrong is found again in its turn.
        if only and (suspect := _suspect(verdict_runs, only, is_unwanted)):
            return suspect
        if replay_problems(verdict_runs, []):
            return ()
        run_older_versions(runs, name)
    return None


def run_older_versions(runs: GateRuns, name: str) -> None:
    """On whichever core is free first. The engine lets a second caller wait for the same run."""
    with suppress(LotError):
        for kind in remembered(runs.policy, runs, name, _base_ahead(runs, name), []):
            kind.run_ahead()
