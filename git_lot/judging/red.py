"""Whether work is a sound red stage: only tests changed, one of them fails on an assertion, and the rest hold."""

import shlex
from collections.abc import Iterable, Iterator

from git_lot.judging.base_tests import base_tests
from git_lot.judging.lost_tests import lost_test_problems
from git_lot.judging.policy import Policy
from git_lot.judging.runs import GateRuns
from git_lot.repo.repository import Repository
from git_lot.rules import judge
from git_lot.rules.ids import TreeId
from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import Run


class RedStage:
    def __init__(
        self, repo: Repository, policy: Policy, runs: GateRuns, since: TreeId, stubs: tuple[str, ...]
    ) -> None:
        self._repo, self._policy, self._runs, self._since, self._stubs = repo, policy, runs, since, stubs
        self._results: dict[str, tuple[Run, Run | None]] = {}  # the candidate's and the base's, by gate

    def has_changes(self) -> bool:
        return self._since != self._policy.tree

    def observe(self, name: str) -> list[Problem]:
        run = self._runs.run(name, self._policy.tree, "candidate").run
        self._results[name] = (
            run,
            base_tests(self._runs, name, self._policy.baselines[0], run, whole=True).run,
        )
        return []

    def path_problems(self) -> Iterator[Problem]:
        changes = self._policy.protected_changes(self._since)
        tests = {change.path for change in changes if change.only_protected}
        for path, _, _ in self._repo.objects.diff(self._since, self._policy.tree):
            if path not in tests and not matches(self._stubs, path):
                hint = (
                    f"put it back (git restore {shlex.quote(path)}); only a stage's own 'scope' permits stubs"
                )
                yield Problem(Code.WRONG_RED, f"'{path}' is no test, and was changed", hint, path=path)
        if not changes:
            yield Problem(
                Code.NOT_RED, "no test was added or changed", "write a test that fails on an assertion"
            )

    def test_problems(self, names: Iterable[str]) -> list[Problem]:
        policy, red_tests, problems = self._policy, [], []
        changed = {change.path for change in policy.protected_changes(policy.base_tree)}
        for name in names:
            run, base = self._results[name]
            red, wrong = judge.red_problems(name, policy.gates[name], run, base, changed)
            wrong = wrong or lost_test_problems(self._runs, name, policy.baselines[0], base, run, None)
            red_tests += red
            problems += wrong
        if not red_tests and not problems:
            hint = "make a new or changed test fail on an assertion about the missing behaviour"
            return [Problem(Code.NOT_RED, "no new or changed test fails", hint)]
        return problems
