"""The plan's rules for one tree: claim, approval, scope, `needs` and flow. `evaluate` asks for them."""

import shlex
import time
from collections.abc import Collection, Iterator, Sequence

from git_lot.judging.policy import Policy
from git_lot.judging.workspace import DEFAULT_FLOW, Workspace
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.receipts import Receipts
from git_lot.plans import approvals
from git_lot.plans.claims import claim_problems, lot_at_work_on, start_command
from git_lot.plans.landed import lots_in
from git_lot.plans.workspace_refusals import workspace_refusals
from git_lot.repo.repository import Repository
from git_lot.rules.commits import mentioned
from git_lot.rules.paths import scope_problems
from git_lot.rules.problems import Code, Problem
from git_lot.rules.receipts import Receipt, Review
from git_lot.rules.revisions import Approval


def _reviews_in(receipts: Sequence[Receipt]) -> tuple[Review, ...]:
    return tuple(dict.fromkeys(item for receipt in receipts for item in receipt.evidence.reviews))


def _unproven_flows(policy: Policy, receipts: Sequence[Receipt]) -> Iterator[Problem]:
    """Yield a problem for each lot with a flow that no receipt names. Anyone can type a `Lot-Plan` trailer."""
    proven = {receipt.evidence.plan for receipt in receipts}
    for name in policy.plans:
        if policy.contract.lots[name].flow and name not in proven:
            hint = f"take it through its stages: git lot start {name}"
            yield Problem(Code.FLOW_UNFINISHED, f"nothing shows that '{name}' went through its flow", hint)


class CommitCheck:
    """Checks committed work, by what its receipts show to anyone."""

    def __init__(
        self,
        repo: Repository,
        ledger: Ledger,
        policy: Policy,
        receipts: Sequence[Receipt],
        excused_needs: Collection[str] = (),
    ) -> None:
        # `excused_needs` are lots that need not be in the base's history.
        self._repo, self._ledger, self._policy = repo, ledger, policy
        self._receipts, self._excused_needs = receipts, excused_needs

    def refusals(self) -> list[Problem]:
        return [*self.permission_problems(), *self._scope(), *self._needs(), *self._flows()]

    def permission_problems(self) -> list[Problem]:
        problems = []
        for name in self._policy.plans:
            if self._policy.contract.lots[name].approval and (fault := self._approval(name)[1]):
                hint = f"have it approved: git lot approve {name} --for 8h"
                problems.append(Problem(Code.APPROVAL_STALE, f"'{name}' {fault}", hint))
        return problems

    def approval(self) -> Approval | None:
        """Return the approval to put in the receipt."""
        name = next(iter(self._policy.plans), None)
        return self._approval(name)[0] if name and self._policy.contract.lots[name].approval else None

    def reviews(self) -> tuple[Review, ...]:
        """Return the reviews to put in the receipt."""
        return _reviews_in(self._receipts)

    def _approval(self, name: str) -> tuple[Approval | None, str]:
        """Return the approval that counts, and what is wrong with it."""
        approval = self._carried_approval(name)
        return approval, approvals.fault_in_receipt(self._repo, self._policy, name, approval)

    def _carried_approval(self, name: str) -> Approval | None:
        return {receipt.evidence.plan: receipt.evidence.approval for receipt in self._receipts}.get(name)

    def _scope(self) -> Iterator[Problem]:
        policy = self._policy
        if not policy.plans:
            return
        deliberate = (revision for revision in policy.revisions if revision.kind == "revise")
        revised = {(item.path, item.new) for revision in deliberate for item in revision.paths}
        others = self._paths_of_other_lots()
        paths = [path for path, _, new in policy.changes if (path, new) not in revised and path not in others]
        scopes = [policy.contract.lots[name].scope for name in policy.plans]
        yield from scope_problems(f"'{', '.join(policy.plans)}'", scopes, paths)

    def _paths_of_other_lots(self) -> set[str]:
        """Return the paths of lots with no name in the same change, which a named lot's scope does not bind."""
        objects, paths = self._repo.objects, set()
        for commit in self._policy.candidate.commits:
            # A squash holds several lots, and does not say which of them changed which path.
            lots = max(1, len(mentioned(commit.message, "Lot-Key")))
            if len(commit.parents) < 2 and len(mentioned(commit.message, "Lot-Plan")) < lots:
                paths |= {change.path for change in objects.diff(objects.tree_of(commit.parent), commit.tree)}
        return paths

    def _needs(self) -> Iterator[Problem]:
        policy = self._policy
        needs = [need for name in policy.plans for need in policy.contract.lots[name].needs]
        needs = [need for need in needs if need not in policy.plans and need not in self._excused_needs]
        landed = lots_in(self._repo, self._ledger, policy.base) if needs else {}
        for need in needs:
            if need not in landed:
                message = f"it needs '{need}', which has not landed"
                yield Problem(Code.NOT_ACTIONABLE, message, f"land '{need}' first")

    def _flows(self) -> Iterator[Problem]:
        return _unproven_flows(self._policy, self._receipts)


