"""Judges one gate: the work, the base, the replay, lost tests, older versions and flakes, in that order.

The first step that finds a fault ends the verdict.
"""

from git_lot.judging.base_tests import base_tests
from git_lot.judging.flaky import judge_flakes
from git_lot.judging.harness_check import harness_problems
from git_lot.judging.lost_tests import lost_test_problems
from git_lot.judging.older_versions import judge_older_versions
from git_lot.judging.policy import Policy
from git_lot.judging.replays import Replays, fail_early_on_originals, foreseen_replay
from git_lot.judging.trials import Trials
from git_lot.judging.waivers import Waivers, end_needless_waivers
from git_lot.judging.withheld import withheld_problems
from git_lot.rules import judge
from git_lot.rules.problems import Code
from git_lot.rules.reports import RAN, Outcome
from git_lot.rules.results import Judgement
from git_lot.scheduling.scheduler import Scheduler

_LOST_TESTS = (Code.TEST_SKIPPED, Code.TEST_MISSING, Code.TESTS_DECREASED)


def judge_green(waivers: Waivers, policy: Policy, scheduler: Scheduler, found: Judgement) -> None:
    """Add the gate's runs to `found`, and its problems if it does not pass."""
    _judge(waivers, policy, scheduler, found)
    # A test may skip only for want of another part, so whole runs decide.
    if any(problem.code in _LOST_TESTS for problem in found.problems) and scheduler.stop_splitting():
        found.clear()
        _judge(waivers, policy, scheduler, found)


def _judge(waivers: Waivers, policy: Policy, scheduler: Scheduler, found: Judgement) -> None:
    name = scheduler.name
    trials = Trials(policy, scheduler, waivers, found)

    fail_early_on_originals(policy, scheduler, found)
    if found.problems:
        return
    work = trials.of_work(lambda: foreseen_replay(policy, scheduler))
    found.waived += [case.id for case in work.cases if case.outcome is Outcome.WAIVED]
    if not work.succeeded:
        from git_lot.judging.failures import explain_failure  # Work that passes need not load it.

        explain_failure(policy, scheduler, work, found)
        return
    found.skipped += [case.id for case in work.cases if case.outcome not in RAN]
    found.add(*judge.threshold_problems(name, policy.gates[name], work))
    found.add(*withheld_problems(policy, name, work))
    if found.problems:
        return

    policy, bases = base_tests(policy, scheduler, work, found)
    end_needless_waivers(policy, scheduler, waivers.of(policy, name))

    for baseline, base in zip(policy.baselines, bases, strict=True):
        policy, replay = Replays(trials, baseline, base, work, found).judge(policy)
        found.tests_changed = policy.tests_changed()
        if not found.problems:
            found.add(*lost_test_problems(scheduler, baseline, base, work, replay, found))
        if found.problems:
            return

    found.add(*harness_problems(policy, scheduler, work))
    if found.problems:
        return

    judge_older_versions(policy, scheduler, work, bases[0], found)
    if found.problems:
        return

    for trial in trials.accepted.values():
        judge_flakes(policy, scheduler, trial, bases[0], found)
