"""Waivers: a test that fails on the base too may fail with the work, once someone has accepted that."""

from collections import Counter
from collections.abc import Collection
from copy import copy

from msgspec.structs import replace

from git_lot.judging.runs import GateRuns
from git_lot.judging.splitting import stored_whole
from git_lot.rules.problems import Problem
from git_lot.rules.reports import BAD, Case, Outcome, Run, Selection
from git_lot.rules.revisions import Revision, Waiver
from git_lot.runners.runner import runner_named


def why_not_waivable(runs: GateRuns, name: str) -> str:
    """Empty if the gate's tests can be waived."""
    names = runs.policy.suites[name].runners
    if runs.policy.gates[name].strict:
        return f"'{name}' is strict"
    if not names:
        return f"'{name}' reports no single tests"
    if not all(runner_named(runner).can_ignore_failures for runner in names):
        return f"nothing would show that the command of '{name}' runs to its end after a failed test"
    return ""


def is_of_red_stage(runs: GateRuns, case: Case) -> bool:
    """Whether a started lot was given this test, or this version of it, to make it pass."""
    policy = runs.policy
    if not policy.candidate.pinned:
        return False
    from git_lot.rules.test_edits import replaced_tests

    base, pinned = (policy.repo.objects.tree(tree) for tree in (policy.base_tree, policy.candidate.pinned[0]))
    if not case.file or base.entry(case.file) == pinned.entry(case.file):
        return not case.file and base.oid != pinned.oid
    changed = replaced_tests(base.read(case.file) or b"", pinned.read(case.file) or b"")
    return changed is not None and Selection(case.file, changed).has(case)


def failures_on_base(runs: GateRuns, name: str, cases: Collection[Case]) -> Counter[str]:
    """How often each of these tests may fail: as often as on the base, or once if it is flaky there."""
    job = runs.job(name, runs.policy.base_tree, "base")
    # A whole run, since a test may fail alone and pass among the others.
    base = (stored_whole(runs, job) or runs.once(job)).run
    if not (base.is_complete and base.report):
        return Counter()
    failed = Counter(case.id for case in base.failures)
    passed = {case.id for case in base.report.cases if case.outcome is Outcome.PASSED}
    if doubted := [case for case in cases if case.id in passed and case.id not in failed]:
        from git_lot.judging.flaky import flaky_on_base

        failed.update(flaky_on_base(runs, name, base, doubted))
    return Counter({case.id: failed[case.id] for case in cases if failed[case.id]})


class Waivers:
    """Those that one evaluation may use."""

    def __init__(self, runs: GateRuns, *, with_own: bool) -> None:
        """Those that came with the work, and `with_own` those that stand in this clone too."""
        self._runs, self._ledger = runs, runs.engine.ledger
        self._by_test: dict[str, dict[str, Revision]] = {}
        self._used: dict[tuple[str, str], Revision] = {}
        own = self._ledger.waivers.standing() if with_own else []
        self._refusals = [(waiver, runs.policy.refusal_of(waiver.revision)) for waiver in own]
        accepted = [waiver for waiver, refusal in self._refusals if refusal is None]
        for waiver in (*accepted, *map(Waiver.whole, runs.policy.waivers)):
            for name, tests in waiver.tests.items():
                if name in runs.policy.gates and not why_not_waivable(runs, name):
                    self._by_test.setdefault(name, {}).update(dict.fromkeys(tests, waiver.revision))
        runs.ignoring_failures = self._by_test.keys()

    def beside(self, runs: GateRuns) -> "Waivers":
        """For runs that the verdict does not rest on."""
        other = copy(self)
        other._runs, other._used = runs, {}
        return other

    def tests(self, name: str) -> Collection[str]:
        return self._by_test.get(name, {}).keys()

    def refusals_for(self, problems: Collection[Problem]) -> list[Problem]:
        """Of this clone's waivers that are not accepted, and that would have covered one of the problems."""
        return [
            refusal
            for waiver, refusal in self._refusals
            if refusal and any(item.test in waiver.tests.get(item.gate or "", ()) for item in problems)
        ]

    def used(self) -> list[Revision]:
        found: list[Revision] = []
        for _, revision in sorted(self._used.items()):
            if revision not in found:
                found.append(revision)
        return found

    def applied(self, name: str, run: Run) -> Run:
        """The run, with the failures that a waiver covers as `waived`."""
        waived = [case for case in run.failures if case.id in self.tests(name)]
        waived = [case for case in waived if not is_of_red_stage(self._runs, case)]
        if not (waived and run.report):
            return run
        allowed = failures_on_base(self._runs, name, waived)
        self.end_needless(name, {case.id for case in waived} - allowed.keys())
        cases = list(run.report.cases)
        for index, case in enumerate(cases):
            if case.outcome in BAD and allowed[case.id]:
                allowed[case.id] -= 1
                cases[index] = replace(case, outcome=Outcome.WAIVED)
                self._used[name, case.id] = self._by_test[name][case.id]
        return replace(run, report=replace(run.report, cases=tuple(cases)))

    def end_needless(self, name: str, not_flaky: Collection[str] = ()) -> None:
        """End the waivers of the tests that the base's stored run does not fail, unless they are flaky."""
        runs = self._runs
        base = stored_whole(runs, runs.job(name, runs.policy.base_tree, "base")) if self.tests(name) else None
        if base is None:
            return
        flaky = self._ledger.attempts.flaky_ids(name, is_new=False).difference(not_flaky)
        for test in set(self.tests(name)) - {case.id for case in base.run.failures} - flaky:
            self._ledger.waivers.end(name, test)
