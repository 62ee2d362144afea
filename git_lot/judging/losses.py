"""Finds what a revision has to accept: lost tests, and the protected files that only a run can tell."""

from collections.abc import Callable
from itertools import chain

from msgspec import Struct

from git_lot.judging.base_tests import base_tests
from git_lot.judging.expected_values import with_expected_values
from git_lot.judging.lost_tests import ids_that_change
from git_lot.judging.older_versions import broken_versions
from git_lot.judging.policy import Baseline, Policy
from git_lot.rules import comparison
from git_lot.rules.changing_ids import ChangingIds
from git_lot.rules.results import Judgement
from git_lot.rules.revisions import id_digest
from git_lot.rules.trees import Entry
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Trial


class Losses(Struct):
    takes: Callable[[str], bool]  # whether the revision may cover a path
    takes_new: bool  # and a new test, where no old one was edited
    paths: set[str] = set()  # that it has to cover as well; the rest is known only once it does
    released: dict[str, Entry | None] = {}  # those among them that are needed for an old version, with that
    tests: dict[str, list[str]] = {}  # by gate
    fewer: dict[str, int] = {}
    unknown: list[str] = []  # gates that gave no complete report


def find_losses(losses: Losses, policy: Policy, scheduler: Scheduler, found: Judgement) -> None:
    """Add to `losses` what one gate shows. A failing test is no problem here."""
    name = scheduler.name
    has_tests = bool(policy.suites[name].runners)
    if not (has_tests or policy.protected[name].patterns()):
        return
    scheduler.stop_splitting()  # A test that skips for want of another part is not lost.
    work = scheduler.whole(policy.tree, "candidate")
    found.show(work.result())
    policy, bases = base_tests(policy, scheduler, work, found, may_list=False)
    for baseline, base in zip(policy.baselines, bases, strict=True):
        # The verdict may go by what either run read.
        doubtful: list[str] = []
        for trial in filter(None, (base, work)):
            policy, more = with_expected_values(policy, name, baseline.originals, [trial])
            doubtful += more
        paths = policy.paths_to_revise(baseline.originals, [name], new=losses.takes_new).union(doubtful)
        paths |= {change.path for change in policy.suspected_changes(name, baseline.originals, base, work)}
        losses.paths |= set(filter(losses.takes, paths))
    if not losses.paths:
        for version, _ in chain.from_iterable(broken_versions(policy, scheduler, work, bases[0], found)):
            if losses.takes(path := version.path):
                losses.released[path] = policy.repo.objects.tree(version.step.before).entry(path)
                losses.paths.add(path)
    for baseline, base in zip(policy.baselines, bases, strict=True):
        if has_tests and not losses.paths and name not in losses.unknown:
            revised = _with_unrevised_originals(policy, scheduler, baseline, found) or work
            _add_lost_tests(losses, scheduler, baseline, base, revised, work)


def _with_unrevised_originals(
    policy: Policy, scheduler: Scheduler, baseline: Baseline, found: Judgement
) -> Trial | None:
    """Run the work with the originals of the files that the revision does not cover. None if it edits none."""
    changes = policy.protected_changes(baseline.originals, [scheduler.name])
    if not any(change.is_edit for change in changes):
        return None
    replay = scheduler.whole(policy.with_originals(changes), "replay")
    found.show(replay.result())
    return replay


def _add_lost_tests(
    losses: Losses, scheduler: Scheduler, baseline: Baseline, base: Trial | None, revised: Trial, work: Trial
) -> None:
    name, accepted = scheduler.name, baseline.accepted_losses(scheduler.name)
    # Only a complete run can tell which tests are gone.
    if not (work.is_complete and revised.is_complete):
        losses.unknown.append(name)
        return

    def compare(ids: ChangingIds) -> tuple[list[str], int]:
        reports = (trial.report if trial else None for trial in (base, revised, work))
        return comparison.losses(*(report and ids.renamed(report) for report in reports))

    tests, fewer = compare(ChangingIds())
    if tests:
        tests, fewer = compare(ids_that_change(scheduler, baseline, base, set(tests)))
    for test in tests:
        if id_digest(test) not in accepted.lost and test not in losses.tests.get(name, ()):
            losses.tests.setdefault(name, []).append(test)
    if fewer > accepted.fewer:
        losses.fewer[name] = max(losses.fewer.get(name, 0), fewer - accepted.fewer)
