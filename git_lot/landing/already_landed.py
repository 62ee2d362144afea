"""Telling by content whether the target has a lot already, however it got there."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from git_lot.repo.changes import change_digest
from git_lot.repo.history import messages_with
from git_lot.repo.merge import apply_change
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned
from git_lot.rules.ids import CommitId
from git_lot.rules.trees import Change

_COMMITS_READ = 500


class RecentChanges:
    """The changes that the target's commits have made since a branch left it."""

    def __init__(self, repo: Repository, since: CommitId | None, tip: CommitId) -> None:
        self._repo, self._objects, self._since, self._tip = repo, repo.objects, since, tip
        self._digests: dict[Commit, str] = {}

    @cached_property
    def changes(self) -> dict[Commit, list[Change]]:
        commits = recent_commits(self._repo, self._since, self._tip)
        trees = {commit: (self._objects.tree_of(commit.parent), commit.tree) for commit in commits}
        self._objects.load_diffs(trees.values())
        return {commit: self._objects.diff(*pair) for commit, pair in trees.items()}

    def copy_of(self, start: CommitId | None, end: Commit) -> CommitId | None:
        """Return a commit that makes exactly the change from `start` to `end`."""
        objects, before = self._objects, self._objects.tree_of(start)
        wanted = objects.diff(before, end.tree)
        paths = [change.path for change in wanted]
        alike = [commit for commit, own in self.changes.items() if [item.path for item in own] == paths]
        wanted_digest = change_digest(objects, wanted) if alike and wanted else None
        for commit in alike:
            if commit not in self._digests:
                self._digests[commit] = change_digest(objects, self.changes[commit])
            if self._digests[commit] != wanted_digest:
                continue
            if apply_change(self._repo, before, end.tree, objects.tree_of(commit.parent)) == commit.tree:
                return commit.oid
        return None


def landed_as(
    repo: Repository, stack: Sequence[Commit], keys: Mapping[CommitId, str], tip: CommitId
) -> dict[CommitId, CommitId]:
    """Map each commit of the stack that has landed to a commit of the target that holds its change."""
    fork_point = stack[0].parent
    if fork_point == tip:
        return {}
    found: dict[CommitId, CommitId] = {}
    for holder, message in messages_with(repo, "Lot-Key", tip, fork_point).items():
        # A squash names several. The key alone proves nothing: it outlives an amendment that drops half the work.
        named = set(mentioned(message, "Lot-Key"))
        lots = [commit for commit in stack if keys[commit.oid] in named]
        if lots and _is_line(lots) and _holds_change(repo, lots, repo.objects.commit(holder)):
            found |= {commit.oid: holder for commit in lots}
    recent = RecentChanges(repo, fork_point, tip)
    waiting = [commit for commit in stack if commit.oid not in found]
    if waiting and (squash := _squash_of(repo, waiting, stack[-1], tip, recent)):
        return found | {commit.oid: squash for commit in waiting}
    # What the stack builds on stays out even if it has been reverted since.
    lines: dict[CommitId | None, list[Commit]] = {}  # a commit -> those up to it that have not landed
    for commit in stack[:-1][:_COMMITS_READ] if waiting else ():
        if len(commit.parents) > 1:
            continue
        line = [*lines.get(commit.parent, ()), commit]
        if copy := recent.copy_of(line[0].parent, commit):
            found = {item.oid: copy for item in line} | found
        elif commit.oid not in found:
            lines[commit.oid] = line
    return found


def _squash_of(
    repo: Repository, waiting: Sequence[Commit], last: Commit, tip: CommitId, recent: RecentChanges
) -> CommitId | None:
    """Return a commit of the target that holds the whole stack's change, as a squash without messages does."""
    if _is_line(waiting):
        start = waiting[0].parent
    elif waiting[-1] is last:
        start = repo.merge_base(tip, last.oid)
    else:
        return None
    before, after, there = repo.objects.tree_of(start), waiting[-1].tree, repo.objects.tree_of(tip)
    applied = apply_change(repo, before, after, there)
    if isinstance(applied, str):
        return tip if before != after and applied == there else None
    # The conflict may be with later edits of these very lines.
    return recent.copy_of(start, waiting[-1])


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
