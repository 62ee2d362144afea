"""`verify --quick`: only the tests that the change can reach. It is advice."""

from git_lot.judging.failures import failure_problems
from git_lot.judging.runs import GateRuns
from git_lot.judging.short_runs import (
    WORTH_REORDERING,
    WholeRun,
    last_failures,
    last_whole_run,
    likely_tests,
    merged,
    note_failures,
    note_whole_run,
)
from git_lot.judging.verdict_runs import VerdictRuns
from git_lot.judging.waivers import Waivers
from git_lot.judging.watching import Watcher
from git_lot.rules.problems import Problem
from git_lot.rules.reports import Outcome, Selection, Task, selections_for


def quick_problems(runs: GateRuns, waivers: Waivers, notes: list[str], name: str) -> list[Problem]:
    verdict_runs = VerdictRuns(runs, waivers, name, is_landing=False)
    job, only = runs.job(name, runs.policy.tree, "candidate"), None
    last = last_whole_run(runs, name) if job.suite.runners else None
    if job.suite.runners and not ((known := runs.stored(job)) and known.run.succeeded):
        only = _selection(runs, name, last)
    if only == ():
        runs.add_not_run(name, "candidate", "no test reaches the change")
        return []
    job = runs.job(name, runs.policy.tree, "candidate", Task(only=only or ()))
    is_long = bool(last and last.run.seconds >= WORTH_REORDERING)
    finished = verdict_runs.attempt(job, Watcher(verdict_runs, None, stops_at_once=is_long))
    run, result = finished
    if only:
        result.why = "only the tests that reach the change"
        result.outcome = "pass" if run.has_no_failure else "fail"
    else:
        note_whole_run(runs, name, finished)
        note_failures(runs, name, run)
    runs.add_to_results(name, finished)
    if result.outcome == "pass":
        return []
    # Advice does not wait for the base to say that a test which has just passed here passes there too.
    passed = {case.id for case in last.run.cases if case.outcome is Outcome.PASSED} if last else set()
    is_new = bool(run.failures) and passed.issuperset(case.id for case in run.failures)
    return failure_problems(runs, name, run, notes, may_run_base=not (is_long and is_new))


def _selection(runs: GateRuns, name: str, last: WholeRun | None) -> tuple[Selection, ...] | None:
    """None for every test."""
    likely = likely_tests(runs, name, last) if last else None
    failed = [*last_failures(runs, name), *(last.run.failures if last else ())]
    if likely is None or not all(case.file for case in failed):
        return None
    tree = runs.policy.repo.objects.tree(runs.policy.tree)
    return merged(item for item in (*selections_for(failed), *likely) if tree.entry(item.file))
