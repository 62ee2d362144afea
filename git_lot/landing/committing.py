"""Committing judged work, and moving the branch and the index to it."""

import time

from git_lot.judging.workspace import Workspace
from git_lot.landing.credits import author_of
from git_lot.landing.sealing import Sealed, lot_key, receipt_for, write_sealed
from git_lot.ledger.intents import close_commit, writing
from git_lot.ledger.records import Intent
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.final_verdict import AcceptedRevision
from git_lot.plans.verdicts import store_revision
from git_lot.repo import branch_updates
from git_lot.repo.kept import keep
from git_lot.repo.refs import add_notes
from git_lot.repo.staged import staged_snapshot
from git_lot.repo.worktrees import commit_hooks, staged_tree
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Judgement


def drift(what: str) -> LotError:
    message = f"{what} changed while the work was being judged"
    return LotError.of(Code.DRIFT, message, "run it again: git lot done")


def commit_work(
    workspace: Workspace,
    message: str,
    author: str | None,
    accepted: AcceptedRevision | None,
    result: Judgement,
) -> None:
    repo, policy, check = workspace.repo, workspace.policy, WorkspaceCheck(workspace)
    key = lot_key(policy.base, policy.tree, workspace.name)
    receipt = receipt_for(policy, result, workspace.name, key, check.approval(), reviews=check.reviews())
    sealed = write_sealed(repo, receipt, policy.base, message, author_of(workspace, message, author))
    with writing(repo, workspace.ledger) as lock:
        head = repo.head()
        if head and head != workspace.head and repo.objects.commit(head).trailers.get("Lot-Key") == key:
            result.commit = head  # The same command, run beside this one, was quicker.
            return
        if head != workspace.head or repo.branch() != workspace.branch:
            raise drift("the branch")
        if problems := check.permission_problems():
            raise LotError(*problems)
        _move_branch(workspace, sealed, accepted, result, lock)
    result.commit, result.created = sealed.commit, True
    result.added = [change.path for change in policy.changes if change.old is None]
    result.deleted = [change.path for change in policy.changes if change.new is None]
    if hooks := ", ".join(commit_hooks(repo)):
        result.notes.append(f"these hooks were not run: {hooks}; to have a check enforced, make it a gate")


def _move_branch(
    workspace: Workspace, sealed: Sealed, accepted: AcceptedRevision | None, result: Judgement, lock: int
) -> None:
    repo, ledger, head, tree = workspace.repo, workspace.ledger, workspace.head, workspace.tree
    git, ref = repo.git.holding(lock), workspace.branch or "HEAD"
    with branch_updates.index_draft(repo, git) as draft:
        if workspace.is_staged and staged_snapshot(repo).tree != tree:
            raise drift("the index")
        # A commit of the index leaves the index as it is.
        staged = TreeId("") if workspace.is_staged else staged_tree(draft)
        if staged and _would_lose_staged(workspace, staged):
            keep(repo, git, "staged", staged, head)
        elif workspace.commits:
            keep(repo, git, "tip", None, head)
        add_notes(repo, git, {sealed.commit: sealed.receipt})
        in_force = workspace.policy.revisions
        revisions = [number for number, revision in workspace.revisions.items() if revision in in_force]
        if accepted:
            with ledger.transaction():
                stored = store_revision(workspace, accepted.revision, result, confirmed=accepted.is_confirmed)
            revisions.append(stored)
        intent = Intent(
            kind="commit",
            worktree=repo.worktree_id,
            ref=ref,
            old=head,
            new=sealed.commit,
            at=time.time(),
            staged=staged,
            lot=workspace.lot.id if workspace.lot else None,
            revisions=tuple(revisions),
        )
        number = ledger.add_intent(intent)
        if staged:
            branch_updates.stage_tree(repo, draft, tree, staged)
        reason = f"lot done: {repo.objects.commit(sealed.commit).subject}"
        if not branch_updates.swap_ref(repo, git, ref, sealed.commit, head, reason):
            raise drift("the branch")
        if staged:
            branch_updates.publish_index(repo)
    close_commit(repo, ledger, number, intent)


def _would_lose_staged(workspace: Workspace, staged: TreeId) -> bool:
    """Return True if the index has content that is neither in HEAD nor in the work."""
    objects = workspace.repo.objects
    paths = {change.path for change in objects.diff(objects.tree_of(workspace.head), staged) if change.new}
    return bool(paths) and any(change.path in paths for change in objects.diff(staged, workspace.tree))
