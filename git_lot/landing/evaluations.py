"""Judging several trees at once, on one engine. Only the thread that starts them may use these classes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from copy import copy

from git_lot.gates.engine import Engine
from git_lot.gates.process import Cancellation
from git_lot.judging.evaluate import Request, evaluate
from git_lot.judging.policy import Policy
from git_lot.judging.refusals import Check
from git_lot.rules.results import Judgement


class Evaluation:
    """One call of `evaluate` in the background, which can be cancelled without the others."""

    def __init__(
        self, pool: "Evaluations", what: str, policy: Policy, checks: Sequence[Check], request: Request
    ) -> None:
        self.policy, self.is_crowded = policy, request.is_crowded
        # A copy shares all that the engine knows, and is of the same class.
        engine = copy(pool.engine)
        self.cancellation = engine.cancellation = Cancellation()

        def work() -> Judgement:
            judgement = Judgement(target=pool.target)
            with engine.progress.activity(f"judging {what}"):
                evaluate(engine, policy, checks, request, judgement)
            return judgement

        self.future = pool.threads.submit(work)

    def result(self) -> Judgement:
        return self.future.result()

    def cancel(self) -> None:
        if not (self.future.done() or self.future.cancel() or self.cancellation.is_set):
            self.cancellation.set()


class Evaluations:
    """At most `jobs` run at once, and the others wait in order."""

    def __init__(self, engine: Engine, target: str, jobs: int) -> None:
        self.engine, self.target, self.jobs = engine, target, jobs
        self.threads = ThreadPoolExecutor(jobs)
        self._open: list[Evaluation] = []

    def start(self, what: str, policy: Policy, checks: Sequence[Check], request: Request) -> Evaluation:
        """One that is not crowded first waits for all others. Start no further one until it has ended."""
        if not request.is_crowded:
            wait([evaluation.future for evaluation in self._open])
        self._close_ended()
        self._open.append(Evaluation(self, what, policy, checks, request))
        return self._open[-1]

    def is_idle(self) -> bool:
        self._close_ended()
        return not self._open

    def _close_ended(self) -> None:
        for evaluation in [item for item in self._open if item.future.done()]:
            self._open.remove(evaluation)
            evaluation.cancellation.close()

    def close(self) -> None:
        """End all that still run."""
        for evaluation in reversed(self._open):
            evaluation.cancel()
        self.threads.shutdown()
        self._close_ended()
