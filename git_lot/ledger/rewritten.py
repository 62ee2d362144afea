"""Finding a receipt by its change, once a forge has squashed, rebased or merged the commits that it was for."""

from collections.abc import Sequence

from msgspec.structs import replace

from git_lot.repo.changes import change_digest
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, reverted_in
from git_lot.rules.receipts import Receipt


def findable(repo: Repository, receipt: Receipt, message: str = "", branch: Sequence[Commit] = ()) -> Receipt:
    """The receipt with what must outlast the `message` of its commit, or the commits of its `branch`."""
    objects = repo.objects
    messages = [message, *(commit.message for commit in branch)]
    evidence = replace(
        receipt.evidence,
        change=change_digest(objects, objects.diff(receipt.evidence.base_tree, receipt.tree)),
        commits={commit.oid: _own_change(repo, commit) for commit in branch},
        reverts=tuple(oid for text in messages for oid in reverted_in(text)),
    )
    return Receipt.about(receipt.tree, evidence)


def _own_change(repo: Repository, commit: Commit) -> str:
    objects = repo.objects
    if len(commit.parents) > 1:
        return ""
    return change_digest(objects, objects.diff(objects.tree_of(commit.parent), commit.tree))
