"""Which named lots a commit's history holds: by trailers, or by receipts that are found by their change."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.ledger.receipts import Receipts, fetched_receipts
from git_lot.ledger.rewritten import find_by_change
from git_lot.repo.history import commits_in, first_commit_with
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned, reverted_in
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.ids import CommitId

_RETRIED = 256  # commits without a receipt, for which one may yet arrive
_KEPT_SCANS = 5


class Scan(Struct):
    """What the history of `tip` says of named lots."""

    tip: CommitId
    notes: list[CommitId] = []  # those that were searched
    holders: dict[str, list[CommitId]] = {}  # name -> the commits that brought the lot
    reverters: dict[CommitId, list[CommitId]] = {}  # commit -> those that take it back
    unexplained: list[CommitId] = []  # commits with neither a trailer nor a receipt
    is_fetched: bool = True  # whether the remote was asked for the receipts of all of those

    def landed(self) -> dict[str, CommitId]:
        """Return each lot that is not reverted, with a commit that holds it."""
        pairs = ((name, oid) for name, oids in self.holders.items() for oid in reversed(oids))
        return {name: oid for name, oid in pairs if self._stands(oid, set())}

    def _stands(self, commit: CommitId, asking: set[CommitId]) -> bool:
        reverters = set(self.reverters.get(commit, ())) - asking  # Receipts could name each other.
        return not any(self._stands(reverter, asking | {commit}) for reverter in reverters)


_SCANS = Memo("scans of lots", list[Scan])


def scan_of(repo: Repository, ledger: Ledger, tip: CommitId, remote: str | None = None) -> Scan:
    """Return the scan of that history, going on from a stored one. `remote` is asked once for missing receipts."""
    scans = ledger.recall(_SCANS, None) or []
    usable = (scan for scan in scans if repo.objects.info(scan.tip) and repo.is_ancestor(scan.tip, tip))
    scan, receipts = next(usable, None), Receipts(repo)
    if scan and scan.tip == tip:
        may_be_news = scan.notes != receipts.notes or (remote and not scan.is_fetched)
        if not (scan.unexplained and may_be_news):
            return scan
    scan = scan or _first_scan(repo, tip)
    commits = commits_in(repo, [tip, f"^{scan.tip}"])
    nameless = [commit for commit in commits if not mentioned(commit.message, "Lot-Key")]
    if nameless:
        scan.is_fetched = False
    if remote and not scan.is_fetched:
        receipts = fetched_receipts(repo, repo.objects.commits(scan.unexplained) + nameless, remote)
        scan.is_fetched = True
    if scan.notes != receipts.notes:
        nameless, scan.unexplained = repo.objects.commits(scan.unexplained) + nameless, []
    for commit in commits:
        _record(repo, scan, commit, mentioned(commit.message, "Lot-Plan"), reverted_in(commit.message))
    _record_by_change(repo, receipts, scan, nameless)
    scan.tip = tip
    _record_by_content(repo, ledger, scan)
    earlier = [item for item in ledger.recall(_SCANS, None) or [] if item.tip != tip]
    ledger.remember(_SCANS, None, [scan, *earlier][:_KEPT_SCANS])
    return scan


def _first_scan(repo: Repository, tip: CommitId) -> Scan:
    """Return a scan up to the first contract, before which no lot has a name."""
    first = repo.objects.commit(first_commit_with(repo, tip, CONTRACT_PATH) or tip)
    # In a shallow clone, the commit that seems to add the contract may be a named lot.
    return Scan(first.oid, holders={name: [first.oid] for name in mentioned(first.message, "Lot-Plan")})


def _record(repo: Repository, scan: Scan, commit: Commit, names: list[str], reverted: list[str]) -> None:
    for name in names:
        scan.holders.setdefault(name, []).append(commit.oid)
    for oid in map(CommitId, reverted):
        if (info := repo.objects.info(oid)) and info.kind == "commit":
            for taken in _brought_by(repo, repo.objects.commit(oid)):
                scan.reverters.setdefault(taken.oid, []).append(commit.oid)


def _brought_by(repo: Repository, commit: Commit) -> list[Commit]:
    is_merge = len(commit.parents) > 1 and repo.objects.info(commit.parents[0])
    return repo.commits_between(commit.parent, commit.oid) if is_merge else [commit]


def _record_by_change(repo: Repository, receipts: Receipts, scan: Scan, commits: Sequence[Commit]) -> None:
    """Record the lots of commits that have lost their trailers, by the receipts of the same changes."""
    by_change = find_by_change(repo, receipts, commits)
    for found in by_change.values():
        # The sealed lots of a rebased or merged branch are commits of their own, and may be reverted alone.
        is_squash = found.commit.parents == (found.base,)
        names = [name for name in found.plans if is_squash or name not in scan.landed()]
        _record(repo, scan, found.commit, names, found.reverts)
    unexplained = scan.unexplained + [commit.oid for commit in commits if commit.oid not in by_change]
    scan.unexplained, scan.notes = unexplained[-_RETRIED:], receipts.notes


def _record_by_content(repo: Repository, ledger: Ledger, scan: Scan) -> None:
    """Find this clone's own lots by their files, since a squash with further commits in it has no receipt."""
    done = {lot.commit: lot.name for lot in ledger.lots() if lot.planned and lot.commit}
    for oid in held_by(repo, scan.tip, [oid for oid, name in done.items() if name not in scan.holders]):
        scan.holders[done[oid]] = [scan.tip]


def held_by(repo: Repository, tip: CommitId, commits: Collection[CommitId]) -> list[CommitId]:
    """Return those of the commits whose every changed file is, at the tip, as they left it."""
    objects = repo.objects
    made = objects.commits([oid for oid in commits if objects.info(oid)])
    changes = {commit.oid: (objects.tree_of(commit.parent), commit.tree) for commit in made}
    objects.load_diffs(changes.values())
    there = objects.tree(objects.tree_of(tip))
    return [
        oid
        for oid, trees in changes.items()
        if all(there.entry(path) == new for path, _, new in objects.diff(*trees))
    ]


def lots_in(repo: Repository, ledger: Ledger, commit: CommitId | None) -> dict[str, CommitId]:
    """Return the named lots in a commit's history that are not reverted, each with a commit that holds it."""
    return scan_of(repo, ledger, commit).landed() if commit else {}
