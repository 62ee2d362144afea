"""Putting lots on a tip, one on another, each judged against its landing parent. No ref moves here."""

from collections import deque
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.judging.contracts import trust_in
from git_lot.judging.evaluate import Request, evaluate
from git_lot.judging.policy import Candidate, Policy
from git_lot.judging.refusals import refusals
from git_lot.landing.offers import Offer, Options, Stacks
from git_lot.landing.sealing import Sealed, receipt_for, write_sealed
from git_lot.ledger.receipts import ASK_FOR_RECEIPT, Receipts
from git_lot.plans.checks import LandingCheck
from git_lot.repo.merge import apply_change
from git_lot.repo.signing import has_broken_signature, is_commit_signed_by, signs_commits_as
from git_lot.rules.commits import Commit, mentioned, without_ours
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.landings import Landed, Landing
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import Receipt
from git_lot.rules.results import Judgement


class _Applied(Struct):
    """An offer on top of those before it."""

    offer: Offer
    policy: Policy
    check: LandingCheck

    def can_join(self, first: "_Applied") -> bool:
        """Whether it can be gated in the batch that `first` begins."""
        policy = self.policy
        if (
            policy.revisions
            or policy.problems_if_failing
            or policy.tests_changed()
            or refusals(policy, [self.check])
        ):
            return False
        # With no contract, a lot may bring a suite that the batch's base would not run.
        return policy.has_contract or policy.gates == first.policy.gates


