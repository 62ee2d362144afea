"""Telling by content whether the target has a lot already, however it got there."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from git_lot.repo.history import messages_with
from git_lot.repo.merge import apply_change
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned
from git_lot.rules.ids import CommitId

_COMMITS_READ = 500


def landed_as(
    repo: Repository, stack: Sequence[Commit], keys: Mapping[CommitId, str], tip: CommitId
) -> dict[CommitId, CommitId]:
    """Map each commit of the stack that has landed to a commit of the target that holds its change."""
    if stack[0].parent == tip:
        return {}
    found: dict[CommitId, CommitId] = {}
    for holder, message in messages_with(repo, "Lot-Key", tip, stack[-1].oid).items():
        # A squash names several. The key alone proves nothing: it outlives an amendment that drops half the work.
        named = set(mentioned(message, "Lot-Key"))
        lots = [commit for commit in stack if keys[commit.oid] in named]
        if lots and _is_line(lots) and _holds_change(repo, lots, repo.objects.commit(holder)):
            found |= {commit.oid: holder for commit in lots}
    waiting = [commit for commit in stack if commit.oid not in found]
    if waiting and (squash := _squash_of(repo, waiting, stack[-1], tip)):
        found |= {commit.oid: squash for commit in waiting}
    return found


def _squash_of(repo: Repository, waiting: Sequence[Commit], last: Commit, tip: CommitId) -> CommitId | None:
    """Return a commit of the target that holds the whole stack's change, as a squash without messages does."""
    if _is_line(waiting):
        start = waiting[0].parent
    elif waiting[-1] is last:
        start = repo.merge_base(tip, last.oid)
    else:
        return None
    objects = repo.objects
    before, after, there = objects.tree_of(start), waiting[-1].tree, objects.tree_of(tip)
    applied = apply_change(repo, before, after, there)
    if isinstance(applied, str):
        return tip if before != after and applied == there else None
    # The conflict may be with later edits of these very lines.
    paths = [change.path for change in objects.diff(before, after)]
    for holder in recent_commits(repo, start, tip):
        onto = objects.tree_of(holder.parent)
        has_same_paths = paths == [change.path for change in objects.diff(onto, holder.tree)]
        if has_same_paths and apply_change(repo, before, after, onto) == holder.tree:
            return holder.oid
    return None


def recent_commits(repo: Repository, since: CommitId | None, tip: CommitId | None) -> list[Commit]:
    """Return the last commits of `since..tip`, newest first, without those whose parent a shallow clone lacks."""
    commits = repo.commits_between(since, tip)[::-1][:_COMMITS_READ]
    return [commit for commit in commits if not commit.parent or repo.objects.info(commit.parent)]


def _is_line(commits: Sequence[Commit]) -> bool:
    """Return True if each commit is the only parent of the next, and none is a merge."""
    links = pairwise(commits)
    return len(commits[0].parents) < 2 and all(child.parents == (parent.oid,) for parent, child in links)


def _holds_change(repo: Repository, lots: Sequence[Commit], holder: Commit) -> bool:
    """Return True if `holder` is the lots' change on its parent, or has that change among others."""
    before, after, trees = repo.objects.tree_of(lots[0].parent), lots[-1].tree, [holder.tree]
    if holder.parent and repo.objects.info(holder.parent):
        trees.insert(0, repo.objects.tree_of(holder.parent))
    return any(apply_change(repo, before, after, onto) == holder.tree for onto in trees)
