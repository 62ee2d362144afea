"""`done`: one commit of exactly the verified tree."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from git_lot.judging.upkeep import collect_if_due
from git_lot.judging.workspace import Workspace
from git_lot.landing.folding import co_authors, require_own_commits
from git_lot.landing.sealing import Sealed, lot_key, receipt_for, write_sealed
from git_lot.ledger.intents import close_commit, finish_intents, writing
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import Intent
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.verdicts import judge_workspace, open_workspace
from git_lot.repo import branch_updates
from git_lot.repo.kept import keep
from git_lot.repo.refs import add_notes
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity
from git_lot.repo.snapshot import take_snapshot
from git_lot.repo.worktrees import commit_hooks, staged_tree
from git_lot.rules.commits import with_trailers, without_ours
from git_lot.rules.limits import MESSAGE_BYTES
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.receipts import Receipt
from git_lot.rules.results import Judgement, collecting


def done(
    repo: Repository,
    ledger: Ledger,
    progress: Progress,
    message: str | None,
    *,
    compose: Callable[[], str] | None = None,
    squash: bool = False,
    amend: bool = False,
    to: str | None = None,
) -> Judgement:
    """`compose` asks the user for a message when there is no other."""
    result = Judgement()
    with collecting(result):
        finish_intents(repo, ledger)
        workspace = open_workspace(repo, ledger, progress, to, amend=amend)
        identity(repo)
        workspace.describe(result)
        if _is_done_already(workspace, message):
            result.commit = workspace.head
            return result
        require_own_commits(workspace, is_target_given=bool(to or workspace.lot))
        _require_one_change(workspace, squash)
        message = _message(workspace, message, compose)
        judge_workspace(workspace, progress, result, to_commit=True)
        if not result.problems:
            _commit(workspace, progress, result, message)
            collect_if_due(repo, ledger)
    return result


def _is_done_already(workspace: Workspace, message: str | None) -> bool:
    if workspace.head is None or workspace.lot:
        return False
    head = workspace.repo.objects.commit(workspace.head)
    if head.tree != workspace.tree:
        return False
    if workspace.amended:
        return workspace.amended == head and (
            message is None or message.strip() == without_ours(head.message)
        )
    return head.oid == workspace.base.commit and workspace.repo.is_sealed(head)


def _require_one_change(workspace: Workspace, squash: bool) -> None:
    lot = workspace.lot
    if workspace.tree == workspace.base_tree:
        hint = "make a change first" + (", or give the lot up: git lot abandon" if lot else "")
        raise LotError.of(Code.NOTHING_TO_COMMIT, f"nothing has changed since {workspace.base.reason}", hint)
    prior = [commit for commit in workspace.commits if commit != workspace.amended]
    if prior and not squash and (lot is None or lot.allow_commits):
        message = (
            f"{len(prior)} commit(s) since the base are not sealed, the last being '{prior[-1].subject}'"
        )
        hint = "fold them into one (git lot done --squash)"
        raise LotError.of(
            Code.PRIOR_COMMIT, message, hint if lot else f"{hint}, or keep them apart: git lot land --adopt"
        )


def _message(workspace: Workspace, message: str | None, compose: Callable[[], str] | None) -> str:
    if message is None:
        earlier = [without_ours(commit.message) for commit in workspace.commits]
        titles = [workspace.policy.contract.lots[name].title or name for name in workspace.policy.plans]
        message = "\n\n".join(earlier or titles) or (compose() if compose else "")
    if not message.strip():
        raise LotError.of(Code.USAGE, "the commit needs a message", 'give one: git lot done -m "<message>"')
    if "\0" in message or len(message) > MESSAGE_BYTES:
        reason = f"the message holds a NUL byte or is longer than {MESSAGE_BYTES:,} characters"
        raise LotError.of(Code.USAGE, reason, "give it as plain text, saved as UTF-8")
    return message


def _drift(what: str) -> LotError:
    return LotError.of(
        Code.DRIFT, f"{what} changed while the work was being judged", "run it again: git lot done"
    )


def _commit(workspace: Workspace, progress: Progress, result: Judgement, message: str) -> None:
    repo, policy, check = workspace.repo, workspace.policy, WorkspaceCheck(workspace)
    has_run_gates = not all(gate.cached for gate in result.gates)
    if has_run_gates and take_snapshot(repo, progress).tree != policy.tree:
        raise _drift("the workspace")
    key = lot_key(policy.base, policy.tree, workspace.name)
    receipt = receipt_for(policy, result, workspace.name, key, check.approval())
    sealed = _write_commit(workspace, receipt, message)
    with writing(repo, workspace.ledger) as lock:
        head = repo.head()
        if head and head != workspace.head and repo.objects.commit(head).trailers.get("Lot-Key") == key:
            result.commit = head  # The same command, run beside this one, was quicker.
            return
        if head != workspace.head or repo.branch() != workspace.branch:
            raise _drift("the branch")
        if problems := check.permission_problems():
            raise LotError(*problems)
        _move_branch(workspace, sealed, lock)
    result.commit, result.created = sealed.commit, True
    _describe_commit(workspace, result)


def _write_commit(workspace: Workspace, receipt: Receipt, message: str) -> Sealed:
    for person in co_authors(workspace, message):
        message = with_trailers(message, {"Co-authored-by": person})
    # The first commit's author stays, as in git's own squash. Its encoding goes only with its message.
    first = next(iter(workspace.commits), None)
    if first and not message.startswith(without_ours(first.message)):
        first = replace(first, raw=b"")
    return write_sealed(workspace.repo, receipt, workspace.policy.base, message, first)


def _describe_commit(workspace: Workspace, result: Judgement) -> None:
    result.added = [change.path for change in workspace.policy.changes if change.old is None]
    result.deleted = [change.path for change in workspace.policy.changes if change.new is None]
    if hooks := ", ".join(commit_hooks(workspace.repo)):
        result.notes.append(f"these hooks were not run: {hooks}; to have a check enforced, make it a gate")


def _move_branch(workspace: Workspace, sealed: Sealed, lock: int) -> None:
    repo, ledger, head, tree = workspace.repo, workspace.ledger, workspace.head, workspace.tree
    git, ref = repo.git.holding(lock), workspace.branch or "HEAD"
    with branch_updates.index_draft(repo, git) as draft:
        staged = staged_tree(draft)
        was_staged = {
            change.path for change in repo.objects.diff(repo.objects.tree_of(head), staged) if change.new
        }
        if was_staged and any(change.path in was_staged for change in repo.objects.diff(staged, tree)):
            keep(repo, git, "staged", staged, head)
        elif workspace.commits:
            keep(repo, git, "tip", None, head)
        add_notes(repo, git, {sealed.commit: sealed.receipt})
        in_force = workspace.policy.revisions
        intent = Intent(
            kind="commit",
            worktree=repo.worktree_id,
            ref=ref,
            old=head,
            new=sealed.commit,
            at=time.time(),
            staged=staged,
            lot=workspace.lot.id if workspace.lot else None,
            revisions=tuple(
                number for number, revision in workspace.revisions.items() if revision in in_force
            ),
        )
        number = ledger.add_intent(intent)
        branch_updates.stage_tree(repo, draft, tree, staged)
        reason = f"lot done: {repo.objects.commit(sealed.commit).subject}"
        if not branch_updates.swap_ref(repo, git, ref, sealed.commit, head, reason):
            raise _drift("the branch")
        branch_updates.publish_index(repo)
    close_commit(repo, ledger, number, intent)
