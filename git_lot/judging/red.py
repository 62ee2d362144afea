"""Judges a red stage: only tests may change, one of them must fail on an assertion, and the rest must hold."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from git_lot.judging.base_tests import base_tests
from git_lot.judging.lost_tests import lost_test_problems
from git_lot.judging.policy import Policy
from git_lot.rules import judge
from git_lot.rules.ids import TreeId
from git_lot.rules.paths import ProtectedChange
from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, Problem
from git_lot.rules.results import Judgement
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Trial


class _GateRun(NamedTuple):
    policy: Policy  # with what the gate loaded, since only a run can tell which files are tests
    scheduler: Scheduler
    work: Trial
    base: Trial | None


class RedStage:
    def __init__(self, policy: Policy, since: TreeId, stubs: tuple[str, ...]) -> None:
        self._policy, self._since, self._stubs = policy, since, stubs
        self._gates: dict[str, _GateRun] = {}

    def has_changes(self) -> bool:
        return self._since != self._policy.tree

    def run_gate(self, policy: Policy, scheduler: Scheduler, found: Judgement) -> None:
        if not policy.suites[scheduler.name].runners:
            return  # A linter can't be expected to pass before the code exists.
        scheduler.stop_splitting()  # Failures are expected, and a part's failure says nothing.
        work = scheduler.whole(policy.tree, "candidate")
        found.show(work.result())
        policy, bases = base_tests(policy, scheduler, work, found, may_list=False)
        self._gates[scheduler.name] = _GateRun(policy, scheduler, work, bases[0])

    def _protected_changes(self, since: TreeId) -> list[ProtectedChange]:
        policies = [self._policy, *(gate.policy for gate in self._gates.values())]
        return [change for policy in policies for change in policy.protected_changes(since)]

    def path_problems(self) -> Iterator[Problem]:
        """Yield a problem for each changed file that is neither a test nor a stub, and one if no test changed."""
        changes = self._protected_changes(self._since)
        tests = {change.path for change in changes if change.only_protected}
        for path, _, _ in self._policy.repo.objects.diff(self._since, self._policy.tree):
            if path not in tests and not matches(self._stubs, path):
                restore = f"git restore {shlex.quote(path)}"
                hint = f"put it back ({restore}); only a stage's own 'scope' permits stubs"
                yield Problem(Code.WRONG_RED, f"'{path}' is no test, and was changed", hint, path=path)
        if not changes:
            hint = "write a test that fails on an assertion"
            yield Problem(Code.NOT_RED, "no test was added or changed", hint)

    def test_problems(self) -> list[Problem]:
        """Return why the gates' runs do not show a sound failure of a new or changed test."""
        red_tests, problems = [], []
        changed = {change.path for change in self._protected_changes(self._policy.base_tree)}
        for name, (policy, scheduler, work, base) in sorted(self._gates.items()):
            red, wrong = judge.red_problems(name, policy.gates[name], work, base, changed)
            wrong = wrong or lost_test_problems(scheduler, policy.baselines[0], base, work, None, Judgement())
            red_tests += red
            problems += wrong
        if not red_tests and not problems:
            hint = "make a new or changed test fail on an assertion about the missing behaviour"
            return [Problem(Code.NOT_RED, "no new or changed test fails", hint)]
        return problems
