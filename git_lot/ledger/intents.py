"""Moving a branch with its index and files. The intent is recorded first, so that any later command can finish it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import Intent
from git_lot.repo import branch_updates
from git_lot.repo.git import Git
from git_lot.repo.repository import Repository
from git_lot.repo.workspace_state import is_being_rewritten, operation_in_progress
from git_lot.repo.worktrees import open_worktree
from git_lot.rules.ids import CommitId

_MOVED = "the branch has moved meanwhile"


@contextmanager
def writing(repo: Repository, ledger: Ledger) -> Iterator[int]:
    """Take the lock for moving refs, and first finish whatever a killed command left. Yields the lock."""
    with repo.writing() as git:
        branch_updates.release_index(repo)
        for number, intent in ledger.intents().items():
            _resume(repo, ledger, git.held[-1], number, intent)
        yield git.held[-1]


def finish_intents(repo: Repository, ledger: Ledger) -> None:
    with writing(repo, ledger):
        pass


def _open_worktree_of(repo: Repository, intent: Intent) -> Repository | None:
    """Open the intent's worktree, or return None if it no longer has that branch checked out."""
    path = None if intent.worktree is None else repo.path_of(intent.worktree)
    if path is None:
        return None
    repo = open_worktree(repo, path)
    branch_updates.release_index(repo)
    return repo if (repo.branch() or "HEAD") == intent.ref else None


def _resume(repo: Repository, ledger: Ledger, lock: int, number: int, intent: Intent) -> None:
    """Finish a move that a killed command began, if that is still possible, and close its intent."""
    worktree = _open_worktree_of(repo, intent)
    repo = worktree or repo
    branch_updates.clear_ref_locks(repo, intent.ref, intent.new, intent.at)
    git, now = repo.git.holding(lock), repo.ref(intent.ref)
    if repo.objects.info(intent.new) is None:
        pass  # Pruned, so no ref had reached it.
    elif intent.kind == "follow" and now == intent.old:
        _move(repo, git, intent, has_files=worktree is not None, resuming=True)
    elif intent.kind == "commit" and now and repo.is_ancestor(intent.new, now):
        if worktree and now == intent.new and intent.staged and repo.objects.info(intent.staged):
            with branch_updates.index_draft(repo, git) as draft:
                branch_updates.stage_tree(repo, draft, repo.objects.tree_of(intent.new), intent.staged)
                branch_updates.publish_index(repo)
        close_commit(repo, ledger, number, intent)
    ledger.close_intent(number)


def close_commit(repo: Repository, ledger: Ledger, number: int, intent: Intent) -> None:
    """Record that a commit is on its branch: it now holds the revisions, and its lot is done."""
    key = repo.objects.commit(intent.new).trailers["Lot-Key"]
    with ledger.transaction():
        ledger.commit_revisions(intent.revisions, key)
        if intent.lot and (lot := ledger.lot(intent.lot)):
            lot.state, lot.commit, lot.key = "done", intent.new, key
            ledger.save_lot(lot)
        ledger.close_intent(number)


def move_branch(
    repo: Repository,
    ledger: Ledger,
    lock: int,
    ref: str,
    old: CommitId | None,
    new: CommitId,
    *,
    dry_run: bool = False,
) -> str | None:
    """Move a branch and the worktree that has it checked out. Return the obstacle if there is one."""
    if is_being_rewritten(repo, ref):
        return "a rebase or bisect of it is in progress"
    if ref == "HEAD":
        place: Path | None = repo.workspace
    else:
        place = next((worktree.path for worktree in repo.worktrees() if worktree.branch == ref), None)
    if place:
        repo = open_worktree(repo, place)
        if problem := operation_in_progress(repo):
            return f"{problem.message} in '{place}'"
    git, obstacle = repo.git.holding(lock), None
    if not dry_run:
        worktree = repo.worktree_id if place else None
        intent = Intent(kind="follow", worktree=worktree, ref=ref, old=old, new=new, at=time.time())
        number = ledger.add_intent(intent)
        obstacle = _move(repo, git, intent, has_files=bool(place), resuming=False)
        ledger.close_intent(number)
    elif place:
        with branch_updates.index_draft(repo, git) as draft:
            old_tree, new_tree = repo.objects.tree_of(old), repo.objects.tree_of(new)
            obstacle = branch_updates.switch_files(repo, draft, old_tree, new_tree, dry_run=True)
    return f"{obstacle} (in '{place}')" if obstacle and place else obstacle


def _move(repo: Repository, git: Git, intent: Intent, *, has_files: bool, resuming: bool) -> str | None:
    """Switch the files and the index, then move the ref. Return the obstacle if there is one."""
    old_tree, new_tree = repo.objects.tree_of(intent.old), repo.objects.tree_of(intent.new)
    with ExitStack() as index_lock:
        if has_files and old_tree != new_tree:
            draft = index_lock.enter_context(branch_updates.index_draft(repo, git))
            if repo.ref(intent.ref) != intent.old:
                return _MOVED
            if obstacle := branch_updates.switch_files(repo, draft, old_tree, new_tree, resuming=resuming):
                return obstacle
            branch_updates.publish_index(repo)
        is_swapped = branch_updates.swap_ref(repo, git, intent.ref, intent.new, intent.old, "lot land")
    return None if is_swapped else _MOVED
