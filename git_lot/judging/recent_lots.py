"""Finds the last lots in a commit's history and what their revisions release, however a forge rewrote them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from git_lot.judging.contracts import trust_in
from git_lot.judging.policy import Policy
from git_lot.judging.revisions import is_signed
from git_lot.judging.target import choose_remote
from git_lot.ledger.memos import Memo
from git_lot.ledger.receipts import Receipts, fetched_receipts
from git_lot.ledger.rewritten import find_by_change, parts_of
from git_lot.repo.history import pages_of_history
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.receipts import Receipt

_EDITED = Memo("paths edited by recent lots", set[str])
_RELEASED = Memo("paths released by revisions", list[set[str]])
_HAS_ASKED = Memo("asked for receipts", bool)


class Lot(NamedTuple):
    commit: Commit
    before: TreeId
    is_revised: bool


def recent_lots(policy: Policy, base: CommitId, is_protected: Callable[[str], bool]) -> list[Lot]:
    """Return the lots that the contract remembers, oldest first.

    The search ends at a page of history with no lot, and so never reads all that came before the first.
    """
    _fetch_first_receipts(policy, base, is_protected)
    repo, count = policy.repo, policy.contract.remember
    lots: list[Lot] = []
    counted: set[CommitId] = set()
    for page in pages_of_history(repo, base):
        known = len(lots)
        lots += _lots_in(repo, policy.receipts, page, count - known, counted)
        if len(lots) in (known, count):
            break
    return lots[::-1]


def recently_edited(policy: Policy, counts: Callable[[str], bool]) -> Iterator[str]:
    """Yield the files that the remembered lots and the work's own commits edited, among those that count."""
    repo, base, count = policy.repo, policy.base, policy.contract.remember

    def landed(base: CommitId) -> set[str]:
        pairs = [(lot.before, lot.commit.tree) for lot in recent_lots(policy, base, counts)]
        return set(filter(counts, _edited_between(repo, pairs)))

    paths = set(filter(counts, _edited_by(repo, policy.candidate.commits)))
    if base:
        subject = [base, policy.originals, count, policy.receipts.notes]
        with suppress(LotError):  # The search for older versions says what a shallow clone lacks.
            paths |= policy.ledger.recall_or_find(_EDITED, subject, lambda: landed(base))
    yield from sorted(paths)


def _edited_by(repo: Repository, commits: Sequence[Commit]) -> set[str]:
    return _edited_between(repo, [(repo.objects.tree_of(commit.parent), commit.tree) for commit in commits])


def _edited_between(repo: Repository, pairs: list[tuple[TreeId, TreeId]]) -> set[str]:
    """Return the files that the first tree of a pair has, and the second changes or deletes."""
    repo.objects.load_diffs(pairs)
    return {path for pair in pairs for path, old, _ in repo.objects.diff(*pair) if old}


def _names_lot(commit: Commit) -> bool:
    return len(commit.parents) < 2 and bool(mentioned(commit.message, "Lot-Key"))


def _lots_in(
    repo: Repository, receipts: Receipts, page: Sequence[Commit], most: int, counted: set[CommitId]
) -> list[Lot]:
    """Return the page's lots, newest first. `counted` gathers the commits of branches that count as one lot."""
    named = [index for index, commit in enumerate(page) if _names_lot(commit)]
    # Most often the last lots are all sealed, and no note need be read.
    searched = page[: named[most - 1]] if len(named) >= most else page
    by_change = find_by_change(repo, receipts, [commit for commit in searched if not _names_lot(commit)])
    lots = []
    for commit in page:
        if _names_lot(commit):
            is_revised = bool(mentioned(commit.message, "Lot-Revised"))
            lots.append(Lot(commit, repo.objects.tree_of(commit.parent), is_revised))
        elif commit.oid not in counted and (found := by_change.get(commit.oid)):
            parts = parts_of(repo, found)
            counted.update(part.oid for part in parts)
            is_merge_of_lots = len(commit.parents) > 1 and all(map(_names_lot, parts))
            if not is_merge_of_lots:
                is_revised = any(receipt.evidence.revisions for receipt in found.receipts)
                lots.append(Lot(commit, repo.objects.tree_of(found.base), is_revised))
    return lots[:most]


def released_by(policy: Policy, lots: Sequence[Commit]) -> list[set[str]]:
    """Return, for each of these landed lots, the paths whose older versions its revisions release."""
    if all(map(_names_lot, lots)):
        return list(_released_by(policy, lots))
    # Finding a receipt by its change reads every note.
    subject = [[lot.oid for lot in lots], policy.receipts.notes]
    return policy.ledger.recall_or_find(_RELEASED, subject, lambda: list(_released_by(policy, lots)))


def _released_by(policy: Policy, lots: Sequence[Commit]) -> Iterator[set[str]]:
    repo, receipts = policy.repo, policy.receipts
    by_change = find_by_change(repo, receipts, [lot for lot in lots if not _names_lot(lot)])
    for lot in lots:
        if found := by_change.get(lot.oid):
            # A note can be added at any time, so all must agree, and an approver must have signed.
            approvers = trust_in(repo, repo.objects.tree_of(found.base)).approvers
            yield set.intersection(*(_revised_paths(receipt, approvers) for receipt in found.receipts))
        else:
            yield {path for receipt in receipts.named_in([lot]) for path in _revised_paths(receipt, ())}


def _revised_paths(receipt: Receipt, approvers: tuple[str, ...]) -> set[str]:
    return {
        item.path
        for revision in receipt.evidence.revisions
        if revision.kind == "revise" and (not approvers or is_signed(revision, approvers))
        for item in revision.paths
    }


def fetch_releases(policy: Policy, since: CommitId) -> bool:
    """Ask the remote for the receipts that could release what that lot replaced. Return True if it had news."""
    commits = policy.repo.commits_between(policy.repo.objects.commit(since).parent, policy.base)
    return _fetch(policy, [c for c in commits if not _names_lot(c) or mentioned(c.message, "Lot-Revised")])


def _fetch_first_receipts(policy: Policy, base: CommitId, is_protected: Callable[[str], bool]) -> None:
    """Ask the remote for receipts once, if plain-looking commits have edited protected files.

    A new clone has no notes, and so can't tell a forge's squash from a plain commit.
    """
    repo = policy.repo
    if policy.receipts.notes or not repo.remotes or policy.ledger.recall(_HAS_ASKED, None):
        return
    page = next(pages_of_history(repo, base))
    # A project that shows no sign of using lots is spared the network.
    if not (policy.has_contract or any(map(_names_lot, page))):
        return
    nameless = [commit for commit in page if commit.parent and not _names_lot(commit)]
    if any(map(is_protected, _edited_by(repo, nameless))):
        policy.ledger.remember(_HAS_ASKED, None, True)
        _fetch(policy, nameless)


def _fetch(policy: Policy, commits: Sequence[Commit]) -> bool:
    known = policy.receipts.notes
    with suppress(LotError):  # There may be several remotes, and none chosen.
        policy.receipts.take_in(fetched_receipts(policy.repo, commits, choose_remote(policy.repo)).notes)
    return policy.receipts.notes != known
