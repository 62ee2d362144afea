"""Running changed test files last, where a runner's order is free, so that the others need no replay.

A replay is for tests that a changed one may have acted on. One that ended before any of those began is not among them.
"""

from git_lot.judging.policy import Policy
from git_lot.judging.short_runs import SHARE_FOR_FIRST, WholeRun
from git_lot.rules.ids import TreeId
from git_lot.rules.protection import Role
from git_lot.rules.reports import Run
from git_lot.runners.runner import Runner, runner_named


def _runner(policy: Policy, name: str) -> Runner | None:
    runners = [runner_named(runner) for runner in policy.suites[name].runners]
    return runners[0] if len(runners) == 1 and runners[0].exposed_tests else None


def changed_test_files(policy: Policy, name: str, originals: TreeId) -> tuple[str, ...]:
    """Empty if the gate can't postpone them, or if something else that it protects has changed too."""
    if (runner := _runner(policy, name)) is None:
        return ()
    changes = policy.protected_changes(originals, [name])
    files = sorted({runner.owner_of(change.path) for change in changes})
    return tuple(files) if all(policy.protected[name].role(file) is Role.TEST for file in files) else ()


def files_to_replay(
    policy: Policy, name: str, files: tuple[str, ...], candidate: Run, base: Run
) -> set[str] | None:
    """Of a run that was to postpone these. None for all."""
    runner = _runner(policy, name)
    # A helper with a test's name may be used through a process, where we would not see it.
    is_collected = {*candidate.footprint.tests, *base.footprint.tests}.issuperset(files)
    exposed = (
        runner.exposed_tests(candidate, files) if runner and runner.exposed_tests and is_collected else None
    )
    return None if exposed is None else exposed.union(files)


def leaves_little_to_replay(last: WholeRun | None) -> bool:
    """It does not where one long file runs to the end beside the others."""
    if not (last and last.run.report):
        return True
    seconds, whole = last.run.report.seconds.values(), last.run.seconds
    return sum(seconds) <= whole or max(seconds) <= SHARE_FOR_FIRST * whole