class Queue:
    def __init__(self, engine: Engine, target: str, tip: CommitId | None, options: Options) -> None:
        self._engine, self._repo, self._ledger, self._options = engine, engine.repo, engine.ledger, options
        self._target = target
        self.start = self.tip = tip
        self.landings: dict[CommitId, Landing] = {}  # by source commit
        self.sealed: list[Sealed] = []
        self.problems: list[Problem] = []
        self._failed: set[CommitId] = set()
        self._receipts = Receipts(self._repo)

    def report(self, result: Landed) -> None:
        result.landings, result.base = list(self.landings.values()), self.start
        # Lots of one batch share their runs.
        result.gates = list({id(run): run for landing in result.landings for run in landing.gates}.values())
        result.problems, result.commit, result.tree, result.lot = [], None, None, None
        result.add(*self.problems)
        arrived = [landing.commit for landing in result.landings if landing.commit]
        if last := self.tip if self.sealed else next(reversed(arrived), None):
            commit = self._repo.objects.commit(last)
            result.commit = self._known_tip() if self.sealed else last
            result.tree, result.lot = commit.tree, commit.trailers.get("Lot-Id")

    def mark_unsent(self, result: Landed) -> None:
        """What was ready did not arrive; nor did a lot whose change only those would have brought."""
        unsent = {None, *(sealed.commit for sealed in self.sealed)}
        for landing in self.landings.values():
            if landing.commit in unsent:
                landing.state, landing.commit = "failed", None
        result.commit = None

    def judge(self, stacks: Stacks) -> None:
        waiting: deque[Offer] = deque()
        for source, stack in stacks.items():
            if not stack:
                commit = source.commit
                self.landings[commit.oid] = Landing(commit.oid, commit.subject, "already-landed", commit.oid)
            for offer in stack:
                if offer.commit.oid not in self.landings:
                    self.landings[offer.commit.oid] = Landing(
                        offer.commit.oid, offer.commit.subject, "failed"
                    )
                    waiting.append(offer)
        suspects = 0  # how many at the head of the queue are known to fail together
        while waiting:
            size = max(1, suspects // 2) if suspects or not self._options.batch else len(waiting)
            if batch := self._take(waiting, size):
                suspects = self._settle(batch, waiting, suspects)

    def _settle(self, batch: list[_Applied], waiting: deque[Offer], suspects: int) -> int:
        """Gives the suspects that are left."""
        judgement = self._evaluate(batch)
        # A lot that edits a protected file is gated alone, also where only the run has shown that it does.
        if not judgement.problems and not (len(batch) > 1 and judgement.tests_changed):
            for applied in batch:
                self._seal(applied, judgement)
            return max(0, suspects - len(batch))
        if len(batch) > 1:
            waiting.extendleft(applied.offer for applied in reversed(batch))
            return len(batch)
        self.landings[batch[0].offer.commit.oid].gates = judgement.gates
        self._fail(batch[0].offer, judgement.problems)
        return 0

    def _fail(self, offer: Offer, problems: Iterable[Problem]) -> None:
        oid = offer.commit.oid
        self._failed.add(oid)
        self.problems += [replace(p, commit=oid, hint=p.hint.replace("<commit>", oid[:10])) for p in problems]

    def _take(self, waiting: deque[Offer], size: int) -> list[_Applied]:
        """Up to `size` lots that can be gated together. Only the first can be settled without gates."""
        offer = waiting.popleft()
        try:
            first = self._apply(offer, [])
        except LotError as error:
            self._fail(offer, error.problems)
            return []
        if first is None:
            landing = self.landings[offer.commit.oid]
            landing.state, landing.commit = "already-landed", offer.landed_as or self._known_tip()
            return []
        batch = [first]
        if size == 1 or not first.can_join(first):
            return batch
        while waiting and len(batch) < size:
            try:
                applied = self._apply(waiting[0], batch)
            except LotError:
                break
            if applied is None or not applied.can_join(first):
                break
            waiting.popleft()
            batch.append(applied)
        return batch

    def _known_tip(self) -> CommitId | None:
        """A dry run's new commits are not the ones that a landing would make."""
        is_made_up = self._options.dry_run and self.sealed and self.tip not in self.landings
        return None if is_made_up else self.tip

    def _apply(self, offer: Offer, before: list[_Applied]) -> _Applied | None:
        """None if the target has the change already."""
        repo, ledger, commit, options = self._repo, self._ledger, offer.commit, self._options
        if offer.landed_as:
            return None
        onto = before[-1].policy.tree if before else repo.objects.tree_of(self.tip)
        tree = self._tree_with(offer, onto)
        if tree == onto:
            return None
        plans = mentioned(commit.message, "Lot-Plan")[-1:]
        candidate = Candidate(
            tree=tree, base=self.tip, base_tree=onto, commits=[commit], plans=plans, revisions=offer.revisions
        )
        policy = Policy(
            repo,
            ledger,
            candidate,
            lambda item: options.accept_revisions or ledger.decision(item),
            receipts=self._receipts,
        )
        if "Lot-Revised" in commit.trailers and not offer.revisions:
            message = "the receipt that holds its revision is not here"
            policy.problems_if_failing.append(Problem(Code.NO_EVIDENCE, message, ASK_FOR_RECEIPT))
        # A backport goes where the lots that it needed may never be.
        excused = (
            policy.contract.lots if options.pick else [name for item in before for name in item.policy.plans]
        )
        return _Applied(offer, policy, LandingCheck(repo, ledger, policy, offer.named_receipts, excused))

    def _tree_with(self, offer: Offer, onto: TreeId) -> TreeId:
        commit = offer.commit
        if offer.problems:
            raise LotError(*offer.problems)
        if commit.parent in self._failed:
            hint = "put that right first"
            if not self._options.review:
                hint += f", or land this alone: git lot land --pick {commit.oid[:10]}"
            message = f"it builds on {commit.parents[0][:10]}, which did not land"
            raise LotError.of(Code.PARENT_FAILED, message, hint)
        tree = apply_change(self._repo, self._repo.objects.tree_of(commit.parent), commit.tree, onto)
        if isinstance(tree, list):
            raise LotError(*(self._conflict(commit, path) for path in tree or ["."]))
        return tree

    def _conflict(self, commit: Commit, path: str) -> Problem:
        hint = "rebase the branch on the target and resolve it, then: git lot land --adopt"
        if self._options.pick:
            hint = f"on a branch from the target, resolve 'git cherry-pick {commit.oid[:10]}' and land it with --adopt"
        return Problem(Code.CONFLICT, f"'{path}' conflicts with the target", hint, path=path)

    def _evaluate(self, batch: list[_Applied]) -> Judgement:
        offer, policy, request = batch[0].offer, batch[0].policy, Request(on="landing")
        what = f"'{offer.commit.subject}'"
        if len(batch) > 1:
            plans = [name for applied in batch for name in applied.policy.plans]
            commits = [applied.offer.commit for applied in batch]
            together = replace(
                policy.candidate, tree=batch[-1].policy.tree, commits=commits, plans=plans, revisions=()
            )
            policy = Policy(self._repo, self._ledger, together, receipts=self._receipts)
            what = f"{len(batch)} lots together"
        elif offer.receipt:
            request = replace(request, sealed=(offer.commit, offer.receipt))
        judgement = Judgement(target=self._target)
        with self._engine.progress.activity(f"judging {what}"):
            evaluate(self._engine, policy, [applied.check for applied in batch], request, judgement)
        return judgement

    def _can_stay(self, offer: Offer, fresh: Receipt) -> bool:
        """Whether the commit can land as it is: its receipt says what was found here, and lacks no signature."""
        commit, own = offer.commit, offer.receipt
        if commit.parent != self.tip or own is None or has_broken_signature(commit):
            return False
        if (own.claims(), own.evidence.judged_tree) != (fresh.claims(), fresh.evidence.judged_tree):
            return False
        verifiers = trust_in(self._repo, fresh.evidence.base_tree).verifiers
        return not signs_commits_as(self._repo, verifiers) or is_commit_signed_by(verifiers, commit)

    def _seal(self, applied: _Applied, judgement: Judgement) -> None:
        offer, commit, options = applied.offer, applied.offer.commit, self._options
        receipt = receipt_for(applied.policy, judgement, offer.name, offer.key, applied.check.approval())
        if self._can_stay(offer, receipt):
            sealed = Sealed(commit.oid, offer.receipt_blob)
        else:
            message = without_ours(commit.message) or commit.subject
            sealed = write_sealed(self._repo, receipt, self.tip, message, commit, sign=not options.dry_run)
        self.sealed.append(sealed)
        self._receipts.add(*sealed)
        self.tip = sealed.commit
        landing = self.landings[commit.oid]
        landing.rebuilt, landing.gates = sealed.commit != commit.oid, judgement.gates
        landing.commit = self._known_tip()
        landing.state = "would-push" if options.review else "would-land"
