"""Judging several trees at once, on one engine. Only the thread that starts them may use these classes."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Event
from typing import NamedTuple

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.judging.evaluate import evaluate
from git_lot.judging.policy import Policy
from git_lot.judging.refusals import Check
from git_lot.judging.request import Request
from git_lot.rules.results import Judgement
from git_lot.scheduling.pool import Pool, PoolWork


class Evaluation(NamedTuple):
    """One call of `evaluate`, which may still be running."""

    policy: Policy
    started: PoolWork[Judgement]
    has_company: bool  # whether others may run beside it
    repeat_alone: Callable[[], "Evaluation"]

    def result(self) -> Judgement:
        return self.started.result()

    def passes(self) -> bool:
        return not self.result().problems


class Evaluations:
    def __init__(self, engine: Engine, target: str, jobs: int) -> None:
        self.engine, self.target = engine, target
        self.pool = Pool(jobs, engine.cancellation)
        self.disturbed: set[str] = set()  # the gates that have failed in company and passed alone

    def start(
        self,
        what: str,
        policy: Policy,
        checks: Sequence[Check],
        request: Request,
        *,
        has_company: bool = False,
    ) -> Evaluation:
        """Start judging a tree, shown to the user as `what`.

        Without company it first waits for all others, and the caller must start none until it has ended.
        """

        def work(is_dropped: Event) -> Judgement:
            conditions = replace(request.conditions, has_company=has_company, is_dropped=is_dropped)
            judgement = Judgement(target=self.target)
            with self.engine.progress.activity(f"judging {what}"):
                evaluate(self.engine, policy, checks, replace(request, conditions=conditions), judgement)
            return judgement

        if not has_company:
            self.pool.wait_until_idle()
        repeat_alone = partial(self.start, what, policy, checks, request)
        return Evaluation(policy, self.pool.start(work), has_company, repeat_alone)

    def confirmed(self, first: Evaluation) -> Evaluation:
        """Return the evaluation, or one made alone in its place if it failed in company."""
        if not first.has_company:
            return first
        final = self.pool.confirm_alone(first, Evaluation.passes, first.repeat_alone)
        if final.passes():
            failed = [gate for gate in first.result().gates if gate.outcome == "fail" and gate.on != "base"]
            self.disturbed.update(gate.name for gate in failed)
        return final
