"""Waivers: a test that fails on the base too may fail with the work, once someone has accepted that."""

from collections import Counter
from collections.abc import Collection, Mapping

from git_lot.judging.flaky import flaky_on_base
from git_lot.judging.policy import Policy
from git_lot.rules.problems import Problem
from git_lot.rules.reports import Case, Selection
from git_lot.rules.revisions import Revision, Waiver
from git_lot.rules.test_edits import replaced_tests
from git_lot.runners.runner import Feature
from git_lot.scheduling.scheduler import Scheduler


class Waivers:
    """The waivers that one verdict may use."""

    def __init__(self, policy: Policy, *, with_own: bool) -> None:
        """Take those that came with the work, and `with_own` those that stand in this clone too."""
        self._by_test: dict[str, dict[str, Revision]] = {}
        own = policy.ledger.waivers.standing() if with_own else []
        self._refusals = [(waiver, policy.refusal_of(waiver.revision)) for waiver in own]
        accepted = [waiver for waiver, refusal in self._refusals if refusal is None]
        for waiver in (*accepted, *map(Waiver.whole, policy.waivers)):
            for name, tests in waiver.tests.items():
                self._by_test.setdefault(name, {}).update(dict.fromkeys(tests, waiver.revision))

    def of(self, policy: Policy, gate: str) -> Mapping[str, Revision]:
        """Return the gate's waivers, by test."""
        return {} if why_not_waivable(policy, gate) else self._by_test.get(gate, {})

    def refusals_for(self, problems: Collection[Problem]) -> list[Problem]:
        """Return why this clone's waivers were not accepted, for those that would have covered a problem."""
        return [
            refusal
            for waiver, refusal in self._refusals
            if refusal and any(item.test in waiver.tests.get(item.gate or "", ()) for item in problems)
        ]


def why_not_waivable(policy: Policy, name: str) -> str:
    """Say why the gate's tests can't be waived. Empty if they can."""
    suite = policy.suites[name]
    if policy.gates[name].strict:
        return f"'{name}' is strict"
    if not suite.runners:
        return f"'{name}' reports no single tests"
    if not suite.all_runners_have(Feature.IGNORES_FAILURES):
        return f"nothing would show that the command of '{name}' runs to its end after a failed test"
    return ""


def is_of_red_stage(policy: Policy, case: Case) -> bool:
    """Return True if a started lot was given this test, or this version of it, to make it pass."""
    if not policy.candidate.pinned:
        return False
    base, pinned = (policy.repo.objects.tree(tree) for tree in (policy.base_tree, policy.candidate.pinned[0]))
    if not case.file or base.entry(case.file) == pinned.entry(case.file):
        return not case.file and base.oid != pinned.oid
    changed = replaced_tests(base.read(case.file) or b"", pinned.read(case.file) or b"")
    return changed is not None and Selection(case.file, changed).has(case)


def failures_on_base(policy: Policy, scheduler: Scheduler, cases: Collection[Case]) -> Counter[str]:
    """Return how often each of these tests may fail: as often as on the base, or once if it is flaky there."""
    # A whole run, since a test may fail alone and pass among the others.
    base = scheduler.whole(policy.base_tree, "base")
    if not base.is_complete:
        return Counter()
    failed = Counter(case.id for case in base.failures)
    passed = base.passed_ids - base.failed_ids
    if doubted := [case for case in cases if case.id in passed]:
        failed.update(flaky_on_base(policy, scheduler, base, doubted))
    return Counter({case.id: failed[case.id] for case in cases if failed[case.id]})


def end_needless_waivers(
    policy: Policy, scheduler: Scheduler, tests: Collection[str], not_flaky: Collection[str] = ()
) -> None:
    """End the waivers of the tests that the base's stored run does not fail, unless they are flaky."""
    if tests and (base := scheduler.stored(policy.base_tree, "base")):
        flaky = policy.ledger.attempts.flaky_ids(scheduler.name, is_new=False).difference(not_flaky)
        for test in set(tests) - base.failed_ids - flaky:
            policy.ledger.waivers.end(scheduler.name, test)
