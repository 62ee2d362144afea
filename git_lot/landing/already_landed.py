"""Whether the target has a lot already, however it got there. Its branch moves on, so content decides."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from git_lot.repo.history import messages_with
from git_lot.repo.merge import apply_change
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned
from git_lot.rules.ids import CommitId


def landed_as(
    repo: Repository, stack: Sequence[Commit], keys: Mapping[CommitId, str], tip: CommitId
) -> dict[CommitId, CommitId]:
    """For each commit of the stack that has landed, a commit of the target that holds its change."""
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
    if waiting and _is_squashed(repo, waiting, stack[-1], tip):
        found |= {commit.oid: tip for commit in waiting}
    return found


def _is_squashed(repo: Repository, waiting: Sequence[Commit], last: Commit, tip: CommitId) -> bool:
    """A squash that dropped the messages still holds the change of the whole stack."""
    if _is_line(waiting):
        start = waiting[0].parent
    elif waiting[-1] is last:
        start = repo.merge_base(tip, last.oid)
    else:
        return False
    before, after, there = repo.objects.tree_of(start), waiting[-1].tree, repo.objects.tree_of(tip)
    return before != after and apply_change(repo, before, after, there) == there


def _is_line(commits: Sequence[Commit]) -> bool:
    links = pairwise(commits)
    return len(commits[0].parents) < 2 and all(child.parents == (parent.oid,) for parent, child in links)


def _holds_change(repo: Repository, lots: Sequence[Commit], holder: Commit) -> bool:
    """Whether `holder` is the lots' change on its parent, or has that change among others."""
    before, after, trees = repo.objects.tree_of(lots[0].parent), lots[-1].tree, [holder.tree]
    if holder.parent and repo.objects.info(holder.parent):
        trees.insert(0, repo.objects.tree_of(holder.parent))
    return any(apply_change(repo, before, after, onto) == holder.tree for onto in trees)
