"""Finding a receipt by its change, once a forge has squashed, rebased or merged the commits that it was for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from git_lot.ledger.receipts import Receipts
from git_lot.repo.changes import change_digest, paths_digest
from git_lot.repo.remote import cut_off
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, reverted_in
from git_lot.rules.ids import CommitId
from git_lot.rules.receipts import Receipt


class Found(NamedTuple):
    """The receipts for the change from `base` to `commit`. No commit vouches for them, only a note."""

    commit: Commit
    base: CommitId | None
    receipts: list[Receipt]  # several if the change was judged more than once
    is_exact: bool  # whether they are of these very trees, and not of the same change on another base
    inner: list[Receipt]  # of the sealed lots in a branch that was judged as one change

    @property
    def plans(self) -> list[str]:
        names = (receipt.evidence.plan for receipt in (*self.receipts, *self.inner))
        return list(dict.fromkeys(filter(None, names)))

    @property
    def reverts(self) -> list[str]:
        return list(dict.fromkeys(oid for receipt in self.receipts for oid in receipt.evidence.reverts))


def findable(repo: Repository, receipt: Receipt, message: str = "", branch: Sequence[Commit] = ()) -> Receipt:
    """Add to a receipt what must survive a rewrite of its commit's `message`, or of its `branch`."""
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


def find_by_change(repo: Repository, receipts: Receipts, commits: Sequence[Commit]) -> dict[CommitId, Found]:
    """Return the receipts that match a change, by the commit that ends the change."""
    if not receipts.notes:
        return {}
    finder, objects = _ReceiptFinder(repo, receipts), repo.objects
    wanted = [commit for commit in commits if finder.shows_parents(commit)]
    objects.load_diffs((objects.tree_of(commit.parent), commit.tree) for commit in wanted)
    return {commit.oid: found for commit in wanted if (found := finder.find(commit))}


def parts_of(repo: Repository, found: Found) -> list[Commit]:
    """Return the commits before the last one of a found change, oldest first."""
    if found.commit.parents in ((), (found.base,)):
        return []
    return repo.commits_between(found.base, found.commit.oid)[:-1]


def receipts_behind(repo: Repository, receipts: Receipts, commits: Sequence[Commit]) -> list[Receipt]:
    """Return the receipts that the commits name or that match their changes. What they carry is judged afresh."""
    behind = receipts.named_in(commits)
    for found in find_by_change(repo, receipts, commits).values():
        behind += [receipt for receipt in (*found.inner, *found.receipts) if receipt not in behind]
    return behind


class _ReceiptFinder:
    def __init__(self, repo: Repository, receipts: Receipts) -> None:
        self._repo, self._objects, self._receipts = repo, repo.objects, receipts
        self._cut_off = cut_off(repo)
        self._digests: dict[tuple[CommitId | None, CommitId], str] = {}

    def shows_parents(self, commit: Commit) -> bool:
        """Return False if a shallow clone hides the commit's parents."""
        return commit.oid not in self._cut_off

    def _digest(self, base: CommitId | None, commit: Commit) -> str:
        """Return the digest of the change from `base` to `commit`. Skip the work if no receipt has those paths."""
        if (base, commit.oid) not in self._digests:
            changes = self._objects.diff(self._objects.tree_of(base), commit.tree)
            is_known = changes and paths_digest(changes) in self._receipts.changed_paths
            self._digests[base, commit.oid] = change_digest(self._objects, changes) if is_known else "unknown"
        return self._digests[base, commit.oid]

    def find(self, commit: Commit) -> Found | None:
        """Return the receipts of a change that ends at this commit. Prefer those that are of these very trees."""
        exact: dict[CommitId | None, list[Receipt]] = {}
        alike: dict[CommitId | None, list[Receipt]] = {}
        for receipt in self._receipts.about([commit.tree, self._digest(commit.parent, commit)]):
            for base in dict.fromkeys([commit.parent, *self._starts_of_branch(commit, receipt)]):
                if self._is_exact(base, commit, receipt):
                    exact.setdefault(base, []).append(receipt)
                elif self._digest(base, commit) == receipt.evidence.change:
                    alike.setdefault(base, []).append(receipt)
        if not (best := exact or alike):
            return None
        base = commit.parent if commit.parent in best else next(iter(best))
        inner = self._receipts.noted_on(oid for receipt in best[base] for oid in receipt.evidence.commits)
        return Found(commit, base, best[base], bool(exact), inner)

    def _is_exact(self, base: CommitId | None, commit: Commit, receipt: Receipt) -> bool:
        """Return True if the receipt is of exactly these two trees."""
        evidence = receipt.evidence
        if (self._objects.tree_of(base), commit.tree) != (evidence.base_tree, receipt.tree):
            return False
        if len(commit.parents) < 2:
            return True
        # A merge must bring only what was judged: else it could take in later lots, and drop their changes.
        parts, judged = self._repo.commits_between(base, commit.oid)[:-1], evidence.commits
        if not judged:
            return [part.tree for part in parts] == [receipt.tree]
        return all(
            part.oid in judged
            or (self.shows_parents(part) and self._digest(part.parent, part) in judged.values())
            for part in parts
        )

    def _starts_of_branch(self, tip: Commit, receipt: Receipt) -> Iterator[CommitId]:
        """Yield the commits where the receipt's branch may begin, if it ends at `tip`, as it was or rebased."""
        judged = receipt.evidence.commits
        if tip.oid in judged:
            if tip.tree == receipt.tree:
                yield from self._parents_outside(tip, set(judged))
            return
        # Each commit must be one of the branch's: else putting an old tree back would pass for that tree's lot.
        changes, commit = Counter(judged.values()), tip
        while len(commit.parents) == 1 and self.shows_parents(commit):
            change = self._digest(commit.parent, commit)
            if not changes[change]:
                break
            changes[change] -= 1
            commit = self._objects.commit(commit.parents[0])
        if commit != tip:
            yield commit.oid

    def _parents_outside(self, tip: Commit, branch: set[str]) -> Iterator[CommitId]:
        """Yield the parents of the branch's commits that are not in the branch."""
        waiting, seen = [tip], set()
        while waiting:
            commit = waiting.pop()
            for parent in commit.parents if self.shows_parents(commit) else ():
                if parent not in branch:
                    yield parent
                elif parent not in seen:
                    seen.add(parent)
                    waiting.append(self._objects.commit(parent))
