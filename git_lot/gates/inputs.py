"""Cutting a tree down to a gate's `inputs`."""

from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.patterns import matches
from git_lot.rules.trees import EMPTY_TREE


def sees(inputs: tuple[str, ...], path: str) -> bool:
    return not inputs or matches(inputs, path)


def cut(repo: Repository, ledger: Ledger, inputs: tuple[str, ...], tree: TreeId, near: TreeId) -> TreeId:
    """Worked out by difference from the cut of `near`, which is remembered."""
    if not inputs:
        return tree

    def extended(start: TreeId, old: TreeId, new: TreeId) -> TreeId:
        # A checkout needs these two to give LFS content and submodules.
        kept = ("/.gitattributes", "/.gitmodules")
        changes = repo.objects.diff(old, new)
        return repo.objects.edit(
            start,
            {
                path: entry
                for path, _, entry in changes
                if sees(inputs, path) or (f"/{path}".endswith(kept) and _is_above(inputs, path))
            },
        )

    key = f"cut {near} {digest(inputs)}"
    start = ledger.recall(key, TreeId)
    if start is None or not repo.objects.info(start):
        ledger.remember(key, start := extended(EMPTY_TREE, EMPTY_TREE, near))
    return extended(start, near, tree)


def _is_above(inputs: tuple[str, ...], path: str) -> bool:
    directory = path.rpartition("/")[0]
    return not directory or any(pattern.lstrip("/").startswith(f"{directory}/") for pattern in inputs)
