"""Bringing a pull request's branch to where the forge's merge of it gives the tree that was judged."""

from collections.abc import Sequence

from git_lot.landing.applying import apply_commit
from git_lot.landing.forges.forge import MergeStyle
from git_lot.landing.merge_queue.own_change import merged_by_git
from git_lot.landing.merge_queue.pulls import JudgedPull, QueuedPull
from git_lot.repo.repository import Repository
from git_lot.repo.signing import write_commit
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId, TreeId

REBASING_STYLES: tuple[MergeStyle, ...] = ("rebase", "rebase-merge", "fast-forward-only")


def merged_by_forge(repo: Repository, queued: QueuedPull, style: MergeStyle, tip: CommitId) -> TreeId | None:
    """Return the tree that the forge would make of the branch as it is, or None if it could not merge it."""
    head, commits = queued.source.commit, [commit for commit in queued.commits if len(commit.parents) < 2]
    if style == "fast-forward-only":
        return head.tree if queued.change.base == tip else None
    tree = merged_by_git(repo, head.oid, tip)
    if isinstance(tree, list):
        return None  # A forge tries a plain merge first, also before a rebase.
    if style not in REBASING_STYLES:
        return tree
    steps = _replayed(repo, commits, tip)
    return steps[-1][1] if steps else None


def write_update(
    repo: Repository, judged: JudgedPull, style: MergeStyle, tip: CommitId, branch: str
) -> CommitId:
    """Write a new head that has the tip in its history, and the judged tree. `branch` is the target's name."""
    queued, sealed = judged.queued, repo.objects.commits([item.commit for item in judged.sealed])
    if style not in REBASING_STYLES:
        message = f"Merge branch '{branch}' into {queued.pull.head.ref}\n"
        return write_commit(repo, sealed[-1].tree, queued.pull.head.sha, message, None, merged=tip)
    steps = [] if queued.offers[0].commit in queued.commits else _replayed(repo, queued.change.commits, tip)
    if not steps or steps[-1][1] != sealed[-1].tree:
        steps = [(commit, commit.tree) for commit in sealed]  # Its lots, or its change as one commit.
    for commit, tree in steps:
        tip = write_commit(repo, tree, tip, commit.message, commit)
    return tip


def _replayed(repo: Repository, commits: Sequence[Commit], tip: CommitId) -> list[tuple[Commit, TreeId]]:
    """Return the commits that a rebase on the tip would keep, each with its new tree; none after a conflict."""
    steps, onto = [], repo.objects.tree_of(tip)
    for commit in commits:
        tree = apply_commit(repo, commit, onto)
        if isinstance(tree, list):
            return []
        if tree != onto:
            steps.append((commit, tree))
        onto = tree
    return steps
