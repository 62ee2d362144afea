"""Holding commits to their receipts, their parents' contracts and their signatures."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal

from msgspec.structs import replace

from git_lot.judging.contracts import trust_in
from git_lot.judging.policy import Policy, committed_candidate
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.receipts import Receipts, mismatch, unsealed
from git_lot.plans.checks import CommitCheck
from git_lot.repo.remote import cut_off
from git_lot.repo.repository import Repository
from git_lot.repo.signing import has_broken_signature, is_commit_signed_by
from git_lot.rules.audits import Audit, Audited
from git_lot.rules.commits import Commit
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import Receipt
from git_lot.rules.results import Judgement

Rerun = Callable[[Policy, CommitCheck, Judgement], None]
_How = Literal["receipt", "verifier", "rerun"]
_RERUN = "git lot audit --rerun"
_definition = cache(digest)


class Auditor:
    def __init__(
        self, repo: Repository, ledger: Ledger, receipts: Receipts, rerun: Rerun | None, signed: bool
    ) -> None:
        self._repo = repo
        self._ledger = ledger
        self._receipts = receipts
        self._rerun = rerun
        self._signed = signed
        # Tree -> an earlier one with the same contract, which spares reading each commit's tree.
        self._same_contract: dict[TreeId, TreeId] = {}
        self._judged: dict[CommitId, TreeId] = {}  # commit -> the tree that its receipt says was gated

    def check(self, commits: Sequence[Commit], starts: Sequence[CommitId], result: Audit) -> None:
        """`commits` are oldest first; `starts` are the commits at which the range begins."""
        repo, objects, outcomes = self._repo, self._repo.objects, []
        sealed, shallow = {commit.oid: commit for commit in commits if repo.is_sealed(commit)}, cut_off(repo)
        objects.load_diffs((objects.tree_of(commit.parent), commit.tree) for commit in sealed.values())
        self._receipts.load(sealed.values())
        for commit in commits:
            found = Judgement()
            how: _How = "receipt"
            try:
                if commit.oid in shallow and commit.parent not in starts:
                    message = "this shallow clone hides its parent"
                    raise LotError.of(Code.NOT_FOUND, message, "get the history: git fetch --unshallow")
                how = self._check_one(commit, self._receipt(commit, commit.oid in sealed), starts, found)
            except LotError as error:
                found.add(*error.problems)
            outcomes.append((commit, how, found))
        self._report(outcomes, result)

    def _report(self, outcomes: list[tuple[Commit, _How, Judgement]], result: Audit) -> None:
        continued = {(commit.parent, self._judged.get(commit.oid)) for commit, _, _ in outcomes}
        problems = []
        for commit, how, found in outcomes:
            judged = self._judged.get(commit.oid, commit.tree)
            if judged != commit.tree and (commit.oid, judged) not in continued and not self._rerun:
                message = (
                    f"{commit.oid[:10]} was gated only in a batch, whose later lots do not follow it here"
                )
                hint = f"take in the rest of the batch, or judge this tree itself: {_RERUN}"
                found.add(Problem(Code.NO_EVIDENCE, message, hint))
            problems += [replace(problem, commit=commit.oid) for problem in found.problems]
            result.gates += found.gates
            result.commits.append(Audited(commit.oid, commit.subject, found.verdict, how))
        result.add(*problems)

    def _receipt(self, commit: Commit, is_sealed: bool) -> Receipt | None:
        """None only where the gates will be run in its place."""
        receipt = self._receipts.of(commit) if is_sealed else None
        if receipt or self._rerun:
            return receipt
        if not is_sealed:
            hint = f"land it with 'git lot land'; what a forge merged or squashed can be judged by: {_RERUN}"
            raise LotError(unsealed(commit, hint))
        hint = f"have the clone that made it push its receipt with 'git lot land', or judge it: {_RERUN}"
        raise LotError.of(Code.NO_EVIDENCE, f"{commit.oid[:10]} '{commit.subject}' has no receipt", hint)

    def _check_one(
        self, commit: Commit, receipt: Receipt | None, starts: Sequence[CommitId], found: Judgement
    ) -> _How:
        repo, base = self._repo, self._base(commit, starts)
        commits = repo.commits_between(base, commit.oid) if len(commit.parents) > 1 else [commit]
        receipts = [receipt] if receipt else self._receipts.named_in(commits)
        policy = self._policy(base, commit.tree, commits, receipts)
        # A sealed lot whose needs are not in its history is a backport.
        check = CommitCheck(repo, self._ledger, policy, receipts, policy.contract.lots if receipt else ())
        is_verified = bool(receipt) and is_commit_signed_by(
            trust_in(repo, policy.contract_tree).verifiers, commit
        )
        if problems := [
            *self._signature_problems(commit, is_verified),
            *self._receipt_problems(commit, receipt, policy),
        ]:
            found.add(*problems)
        if self._rerun:
            self._rerun(policy, check, found)
            return "rerun"
        if problems := [*policy.revision_problems(), *check.refusals(), *policy.frozen_problems()]:
            found.add(*problems)
        return "verifier" if is_verified else "receipt"

    def _base(self, commit: Commit, starts: Sequence[CommitId]) -> CommitId | None:
        """The first parent on the target's own line. A merge the other way round would pick its own, older rules."""
        holding = (p for p in commit.parents if any(self._repo.is_ancestor(start, p) for start in starts))
        return next(holding, commit.parent) if len(commit.parents) > 1 else commit.parent

    def _policy(
        self, base: CommitId | None, tree: TreeId, commits: list[Commit], receipts: list[Receipt]
    ) -> Policy:
        base_tree = self._repo.objects.tree_of(base)
        contract_tree = self._same_contract.get(base_tree, base_tree)
        candidate = committed_candidate(base, base_tree, tree, commits, receipts)
        # Without approvers, accepting a revision was the lander's decision, and the trailer shows it.
        policy = Policy(self._repo, self._ledger, candidate, lambda _: True, contract_tree, self._receipts)
        if all(change.path != CONTRACT_PATH for change in policy.changes):
            self._same_contract[tree] = contract_tree
        return policy

    def _signature_problems(self, commit: Commit, is_verified: bool) -> Iterator[Problem]:
        if not is_verified and has_broken_signature(commit):
            yield from mismatch(commit, "its signature is not one of its content").problems
        if not is_verified and self._signed:
            hint = "land it from a machine whose key is among the contract's verifiers"
            yield Problem(Code.UNSIGNED, f"{commit.oid[:10]} is not signed by a verifier", hint)

    def _receipt_problems(self, commit: Commit, receipt: Receipt | None, policy: Policy) -> Sequence[Problem]:
        if receipt is None or policy.revision_problems():
            return ()
        if policy.problems_if_failing:
            return policy.problems_if_failing
        self._judged[commit.oid] = receipt.evidence.judged_tree
        if receipt.evidence.contract != policy.contract_digest:
            return mismatch(commit, "it was judged by another contract than its parent's").problems
        if gate := _gate_without_pass(receipt, policy):
            return mismatch(commit, f"its receipt shows no pass of '{gate}' on its tree").problems
        return ()


def _gate_without_pass(receipt: Receipt, policy: Policy) -> str | None:
    runs = [run for run in receipt.evidence.gates if run.on != "base"]
    for run in runs:
        if run.outcome != "pass":
            return run.name
    for name, gate in policy.gates.items() if policy.has_contract else ():
        definition = _definition(gate)
        trees = [
            run.tree for run in runs if run.definition == definition and run.on in ("candidate", "landing")
        ]
        if not (trees and (gate.inputs or receipt.evidence.judged_tree in trees)):
            return name
    return None if runs else "any gate"
