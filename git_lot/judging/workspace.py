"""The work in this worktree: its base, its snapshot and its policy."""

import os
import shlex
from collections.abc import Callable
from functools import cached_property, partial

from git_lot.judging.contracts import contract_entry, trust_in
from git_lot.judging.first_contract import is_first_contract, needs_no_acceptance, revises_contract, with_text
from git_lot.judging.policy import Candidate, Policy
from git_lot.judging.revisions import is_signed
from git_lot.judging.target import Base, choose_base, choose_target, short_name
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import Dispatch, LotRecord, PendingRevision
from git_lot.repo.repository import Repository
from git_lot.repo.snapshot import Snapshot
from git_lot.rules.commits import Commit, mentioned
from git_lot.rules.contract import Stage
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.results import Judgement, Result
from git_lot.rules.revisions import Revision
from git_lot.rules.secrets import SECRET_BYTES, kind_of_secret

DEFAULT_FLOW = {"work": Stage("green", "done")}


class Workspace:
    def __init__(
        self,
        repo: Repository,
        ledger: Ledger,
        lot: LotRecord | None,
        snapshot: Callable[[], Snapshot],
        to: str | None = None,
        *,
        amend: bool = False,
        staged: bool = False,
    ) -> None:
        """Choose the target and the base. `lot` is the one that was started here, if any.

        `snapshot` waits for the one that is being taken. With `staged`, the work is the index alone.
        """
        self.repo, self.ledger, self.lot, self.root = repo, ledger, lot, repo.workspace
        self.is_staged = staged
        self._snapshot = snapshot
        try:
            self.branch, self.head = repo.branch(), repo.head()
            self.target = choose_target(repo, to or (lot.target if lot else None))
            self.amended: Commit | None = None
            self.base = self._base(amend)
            self.base_tree = repo.objects.tree_of(self.base.commit)
        except LotError:
            snapshot()  # A rebase in progress, say, explains more.
            raise

    def _base(self, amend: bool) -> Base:
        if self.lot and not amend:
            return Base(self.lot.base, "the start of the lot")
        base = choose_base(self.repo, self.target, self.head)
        if not amend:
            return base
        if self.lot or not base.sealed:
            message = f"there is no sealed commit of this lot beyond {self.target.name} to amend"
            raise LotError.of(Code.NOTHING_TO_COMMIT, message, "make a new commit: leave out --amend")
        self.amended = base.sealed[-1]
        return Base(self.amended.parent, "the parent of the commit to amend", base.sealed[:-1])

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshot()

    @property
    def tree(self) -> TreeId:
        return self.snapshot.tree

    @cached_property
    def commits(self) -> list[Commit]:
        """The commits since the base, which `done` would replace."""
        return self.repo.commits_between(self.base.commit, self.head)

    @cached_property
    def secret_problems(self) -> list[Problem]:
        """A problem for each untracked file that looks like a secret."""
        problems, base = [], self.repo.objects.tree(self.base_tree)
        for path in sorted(self.snapshot.untracked):
            kind = kind_of_secret(path, _start_of(f"{self.root}/{path}"))
            if kind and base.entry(path) != self.repo.objects.tree(self.tree).entry(path):
                message = f"'{path}' is not tracked, and looks like {kind}"
                add = f"git add -- {shlex.quote(path)}"
                hint = f"put it in .gitignore; or if it is meant to be committed: {add}"
                problems.append(Problem(Code.SECRET_FILE, message, hint, path=path))
        return problems

    def _mentioned(self, trailer: str) -> list[str]:
        return [value for commit in self.commits for value in mentioned(commit.message, trailer)]

    @cached_property
    def plans(self) -> list[str]:
        """The named lots that the work is. One that was amended or rebased is still that lot."""
        if self.lot:
            return [self.lot.name] if self.lot.planned else []
        return self._mentioned("Lot-Plan")

    @property
    def name(self) -> str:
        return self.lot.name if self.lot else next(iter(self.plans), short_name(self.branch))

    @property
    def stage_start(self) -> TreeId:
        """The workspace as it was when the flow's current stage was entered."""
        return (self.lot and self.lot.entered_tree) or self.base_tree

    @cached_property
    def revisions(self) -> dict[int, Revision]:
        """The revisions that the work has, by their ledger ids, oldest first."""
        found = self.ledger.committed_revisions(self._mentioned("Lot-Key"))
        candidate = self.repo.objects.tree(self.tree)
        for pending in self._pending_revisions():
            # Work that was carried to another branch takes its revisions along.
            paths = pending.revision.paths
            is_carried = paths and all(candidate.entry(item.path) == item.new for item in paths)
            if pending.is_from_branch or is_carried or self.lot:
                found[pending.id] = pending.revision
        if found and (approvers := trust_in(self.repo, self.base_tree).approvers):
            return {number: revision for number, revision in found.items() if is_signed(revision, approvers)}
        return found

    def _pending_revisions(self) -> list[PendingRevision]:
        """Return the uncommitted revisions. That of `init` follows the contract's edits, until `revise` has one."""
        read = partial(self.ledger.pending_revisions, self.repo.worktree_id, self.branch)
        pending = read()
        first_contracts = [item for item in pending if is_first_contract(item.revision)]
        for item in first_contracts:
            later = (other for other in pending if other.id > item.id and other.is_from_branch)
            if item.is_from_branch and any(revises_contract(other.revision) for other in later):
                self.ledger.drop_revision(item.id)
            else:
                self._follow_edit(item)
        return read() if first_contracts else pending

    def _follow_edit(self, pending: PendingRevision) -> None:
        """Replace the revision that `init` recorded by one for the contract as it is now."""
        repo, entry = self.repo, contract_entry(self.repo, self.tree)
        if entry is None or entry == pending.revision.paths[0].new:
            return
        if self.dispatch or contract_entry(repo, self.base_tree):
            return
        # A contract that another branch has committed is not the one that `init` wrote.
        if not pending.is_from_branch and contract_entry(repo, repo.objects.tree_of(self.head)):
            return
        revision = with_text(pending.revision, entry)
        if needs_no_acceptance(repo, self.base_tree, entry):
            self.ledger.decide(revision, True)
        # In this order, an interruption leaves only a revision that the next command drops.
        self.ledger.add_revision(repo.worktree_id, self.branch, self.tree, revision)
        self.ledger.drop_revision(pending.id)

    def policy_with(self, *added: Revision) -> Policy:
        """Return the policy that the work would have with these further revisions."""
        pinned = None
        if self.lot and self.lot.pinned:
            later = [
                revision for number, revision in self.revisions.items() if number > self.lot.pinned_after
            ]
            pinned = self.lot.pinned, [*later, *added]
        candidate = Candidate(
            tree=self.tree,
            base=self.base.commit,
            base_tree=self.base_tree,
            commits=self.commits,
            plans=self.plans,
            revisions=[*self.revisions.values(), *added],
            pinned=pinned,
        )
        return Policy(self.repo, self.ledger, candidate)

    @cached_property
    def policy(self) -> Policy:
        return self.policy_with()

    @cached_property
    def binding(self) -> str:
        """The policy's binding, or a stand-in while the contract is invalid, since revising needs one."""
        try:
            return self.policy.binding
        except LotError as error:
            if error.code is not Code.CONTRACT_INVALID:
                raise
            return digest([self.base_tree, list(self.revisions.values())])

    @cached_property
    def dispatch(self) -> Dispatch | None:
        return self.ledger.open_dispatch(self.lot.id) if self.lot else None

    @property
    def flow(self) -> dict[str, Stage]:
        contract = self.policy.contract
        planned = contract.lots.get(self.name) if self.lot and self.lot.planned else None
        return contract.flows[planned.flow] if planned and planned.flow else DEFAULT_FLOW

    @property
    def stage(self) -> Stage | None:
        return self.flow.get(self.dispatch.stage) if self.dispatch else None

    def describe(self, into: Result) -> None:
        """Fill in what is known, in the order in which it can fail."""
        into.lot, into.base = self.name, self.base.commit
        if isinstance(into, Judgement):
            into.target, into.base_reason = self.target.name, self.base.reason
        into.tree = self.tree
        into.binding = self.policy.binding


def _start_of(file: str) -> bytes:
    """Return the file's first bytes. None are read of a link, or of a file that has gone meanwhile."""
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return b""
    with open(descriptor, "rb", buffering=0) as source:
        return source.read(SECRET_BYTES)
