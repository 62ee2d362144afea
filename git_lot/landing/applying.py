"""Putting one offered commit on a tip, and writing the commit that it becomes there."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from git_lot.judging.contracts import trust_in
from git_lot.judging.policy import Candidate, Policy
from git_lot.judging.refusals import refusals
from git_lot.landing.acceptance import Acceptor
from git_lot.landing.offers import Offer, Options
from git_lot.landing.sealing import Sealed, receipt_for, write_sealed
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.receipts import ASK_FOR_RECEIPT, Receipts
from git_lot.plans.checks import LandingCheck
from git_lot.repo.merge import apply_change
from git_lot.repo.repository import Repository
from git_lot.repo.signing import has_broken_signature, is_commit_signed_by, signs_commits_as
from git_lot.rules.commits import Commit, mentioned, picked_from, with_source, without_ours
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import Acceptance, Receipt
from git_lot.rules.results import Judgement


def apply_commit(repo: Repository, commit: Commit, onto: TreeId) -> TreeId | list[str]:
    """Return the tree with the commit's change applied, or the paths in conflict."""
    return apply_change(repo, repo.objects.tree_of(commit.parent), commit.tree, onto)


class Applied(Struct):
    """An offer on top of those before it."""

    offer: Offer
    policy: Policy
    check: LandingCheck
    brings_waiver: bool  # one that the lots behind may need, and can use only once this lot has passed

    def can_join(self, first: "Applied") -> bool:
        """Return True if this lot can be gated in the batch that `first` begins."""
        policy = self.policy
        if self.brings_waiver or policy.revisions or policy.problems_if_failing or policy.tests_changed():
            return False
        # With no contract, a lot may bring a suite that the batch's base would not run.
        return policy.has_contract or policy.gates == first.policy.gates

    def receipt(self, judgement: Judgement, accepted: Collection[Acceptance] = ()) -> Receipt:
        offer, approval, reviews = self.offer, self.check.approval(), self.check.reviews()
        return receipt_for(self.policy, judgement, offer.name, offer.key, approval, reviews, accepted)


class Applier:
    def __init__(self, repo: Repository, ledger: Ledger, options: Options, acceptor: Acceptor) -> None:
        self._repo, self._ledger, self._options, self._acceptor = repo, ledger, options, acceptor
        self._receipts = Receipts(repo)

    def apply(self, offer: Offer, base: CommitId | None, batch: Sequence[Applied]) -> Applied | None:
        """Put the offer on the base and the batch so far. Return None if they have its change already.

        Raise the problems that can be seen without running a gate.
        """
        repo, ledger, commit = self._repo, self._ledger, offer.commit
        onto = batch[-1].policy.tree if batch else repo.objects.tree_of(base)
        tree = apply_commit(repo, commit, onto)
        if isinstance(tree, list):
            raise LotError(*(self._conflict(commit, path) for path in tree or ["."]))
        if tree == onto:
            return None
        plans = mentioned(commit.message, "Lot-Plan")[-1:]
        waivers = self._acceptor.waivers
        revisions = [*offer.revisions, *(waiver for waiver in waivers if waiver not in offer.revisions)]
        candidate = Candidate(
            tree=tree, base=base, base_tree=onto, commits=[commit], plans=plans, revisions=revisions
        )
        if "Lot-Revised" in commit.trailers and not offer.revisions:
            message = "the receipt that holds its revision is not here"
            missing = Problem(Code.NO_EVIDENCE, message, ASK_FOR_RECEIPT)
            candidate = replace(candidate, problems_if_failing=[missing])
        is_confirmed = partial(self._acceptor.is_confirmed, [offer])
        policy = Policy(repo, ledger, candidate, is_confirmed, receipts=self._receipts)
        in_batch = [name for item in batch for name in item.policy.plans]
        # A backport goes where the lots that it needed may never be.
        excused = policy.contract.lots if self._options.pick else in_batch
        check = LandingCheck(repo, ledger, policy, offer.named_receipts, excused)
        if problems := refusals(policy, [check]):
            raise LotError(*problems, *policy.problems_if_failing)
        return Applied(offer, policy, check, any(waiver not in waivers for waiver in policy.waivers))

    def _conflict(self, commit: Commit, path: str) -> Problem:
        hint = "rebase the branch on the target and resolve it, then: git lot land --adopt"
        if self._options.pick:
            hint = f"on a branch from the target, resolve 'git cherry-pick {commit.oid[:10]}' and land it with --adopt"
        return Problem(Code.CONFLICT, f"'{path}' conflicts with the target", hint, path=path)

    def policy_of(self, batch: Sequence[Applied]) -> Policy:
        """Return the policy that judges the batch's lots as one change."""
        if len(batch) == 1:
            return batch[0].policy
        together = replace(
            batch[0].policy.candidate,
            tree=batch[-1].policy.tree,
            commits=[applied.offer.commit for applied in batch],
            plans=[name for applied in batch for name in applied.policy.plans],
            revisions=batch[0].policy.waivers,
        )
        is_confirmed = partial(self._acceptor.is_confirmed, [applied.offer for applied in batch])
        return Policy(self._repo, self._ledger, together, is_confirmed, receipts=self._receipts)

    def stand_in(self, batch: Sequence[Applied]) -> CommitId | None:
        """Write the tip as it will be if the batch passes, for judging the lots behind. It never lands.

        Those lots read its history's messages and revisions, so it has both, but no signature or gate's result.
        """
        tip = batch[0].policy.base
        for applied in batch:
            tip = self._write(applied.offer.commit, applied.receipt(Judgement()), tip, sign=False).commit
        return tip

    def seal(self, offer: Offer, receipt: Receipt, tip: CommitId | None) -> Sealed:
        """Return the commit that lands on the tip: the offered one if it can stay, or else a new one."""
        if not self._can_stay(offer, receipt, tip):
            return self._write(offer.commit, receipt, tip, sign=not self._options.dry_run)
        self._receipts.add(offer.commit.oid, offer.receipt_blob)
        return Sealed(offer.commit.oid, offer.receipt_blob)

    def _write(self, source: Commit, receipt: Receipt, parent: CommitId | None, *, sign: bool) -> Sealed:
        message = without_ours(source.message) or source.subject
        if self._options.pick and source.oid not in picked_from(message):
            message = with_source(message, source.oid)
        sealed = write_sealed(self._repo, receipt, parent, message, source, sign=sign)
        self._receipts.add(*sealed)
        return sealed

    def _can_stay(self, offer: Offer, fresh: Receipt, tip: CommitId | None) -> bool:
        """Return True if the commit can land as it is: its receipt agrees with ours, and it lacks no signature."""
        commit, own = offer.commit, offer.receipt
        if commit.parent != tip or own is None or has_broken_signature(commit):
            return False
        verifiers = trust_in(self._repo, fresh.evidence.base_tree).verifiers
        is_verified = is_commit_signed_by(verifiers, commit)
        can_verify = signs_commits_as(self._repo, verifiers)
        if self._options.review or (is_verified and not can_verify):
            # To record who accepted would cost the verifier's signature; and a review accepts nothing yet.
            fresh = Receipt.about(fresh.tree, replace(fresh.evidence, acceptances=own.evidence.acceptances))
        if (own.claims(), own.evidence.judged_tree) != (fresh.claims(), fresh.evidence.judged_tree):
            return False
        return is_verified or not can_verify
