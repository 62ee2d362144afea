"""Which lots are judged next, and together: `--jobs` of them at once, each as if those before it had passed."""

import time
from collections import deque
from collections.abc import Sequence
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from git_lot.judging.request import Request
from git_lot.landing.applying import Applied, Applier
from git_lot.landing.evaluations import Evaluation, Evaluations
from git_lot.landing.offers import Offer, Options
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.runners.reads.files import REUSE_SECONDS
from git_lot.scheduling.pool import wait_for_any


class Step(Struct):
    """Lots that are gated together; or one that needs no gate, since it has `problems` or has landed."""

    offers: list[Offer]
    problems: Sequence[Problem] = ()
    batch: Sequence[Applied] = ()
    evaluation: Evaluation | None = None
    stand_in: CommitId | None = None  # for the next step to build on; None if that has to wait

    def is_over(self) -> bool:
        return self.evaluation is None or self.evaluation.started.is_over()

    def has_failed(self) -> bool:
        if self.evaluation is None or not self.is_over():
            return False
        judgement = self.evaluation.result()
        # A lot that edits a protected file is gated alone, also where only the run has shown that it does.
        return bool(judgement.problems or (len(self.batch) > 1 and judgement.tests_changed))


class Lookahead:
    def __init__(self, evaluations: Evaluations, applier: Applier, options: Options) -> None:
        self._evaluations, self._applier, self._options = evaluations, applier, options
        self.waiting: deque[Offer] = deque()
        self.failed: set[CommitId] = set()
        self.suspects = 0  # how many lots at the head of the queue have failed together
        self._steps: list[Step] = []

    def put_back(self, offers: Sequence[Offer], *, suspects: int) -> None:
        """Put the offers at the head of the queue. One suspect is then judged alone, and more are split."""
        self._drop_from(0)
        self.waiting.extendleft(reversed(offers))
        self.failed.difference_update(offer.commit.oid for offer in offers)
        self.suspects = suspects

    def clear_suspects(self, count: int) -> None:
        self.suspects = max(0, self.suspects - count)

    def next_step(self, tip: CommitId | None, *, one_by_one: bool) -> Step | None:
        """Wait for the first step and return it, or None at the queue's end. A failure drops all later steps."""
        jobs = 1 if one_by_one else self._options.jobs
        while self._steps or self.waiting:
            # Before looking for failures, so that one which ends in between is not given out unseen.
            is_first_over = bool(self._steps) and self._steps[0].is_over()
            running = [
                step.evaluation.started for step in self._steps if step.evaluation and not step.is_over()
            ]
            failure = next((index for index, step in enumerate(self._steps) if step.has_failed()), None)
            if failure is not None:
                self._drop_from(failure + 1)
            if is_first_over:
                step = self._steps.pop(0)
                # A failed batch is not confirmed but halved, which ends with one lot alone.
                if step.evaluation and len(step.offers) == 1:
                    step.evaluation = self._evaluations.confirmed(step.evaluation)
                return step
            if failure is None and self.waiting and self._has_room(jobs):
                self._steps.append(self._begin(tip, jobs))
            elif not self._steps[0].is_over():
                wait_for_any(running)
        return None

    def _drop_from(self, index: int) -> None:
        while len(self._steps) > index:
            step = self._steps.pop()
            self.waiting.extendleft(reversed(step.offers))
            if step.evaluation:
                step.evaluation.started.drop()

    def _gated(self) -> list[Step]:
        return [step for step in self._steps if step.evaluation]

    def _lots_begun(self) -> int:
        return sum(len(step.batch) for step in self._steps)

    def _has_room(self, jobs: int) -> bool:
        gated = self._gated()
        return not gated or (len(gated) < jobs and gated[-1].stand_in is not None)

    def _batch_size(self, jobs: int) -> int:
        """Return how many lots the next batch may have. With one job, a failed batch is halved."""
        if self.suspects:
            return max(1, (self.suspects + jobs - 1) // (jobs + 1))
        return ceil((self._lots_begun() + len(self.waiting)) / jobs) if self._options.batch else 1

    def _begin(self, tip: CommitId | None, jobs: int) -> Step:
        """Take the next lots from the queue, and start judging them on top of the steps before."""
        gated, size = self._gated(), self._batch_size(jobs)
        base, offer = gated[-1].stand_in if gated else tip, self.waiting.popleft()
        try:
            first = self._apply(offer, base, [])
        except LotError as error:
            return Step([offer], error.problems)
        if first is None:
            return Step([offer])
        batch = self._batch_from(first, base, size)
        step = Step([applied.offer for applied in batch], batch=batch)
        if jobs > 1 and self._may_be_followed(batch, size):
            step.stand_in = self._applier.stand_in(batch)
        has_others = bool(gated or step.stand_in) or not self._evaluations.pool.is_idle()
        has_company = has_others and jobs > 1 and self.suspects != 1
        request = Request(on="landing")
        what = f"'{offer.commit.subject}'"
        if len(batch) > 1:
            what = f"{len(batch)} lots together"
        elif offer.receipt and time.time() - offer.commit.committed_at < REUSE_SECONDS:
            request = replace(request, sealed=(offer.commit, offer.receipt))
        policy, checks = self._applier.policy_of(batch), [applied.check for applied in batch]
        step.evaluation = self._evaluations.start(what, policy, checks, request, has_company=has_company)
        return step

    def _may_be_followed(self, batch: Sequence[Applied], size: int) -> bool:
        """Return True if further lots may be started on top of the batch before it has passed."""
        if batch[0].brings_waiver:
            return False
        # The last part of the suspects is known to fail on top of the others.
        if self.suspects and self.suspects - self._lots_begun() - len(batch) <= size:
            return False
        return bool(self.waiting)

    def _batch_from(self, first: Applied, base: CommitId | None, size: int) -> list[Applied]:
        batch = [first]
        while self.waiting and len(batch) < size and first.can_join(first):
            try:
                applied = self._apply(self.waiting[0], base, batch)
            except LotError:
                break
            if applied is None or not applied.can_join(first):
                break
            self.waiting.popleft()
            batch.append(applied)
        return batch

    def _apply(self, offer: Offer, base: CommitId | None, batch: Sequence[Applied]) -> Applied | None:
        commit = offer.commit
        if offer.landed_as:
            return None
        if offer.problems:
            raise LotError(*offer.problems)
        refused = {step.offers[0].commit.oid for step in self._steps if step.problems}
        if commit.parent in self.failed or commit.parent in refused:
            hint = "put that right first"
            if not self._options.review:
                hint += f", or land this alone: git lot land --pick {commit.oid[:10]}"
            message = f"it builds on {commit.parents[0][:10]}, which did not land"
            raise LotError.of(Code.PARENT_FAILED, message, hint)
        return self._applier.apply(offer, base, batch)
