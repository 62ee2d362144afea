"""Telling what a lot breaks from what fails on the target without it."""

import shlex
from collections.abc import Sequence

from git_lot.judging.policy import Candidate, Policy
from git_lot.judging.request import Request
from git_lot.landing.evaluations import Evaluations
from git_lot.landing.offers import Offer
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError, Problem, Verdict
from git_lot.rules.results import GateResult


class RedTarget:
    """Learns how the target fails. It runs a gate there once, and only after a lot has failed that gate."""

    def __init__(self, evaluations: Evaluations, tip: CommitId | None) -> None:
        self._evaluations, self._tip = evaluations, tip
        self._repo, self._ledger = evaluations.engine.repo, evaluations.engine.ledger
        self._tried: set[str] = set()
        self._recent_paths: set[str] = set()
        self._tests: dict[str, set[str]] = {}  # of each gate that fails
        self.failures: list[Problem] = []
        self.gates: list[GateResult] = []  # the runs that failed

    def own_problems(self, policy: Policy, problems: Sequence[Problem]) -> list[Problem]:
        """Return those of a lot's problems that the target does not have without it."""
        if names := failed_gates(problems) - self._tried:
            self._run(policy, names)
        known = {_comparable(problem) for problem in self.failures}
        own = [problem for problem in problems if _comparable(problem) not in known]
        if all(map(self._repo.is_sealed, policy.candidate.commits)):
            # A sealed lot's new tests have passed before, and may need the very code that is broken.
            return [problem for problem in own if not self._is_of_new_test(problem)]
        return own

    def _is_of_new_test(self, problem: Problem) -> bool:
        if problem.code is not Code.TEST_FAILED or not problem.test or problem.gate not in self._tests:
            return False
        return problem.test not in self._tests[problem.gate]

    def _run(self, lot: Policy, names: set[str]) -> None:
        """Run these gates on the target's own tree, if the lot leaves them as they are, and keep the failures."""
        if self._tip is None:
            return
        tree = self._repo.objects.tree_of(self._tip)
        candidate = Candidate(tree=tree, base=self._tip, base_tree=tree)
        try:
            policy = Policy(self._repo, self._ledger, candidate, lambda waiver: not lot.refusal_of(waiver))
            same = [
                name for name, gate in policy.gates.items() if name in names and lot.gates.get(name) == gate
            ]
        except LotError:
            return  # The lot may be the one that mends the contract.
        if not same:
            return
        request = Request(on="landing", gates=same)
        judgement = self._evaluations.start(f"'{self._evaluations.target}'", policy, (), request).result()
        self._tried.update(same)
        self.failures += [item for item in judgement.problems if item.code.verdict is Verdict.FAIL]
        for gate in judgement.gates:
            if gate.outcome == "fail" and gate.on == "landing":
                self.gates.append(gate)
                if (run := self._ledger.runs.get(gate.run)) and run.report:
                    self._tests[gate.name] = {case.id for case in run.report.cases}

    def may_be_fixed_by(self, offers: Sequence[Offer]) -> bool:
        """Return True if a batch that fails just as the target does may hide a fix behind another failure.

        A fix has passed on the red tree, or touches a file that the target changed lately.
        """
        assert self._tip
        objects, tip = self._repo.objects, self._repo.objects.commit(self._tip)
        for older in {tip.parent, *(offer.commit.parent for offer in offers)}:
            if older and objects.info(older):
                self._recent_paths |= {item.path for item in objects.diff(objects.tree_of(older), tip.tree)}
        for offer in offers:
            changes = objects.diff(objects.tree_of(offer.commit.parent), offer.commit.tree)
            if offer.receipt and offer.commit.parent == tip.oid:
                return True
            if any(change.path in self._recent_paths for change in changes):
                return True
        return False

    def problem(self) -> Problem:
        first, others = self.failures[0], len(self.failures) - 1
        message = f"'{self._evaluations.target}' ({(self._tip or '')[:10]}) fails without any of these lots: "
        message += first.message + (f", and {others} more" if others else "")
        hint = f"see why (git lot show --log {shlex.quote(first.gate or '')}), and land a lot that fixes it"
        if first.test:
            hint += '; or to waive its failing tests: git lot waive -m "<why>"'
        return Problem(Code.TARGET_RED, message, hint, first.gate)


def failed_gates(problems: Sequence[Problem]) -> set[str]:
    return {problem.gate for problem in problems if problem.gate and problem.code.verdict is Verdict.FAIL}


def _comparable(problem: Problem) -> tuple[object, ...]:
    """Return a key that is equal for problems of the same failure. An exit status is only in the message."""
    status = problem.message if problem.code is Code.EXIT_STATUS else ""
    return problem.code, problem.gate, problem.test, problem.path, status
