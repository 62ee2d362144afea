"""Work that a command would otherwise drop, kept reachable for a time."""

import time

from git_lot.repo.git import Git
from git_lot.repo.refs import KEPT, refs_below, set_own_refs
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId, TreeId

KEPT_DAYS = 90


def keep(repo: Repository, git: Git, kind: str, tree: TreeId | None, parent: CommitId | None) -> str:
    """Make a ref for the commit `parent`, or for the tree on top of it, and return the ref."""
    commit = git.as_stand_in().commit_tree(tree, parent, f"Kept by git lot: {kind}") if tree else parent or ""
    ref = f"{KEPT}{int(time.time())}-{kind}-{commit[:8]}"
    set_own_refs(repo, git, {ref: commit})
    return ref


def expired_refs(repo: Repository) -> list[str]:
    oldest = f"{KEPT}{int(time.time()) - KEPT_DAYS * 86400}"
    return [ref for ref in refs_below(repo, KEPT) if ref < oldest]
