"""Learns which tests the base has, and which files its runner loads."""

from git_lot.judging.policy import Baseline, Policy
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.reports import RAN
from git_lot.rules.results import Judgement
from git_lot.rules.trees import EMPTY_TREE
from git_lot.runners.linters.loads import may_change_loads
from git_lot.runners.runner import Feature
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Trial


def base_tests(
    policy: Policy, scheduler: Scheduler, work: Trial, found: Judgement, *, may_list: bool = True
) -> tuple[Policy, list[Trial | None]]:
    """Return a policy that protects what the base and the work loaded, and a trial of each baseline.

    A trial is None where there is no base, or its dependencies are not to be had. It may be only a listing.
    """
    name, bases = scheduler.name, []
    for baseline in policy.baselines:
        policy = policy.with_loaded(name, work.footprint, new_since=baseline.originals)
        if work.report is None and _loads_the_same(policy, name, baseline, work):
            policy, base = policy.with_loaded(name, work.footprint), None
        else:
            # Where only tests were edited, the replay is a run of the base anyway.
            lists = may_list and _listing_may_do(work) and not is_replay_of_base(policy, name, baseline)
            base = trial_of_base(policy, scheduler, baseline.tree, may_list=lists)
        if base:
            policy = policy.with_loaded(name, base.footprint)
            found.show(base.result())
        bases.append(base)
    found.tests_changed = policy.tests_changed()
    return policy, bases


def _listing_may_do(work: Trial) -> bool:
    """Return False if only a run of the base can tell whether it skips the tests that the work skips."""
    lists_skips = not work.job.suite.any_runner_has(Feature.LISTING_HIDES_SKIPS)
    return work.is_complete and (lists_skips or all(case.outcome in RAN for case in work.cases))


def _loads_the_same(policy: Policy, name: str, baseline: Baseline, work: Trial) -> bool:
    """Return True if a linter loads the same on the base, since the work has changed none of that."""
    if not (policy.suites[name].linters or policy.suites[name].observed_only):
        return True
    changes = policy.repo.objects.diff(baseline.originals, policy.tree)
    if may_change_loads(changes, work.footprint) or policy.protected_changes(baseline.originals, [name]):
        return False
    return work.footprint.is_complete


def trial_of_base(policy: Policy, scheduler: Scheduler, tree: TreeId, *, may_list: bool) -> Trial | None:
    """Return the tree's stored run, or else a listing, or else a new run. None if it is empty or can't be run."""
    if policy.as_seen_by(scheduler.name, tree) == EMPTY_TREE:
        return None
    try:
        trial = scheduler.stored(tree, "base")
        if trial is None and may_list:
            trial = scheduler.listing(tree)
        return trial or scheduler.whole(tree, "base")
    except LotError as error:
        if error.code in (Code.ENVIRONMENT_STALE, Code.PREPARE_FAILED):
            return None
        raise


def is_replay_of_base(policy: Policy, name: str, baseline: Baseline) -> bool:
    """Return True if the work edits protected files, and is the base again once they are put back."""
    changes = policy.protected_changes(baseline.originals, [name])
    if not any(change.is_edit for change in changes):
        return False
    return policy.as_seen_by(name, policy.with_originals(changes)) == policy.as_seen_by(name, baseline.tree)
