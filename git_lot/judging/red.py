"""Whether work is a sound red stage: only tests changed, one of them fails on an assertion, and the rest hold."""

import shlex
from collections.abc import Iterator

from git_lot.judging.policy import Policy
from git_lot.judging.runs import GateRuns
from git_lot.repo.repository import Repository
from git_lot.rules import comparison, judge
from git_lot.rules.ids import TreeId
from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, Problem


class RedStage:
    def __init__(
        self, repo: Repository, policy: Policy, runs: GateRuns, since: TreeId, stubs: tuple[str, ...]
    ) -> None:
        self._repo, self._policy, self._runs, self._since, self._stubs = repo, policy, runs, since, stubs
        self._has_red_test = False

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

    def gate_problems(self, name: str) -> list[Problem]:
        policy, baseline = self._policy, self._policy.baselines[0]
        run, base = (
            self._runs.run(name, policy.tree, "candidate").run,
            self._runs.baseline(name, baseline.tree),
        )
        changed = {change.path for change in policy.protected_changes(policy.base_tree)}
        red_tests, problems = judge.red_problems(name, policy.gates[name], run, base, changed)
        if red_tests:
            self._has_red_test = True
        if run.report and not problems:
            problems += comparison.problems(name, run.report, base, None, baseline.accepted_losses(name))
        return problems

    def final_problems(self) -> Iterator[Problem]:
        if not self._has_red_test:
            hint = "make a new or changed test fail on an assertion about the missing behaviour"
            yield Problem(Code.NOT_RED, "no new or changed test fails", hint)
