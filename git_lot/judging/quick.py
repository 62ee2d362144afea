"""`verify --quick`: only the tests that the change can reach. It is advice."""

from git_lot.judging.failures import failure_problems
from git_lot.judging.runs import GateRuns
from git_lot.judging.short_runs import (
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
from git_lot.rules.reports import Selection, Task, selections_for


def quick_problems(runs: GateRuns, waivers: Waivers, notes: list[str], name: str) -> list[Problem]:
    verdict_runs = VerdictRuns(runs, waivers, name, is_landing=False)
    job, only = runs.job(name, runs.policy.tree, "candidate"), None
    if job.suite.runners and not ((known := runs.stored(job)) and known.run.succeeded):
        only = _selection(runs, name)
    if only == ():
        runs.add_not_run(name, "candidate", "no test reaches the change")
        return []
    job = runs.job(name, runs.policy.tree, "candidate", Task(only=only or ()))
    finished = verdict_runs.attempt(job, Watcher(runs, name, None, lambda: waivers.tests(name)))
    run, result = finished
    if only:
        result.why = "only the tests that reach the change"
        result.outcome = "pass" if run.has_no_failure else "fail"
    else:
        note_whole_run(runs, name, finished)
        note_failures(runs, name, run)
    runs.add_to_results(name, finished)
    return [] if result.outcome == "pass" else failure_problems(runs, name, run, notes)


def _selection(runs: GateRuns, name: str) -> tuple[Selection, ...] | None:
    """None for every test."""
    last = last_whole_run(runs, name)
    likely = likely_tests(runs, name, last) if last else None
    failed = [*last_failures(runs, name), *(last.run.failures if last else ())]
    if likely is None or not all(case.file for case in failed):
        return None
    tree = runs.policy.repo.objects.tree(runs.policy.tree)
    return merged(item for item in (*selections_for(failed), *likely) if tree.entry(item.file))
