"""Cuts a tree down to a gate's `inputs`."""

from functools import partial

from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.repo.repository import Repository
from git_lot.rules.ids import TreeId
from git_lot.rules.patterns import matches
from git_lot.rules.trees import EMPTY_TREE
from git_lot.runners.environments.stand_ins import stand_ins

_CUT = Memo("tree cut to inputs", TreeId)


def sees(inputs: tuple[str, ...], path: str) -> bool:
    return not inputs or matches(inputs, path)


def cut(repo: Repository, ledger: Ledger, inputs: tuple[str, ...], tree: TreeId, near: TreeId) -> TreeId:
    """Return the part of the tree that the gate sees. It is made from the cut of `near`, which is remembered."""
    if not inputs:
        return tree

    def extended(start: TreeId, old: TreeId, new: TreeId) -> TreeId:
        changes = repo.objects.diff(old, new)
        edits = {path: entry for path, _, entry in changes if sees(inputs, path) or _is_needed(inputs, path)}
        return repo.objects.edit(start, stand_ins(repo, changes, partial(sees, inputs)) | edits)

    start = ledger.recall(_CUT, [near, inputs])
    if start is None or not repo.objects.info(start):
        ledger.remember(_CUT, [near, inputs], start := extended(EMPTY_TREE, EMPTY_TREE, near))
    return extended(start, near, tree)


def _is_needed(inputs: tuple[str, ...], path: str) -> bool:
    """Return True for a file above the inputs that a checkout needs to give LFS content and submodules."""
    directory, _, name = path.rpartition("/")
    if name not in (".gitattributes", ".gitmodules"):
        return False
    return not directory or any(pattern.lstrip("/").startswith(f"{directory}/") for pattern in inputs)