class LandingCheck(CommitCheck):
    """Checks one commit that this clone is about to land."""

    def refusals(self) -> list[Problem]:
        """Refuse a started lot's work as a plain commit too, since only `done` holds it to its rules."""
        commit = self._policy.candidate.commits[0]
        has_receipt = self._repo.is_sealed(commit) and any(
            item.tree == commit.tree for item in self._receipts
        )
        lot = None if has_receipt else lot_at_work_on(self._repo, self._ledger, commit.oid)
        if lot is None:
            return super().refusals()
        message = f"{commit.oid[:10]} is work of the started lot '{lot.name}'"
        hint = f"finish the lot in its worktree (git lot done), or give it up: git lot abandon {shlex.quote(lot.name)}"
        return [Problem(Code.PRIOR_COMMIT, message, hint)]

    def _approval(self, name: str) -> tuple[Approval | None, str]:
        """Return the receipt's approval, or else a current one of this clone."""
        repo, ledger, policy = self._repo, self._ledger, self._policy
        carried, own = self._carried_approval(name), ledger.approval(name)
        fault = approvals.fault_for_landing(repo, ledger, policy, name, carried)
        is_current = own and own.expires > time.time() and own.contract == policy.contract_digest
        if fault and is_current and not approvals.fault_for_landing(repo, ledger, policy, name, own):
            return own, ""
        return carried, fault

    def _paths_of_other_lots(self) -> set[str]:
        return set()


class WorkspaceCheck(CommitCheck):
    """Checks uncommitted work, by this clone's ledger."""

    def __init__(
        self, workspace: Workspace, policy: Policy | None = None, *, to_commit: bool = False
    ) -> None:
        # The flow has to be finished only if the work is to be committed.
        self._workspace, self._to_commit = workspace, to_commit
        policy = policy or workspace.policy
        # A started lot's needs were met when it started.
        excused_needs = policy.contract.lots if workspace.lot else ()
        super().__init__(workspace.repo, workspace.ledger, policy, (), excused_needs)

    def refusals(self) -> list[Problem]:
        return [*super().refusals(), *self._prior_commits(), *workspace_refusals(self._workspace)]

    def permission_problems(self) -> list[Problem]:
        lot = self._workspace.lot
        problems = list(claim_problems(self._repo, self._ledger, lot))
        if lot and lot.planned and not self._policy.plans:
            message = f"the revised contract has no lot '{lot.name}'"
            problems.append(Problem(Code.NOT_ACTIONABLE, message, "give the lot up: git lot abandon"))
        return problems + super().permission_problems()

    def reviews(self) -> tuple[Review, ...]:
        """Return the started lot's reviews, or those of a finished lot that is sealed again."""
        if self._workspace.lot:
            return self._workspace.lot.reviews
        return _reviews_in(self._earlier_receipts()) if self._policy.plans else ()

    def _earlier_receipts(self) -> Sequence[Receipt]:
        return Receipts(self._repo).named_in(self._workspace.commits[:1])

    def _approval(self, name: str) -> tuple[Approval | None, str]:
        approval, policy = self._ledger.approval(name), self._policy
        return approval, approvals.fault_for_work(self._repo, approval, policy.contract_digest, policy.base)

    def _paths_of_other_lots(self) -> set[str]:
        return set()

    def _scope(self) -> Iterator[Problem]:
        yield from super()._scope()
        workspace = self._workspace
        # A red stage's scope is where it may put stubs, and is judged with its tests.
        if workspace.dispatch and workspace.stage and workspace.stage.expect != "red":
            paths = [change.path for change in self._repo.objects.diff(workspace.stage_start, workspace.tree)]
            owner = f"the stage '{workspace.dispatch.stage}'"
            yield from scope_problems(owner, [workspace.stage.scope], paths)

    def _flows(self) -> Iterator[Problem]:
        workspace, lot = self._workspace, self._workspace.lot
        if not self._to_commit:
            return
        if lot is None:
            yield from self._flows_of_commits()
        elif workspace.flow is DEFAULT_FLOW:
            return
        elif lot.stage != "done":
            message = f"the flow of '{lot.name}' is at '{lot.stage or next(iter(workspace.flow))}'"
            yield Problem(Code.FLOW_UNFINISHED, message, "go on with it: git lot next")
        elif lot.entered_tree != workspace.tree:
            message = f"the work has changed since the flow of '{lot.name}' finished"
            hint = "undo that, or repeat the last stage: git lot next --retry"
            yield Problem(Code.FLOW_UNFINISHED, message, hint)

    def _flows_of_commits(self) -> Iterator[Problem]:
        """Let a finished lot be sealed again after a rebase, but refuse further work, which no stage has seen."""
        workspace, policy = self._workspace, self._policy
        if not any(policy.contract.lots[name].flow for name in policy.plans):
            return
        if problems := list(_unproven_flows(policy, self._earlier_receipts())):
            yield from problems
        elif len(workspace.commits) > 1 or workspace.commits[0].tree != workspace.tree:
            message = f"this adds work to '{workspace.name}' after its flow has finished"
            hint = f"make it a lot of its own, or go through the flow again: git lot abandon {workspace.name}"
            yield Problem(Code.FLOW_UNFINISHED, message, hint)

    def _prior_commits(self) -> Iterator[Problem]:
        lot, base, head = self._workspace.lot, self._policy.base, self._workspace.head
        if lot is None or head == base:
            return
        restart = f"if you took in the target: {start_command(lot)}"
        if base and not (head and self._repo.is_ancestor(base, head)):
            hint = f"go back to its branch, or give the lot up (git lot abandon); {restart}"
            yield Problem(Code.PRIOR_COMMIT, f"HEAD has left the base of '{lot.name}' ({base[:10]})", hint)
        elif not lot.allow_commits:
            undo = f"git reset --soft {base[:12]}" if base else "git update-ref -d HEAD"
            hint = f"undo them and keep the work ({undo}); {restart}"
            yield Problem(Code.PRIOR_COMMIT, f"commits were made since '{lot.name}' was started", hint)
