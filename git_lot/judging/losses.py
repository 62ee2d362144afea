"""What a revision has to accept: lost tests, and the protected files that only a run can tell."""

from collections.abc import Callable

from msgspec import Struct

from git_lot.judging.base_tests import base_tests
from git_lot.judging.lost_tests import ids_that_change
from git_lot.judging.policy import Baseline, Policy
from git_lot.judging.remembered import remembered
from git_lot.judging.runs import GateRuns
from git_lot.judging.splitting import run_in_parts, stored_whole
from git_lot.rules import comparison
from git_lot.rules.problems import Problem
from git_lot.rules.reports import Run
from git_lot.rules.revisions import id_digest
from git_lot.rules.trees import Entry


class Losses(Struct):
    takes: Callable[[str], bool]  # whether the revision may cover a path
    takes_new: bool  # and a new test, where no old one was edited
    paths: set[str] = set()  # that it has to cover as well; the rest is known only once it does
    released: dict[str, Entry | None] = {}  # those among them that are needed for an old version, with that
    tests: dict[str, list[str]] = {}  # by gate
    fewer: dict[str, int] = {}
    unknown: list[str] = []  # gates that gave no complete report


def find_losses(losses: Losses, runs: GateRuns, name: str) -> list[Problem]:
    """Adds to `losses`. A failing test is no problem here."""
    policy = runs.policy
    has_tests = bool(policy.suites[name].runners)
    if not (has_tests or policy.protected[name].patterns()):
        return []
    candidate = _whole_run(runs, name)
    bases = [base_tests(runs, name, baseline, candidate, whole=True).run for baseline in policy.baselines]
    for baseline, base in zip(policy.baselines, bases, strict=True):
        paths = policy.paths_to_revise(baseline.originals, [name], new=losses.takes_new)
        paths |= {
            change.path for change in policy.suspected_changes(name, baseline.originals, base, candidate)
        }
        losses.paths |= set(filter(losses.takes, paths))
    if not losses.paths:
        _add_old_versions(policy, runs, losses, name, bases[0])
    for baseline, base in zip(policy.baselines, bases, strict=True):
        if has_tests and not losses.paths and name not in losses.unknown:
            _add_lost_tests(policy, runs, losses, name, candidate, baseline, base)
    return []


def _whole_run(runs: GateRuns, name: str) -> Run:
    job = runs.job(name, runs.policy.tree, "candidate")
    finished = stored_whole(runs, job)
    if not (finished and finished.run.succeeded):
        finished = run_in_parts(runs, job, None) or runs.once(job)
    runs.add_to_results(name, finished)
    return finished.run


def _add_old_versions(policy: Policy, runs: GateRuns, losses: Losses, name: str, base: Run | None) -> None:
    for kind in remembered(policy, runs, name, base, []):
        for failure in kind.failures():
            path = failure.version.replaced.path
            if losses.takes(path):
                losses.released[path] = policy.repo.objects.tree(failure.version.step.before).entry(path)
                losses.paths.add(path)


def _add_lost_tests(
    policy: Policy,
    runs: GateRuns,
    losses: Losses,
    name: str,
    candidate: Run,
    baseline: Baseline,
    base: Run | None,
) -> None:
    changes, revised = policy.protected_changes(baseline.originals, [name]), candidate
    if any(change.is_edit for change in changes):
        revised = runs.run(name, policy.with_originals(changes), "replay").run
    # Only a complete run can tell which tests are gone.
    if not (candidate.is_complete and revised.is_complete):
        losses.unknown.append(name)
        return
    accepted = baseline.accepted_losses(name)
    tests, fewer = comparison.losses(base.report if base else None, revised.report, candidate.report)
    if base and tests:
        ids = ids_that_change(runs, name, baseline, base, set(tests))
        tests, fewer = comparison.losses(*(ids.renamed(run).report for run in (base, revised, candidate)))
    for test in tests:
        if id_digest(test) not in accepted.lost and test not in losses.tests.get(name, ()):
            losses.tests.setdefault(name, []).append(test)
    if fewer > accepted.fewer:
        losses.fewer[name] = max(losses.fewer.get(name, 0), fewer - accepted.fewer)
