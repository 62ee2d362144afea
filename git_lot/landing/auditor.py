"""Holding commits to their receipts, their parents' contracts and their signatures."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from git_lot.judging.contracts import trust_in
from git_lot.judging.policy import Policy, committed_candidate
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.receipts import Receipts, mismatch, unsealed
from git_lot.ledger.rewritten import Found, find_by_change, parts_of
from git_lot.plans.checks import CommitCheck
from git_lot.repo.remote import cut_off
from git_lot.repo.repository import Repository
from git_lot.repo.signing import has_broken_signature, is_commit_signed_by
from git_lot.rules.audits import Audit, FoundBy, How
from git_lot.rules.commits import Commit
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.receipts import MergedPull, Receipt
from git_lot.rules.results import Judgement, collecting

Rerun = Callable[[Policy, CommitCheck, Judgement], None]
_RERUN = "git lot audit --rerun"


class Checked(Struct):
    """A commit, and what its audit has shown."""

    commit: Commit
    base: CommitId | None
    judgement: Judgement = field(default_factory=Judgement)
    how: How = "receipt"
    found_by: FoundBy | None = None
    judged_tree: TreeId | None = None  # the tree that its receipt says was gated
    receipts: list[Receipt] = []
    inner: list[Receipt] = []  # those of the sealed lots in its branch
    parts: list[Commit] = []  # the other commits of the change that it ends
    whole: "Checked | None" = None  # the commit that answers for it, if it is such a part
    pull_request: MergedPull | None = None


class Auditor:
    def __init__(
        self, repo: Repository, ledger: Ledger, receipts: Receipts, rerun: Rerun | None, signed: bool
    ) -> None:
        self._repo = repo
        self._ledger = ledger
        self._receipts = receipts
        self._rerun = rerun
        self._signed = signed
        # Tree -> a later one with the same contract, which spares reading each commit's tree.
        self._same_contract: dict[TreeId, TreeId] = {}

    def check(self, commits: Sequence[Commit], starts: Sequence[CommitId], result: Audit) -> list[Checked]:
        """Audit the commits, which are given oldest first. `starts` are the commits at which the range begins."""
        repo, objects = self._repo, self._repo.objects
        sealed = {commit.oid: commit for commit in commits if repo.is_sealed(commit)}
        objects.load_diffs((objects.tree_of(commit.parent), commit.tree) for commit in sealed.values())
        self._receipts.load(sealed.values())
        lacking = [c for c in commits if not (c.oid in sealed and self._receipts.has_note(c))]
        by_change = find_by_change(repo, self._receipts, lacking)
        checked = {commit.oid: Checked(commit, commit.parent) for commit in commits}
        shallow = cut_off(repo)
        # Newest first, since a branch's last commit answers for those before it.
        for commit in reversed(commits):
            item = checked[commit.oid]
            with collecting(item.judgement):
                if commit.oid in shallow and commit.parent not in starts:
                    message = "this shallow clone hides its parent"
                    raise LotError.of(Code.NOT_FOUND, message, "get the history: git fetch --unshallow")
                self._check_commit(item, commit.oid in sealed, by_change.get(commit.oid), starts, checked)
                if pull := self._receipts.pull_request_of(objects.tree_of(item.base), commit.tree):
                    for merged in (commit, *item.parts):
                        checked[merged.oid].pull_request = pull
        self._report(list(checked.values()), result)
        return list(checked.values())

    def _report(self, checked: list[Checked], result: Audit) -> None:
        continued = {(item.commit.parent, item.judged_tree) for item in checked}
        problems = []
        for item in checked:
            commit, judgement, name = item.commit, item.judgement, item.commit.oid[:10]
            is_batched = item.judged_tree not in (None, commit.tree)
            if is_batched and (commit.oid, item.judged_tree) not in continued and not self._rerun:
                message = f"{name} was gated only in a batch, whose later lots do not follow it here"
                hint = f"take in the rest of the batch, or judge this tree itself: {_RERUN}"
                judgement.add(Problem(Code.NO_EVIDENCE, message, hint))
            problems += [replace(problem, commit=commit.oid) for problem in judgement.problems]
            result.gates += judgement.gates
        result.add(*problems)

    def _check_commit(
        self,
        item: Checked,
        is_sealed: bool,
        found: Found | None,
        starts: Sequence[CommitId],
        checked: dict[CommitId, Checked],
    ) -> None:
        commit, whole = item.commit, item.whole
        item.whole = None
        if is_sealed and (receipt := self._receipts.of(commit)):
            item.receipts = [receipt]
            self._judge(item, [commit], receipt, [receipt], is_own=True)
        elif whole and not self._signed:
            item.whole = whole
        elif found and all(part.oid in checked for part in parts_of(self._repo, found)):
            self._check_found(item, found, checked)
        elif self._rerun:
            item.base = self._base(commit, starts)
            commits = self._repo.commits_between(item.base, commit.oid) if commit.parents[1:] else [commit]
            item.receipts = self._receipts.named_in(commits)
            self._judge(item, commits, None, item.receipts)
        else:
            raise LotError(_without_receipt(commit, is_sealed, found))

    def _check_found(self, item: Checked, found: Found, checked: dict[CommitId, Checked]) -> None:
        """Check a commit by the receipts that were found for its change. One that holds is enough."""
        commit, parts = item.commit, parts_of(self._repo, found)
        item.base, item.receipts, item.inner = found.base, found.receipts, found.inner
        item.parts, item.found_by = parts, "trees" if found.is_exact else "change"
        for part in parts:
            checked[part.oid].whole = item
        if not (found.is_exact or self._rerun):
            message = f"the change of {commit.oid[:10]} was judged on another base; its own tree never was"
            raise LotError.of(Code.NO_EVIDENCE, message, f"judge it where it stands: {_RERUN}")
        for receipt in sorted(found.receipts, key=lambda one: one.evidence.judged_tree != one.tree):
            item.judgement = Judgement()
            with collecting(item.judgement):
                # A rerun takes only the revisions and plans from a note.
                self._judge(item, [*parts, commit], None if self._rerun else receipt, [*found.inner, receipt])
            if not item.judgement.problems:
                return

    def _judge(
        self,
        item: Checked,
        commits: list[Commit],
        receipt: Receipt | None,
        carried: list[Receipt],
        *,
        is_own: bool = False,
    ) -> None:
        """Hold the commit to `receipt`, with what `carried` bring. A signature covers only its own receipt."""
        repo, commit, judgement = self._repo, item.commit, item.judgement
        policy = self._policy(item, commits, carried)
        # A lot with a receipt whose needs are not in its history is a backport.
        check = CommitCheck(repo, self._ledger, policy, carried, policy.contract.lots if receipt else ())
        is_verified = is_own and is_commit_signed_by(trust_in(repo, policy.contract_tree).verifiers, commit)
        judgement.add(*self._signature_problems(commit, is_verified))
        if receipt and not policy.revision_problems():
            judgement.add(*(policy.problems_if_failing or _receipt_problems(commit, receipt, policy)))
            if not policy.problems_if_failing:
                item.judged_tree = receipt.evidence.judged_tree
        if self._rerun:
            item.how = "rerun"
            self._rerun(policy, check, judgement)
            return
        judgement.add(*policy.revision_problems(), *check.refusals(), *policy.frozen_problems())
        item.how = "verifier" if is_verified else "receipt"

    def _base(self, commit: Commit, starts: Sequence[CommitId]) -> CommitId | None:
        """Return the first parent on the target's own line, so that a reversed merge can't pick older rules."""
        holding = (p for p in commit.parents if any(self._repo.is_ancestor(start, p) for start in starts))
        return next(holding, commit.parent) if len(commit.parents) > 1 else commit.parent

    def _policy(self, item: Checked, commits: list[Commit], receipts: list[Receipt]) -> Policy:
        base_tree, tree = self._repo.objects.tree_of(item.base), item.commit.tree
        contract_tree = base_tree
        if all(change.path != CONTRACT_PATH for change in self._repo.objects.diff(base_tree, tree)):
            contract_tree = self._same_contract[base_tree] = self._same_contract.get(tree, base_tree)
        candidate = committed_candidate(item.base, base_tree, tree, commits, receipts)
        if item.found_by:
            # A branch's receipt has all its revisions, and a squash may have dropped the trailers.
            plans = [*candidate.plans, *(receipt.evidence.plan for receipt in receipts)]
            candidate = replace(candidate, plans=plans, revisions=receipts[-1].evidence.revisions)
        # Without approvers, accepting a revision was the lander's decision, and the trailer shows it.
        return Policy(self._repo, self._ledger, candidate, lambda _: True, contract_tree, self._receipts)

    def _signature_problems(self, commit: Commit, is_verified: bool) -> Iterator[Problem]:
        if not is_verified and has_broken_signature(commit):
            yield from mismatch(commit, "its signature is not one of its content").problems
        if not is_verified and self._signed:
            hint = "land it from a machine whose key is among the contract's verifiers"
            yield Problem(Code.UNSIGNED, f"{commit.oid[:10]} is not signed by a verifier", hint)


def _receipt_problems(commit: Commit, receipt: Receipt, policy: Policy) -> Sequence[Problem]:
    if receipt.evidence.contract != policy.contract_digest:
        return mismatch(commit, "it was judged by another contract than its parent's").problems
    if gate := _gate_without_pass(receipt, policy):
        return mismatch(commit, f"its receipt shows no pass of '{gate}' on its tree").problems
    return ()


def _without_receipt(commit: Commit, is_sealed: bool, found: Found | None) -> Problem:
    name = f"{commit.oid[:10]} '{commit.subject}'"
    if found:
        message = f"{name} was judged only together with commits before this range"
        hint = f"begin the range at {(found.base or '')[:10]}, or: {_RERUN}"
        return Problem(Code.NO_EVIDENCE, message, hint)
    if is_sealed:
        hint = f"have the clone that made it push its receipt with 'git lot land', or judge it: {_RERUN}"
        return Problem(Code.NO_EVIDENCE, f"{name} has no receipt", hint)
    return unsealed(commit, f"land it with 'git lot land', or judge it where it stands: {_RERUN}")


def _gate_without_pass(receipt: Receipt, policy: Policy) -> str | None:
    """Return the name of a gate that the receipt shows no pass of, or None if all have one."""
    runs = [run for run in receipt.evidence.gates if run.on != "base"]
    for run in runs:
        if run.outcome != "pass":
            return run.name
    for name, gate in policy.gates.items() if policy.has_contract else ():
        definition = digest(gate)
        trees = [
            run.tree for run in runs if run.definition == definition and run.on in ("candidate", "landing")
        ]
        if not (trees and (gate.inputs or receipt.evidence.judged_tree in trees)):
            return name
    return None if runs else "any gate"
