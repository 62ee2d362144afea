"""Where each named lot of the plan stands."""

from collections.abc import Collection

from git_lot.judging.contracts import contract_at, contract_digest, contract_entry
from git_lot.judging.target import Target
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import LotRecord
from git_lot.plans.approvals import fault_for_work
from git_lot.plans.claims import holds_claim
from git_lot.repo.history import messages_with
from git_lot.repo.repository import Repository
from git_lot.rules.commits import mentioned
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.ids import CommitId
from git_lot.rules.results import PlanRow

_Scan = tuple[CommitId, dict[str, CommitId]]


def lots_in(repo: Repository, ledger: Ledger, commit: CommitId | None) -> dict[str, CommitId]:
    """The named lots in a commit's history, each with a commit that holds it."""
    if commit is None:
        return {}
    scans = ledger.recall("landed lots", list[_Scan]) or []
    usable = (scan for scan in scans if repo.objects.info(scan[0]) and repo.is_ancestor(scan[0], commit))
    since, found = next(usable, (None, {}))
    if since != commit:
        found = _lots_since(repo, ledger, commit, since, dict(found))
        ledger.remember("landed lots", [(commit, found), *scans[:4]])
    return found


def _lots_since(
    repo: Repository, ledger: Ledger, commit: CommitId, since: CommitId | None, found: dict[str, CommitId]
) -> dict[str, CommitId]:
    for oid, message in messages_with(repo, "Lot-Plan", commit, since).items():
        for name in mentioned(message, "Lot-Plan"):
            found.setdefault(name, oid)
    # A forge's squash may drop the message, but it keeps the change.
    done = {
        lot.commit: lot.name for lot in ledger.lots() if lot.planned and lot.commit and lot.name not in found
    }
    return found | {done[oid]: commit for oid in held_by(repo, commit, done)}


def held_by(repo: Repository, tip: CommitId, commits: Collection[CommitId]) -> list[CommitId]:
    """Those of the commits whose every changed file is, at the tip, as they left it."""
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


class Plan:
    """The plan as a lot that started on `base` would find it."""

    def __init__(self, repo: Repository, ledger: Ledger, target: Target, base: CommitId | None) -> None:
        self._repo, self._ledger, self._base = repo, ledger, base
        self.lots = contract_at(repo, base).lots
        self.landed = lots_in(repo, ledger, repo.ref(target.ref)) if self.lots else {}
        self.in_base = lots_in(repo, ledger, base) if self.lots else {}
        # The latest start of a lot ends every earlier claim on it.
        self._records = {lot.name: lot for lot in ledger.lots() if lot.planned}

    def row(self, name: str) -> PlanRow:
        row = self._state(name)
        if self.lots[name].approval and row.state not in ("done", "landed"):
            is_approved = self._is_approved(name, self._records[name] if row.worktree else None)
            row.approval = "current" if is_approved else "needed"
        return row

    def _state(self, name: str) -> PlanRow:
        title, record = self.lots[name].title, self._records.get(name)
        if name in self.landed:
            return PlanRow(name, title, "landed", commit=self.landed[name])
        if name in self.in_base:
            return PlanRow(name, title, "done", commit=self.in_base[name])
        if record and record.state == "done":
            return PlanRow(name, title, "done", commit=record.commit)
        if record and holds_claim(self._repo, record):
            worktree = str(self._repo.path_of(record.worktree))
            if record.stage == "blocked":
                return PlanRow(name, title, "blocked", stage=record.last_stage, worktree=worktree)
            return PlanRow(name, title, "running", stage=record.stage, worktree=worktree)
        waits_on = [need for need in self.lots[name].needs if need not in self.in_base]
        return PlanRow(name, title, "waiting" if waits_on else "ready", waits_on)

    def _is_approved(self, name: str, running: LotRecord | None) -> bool:
        repo, approval = self._repo, self._ledger.approval(name)
        if approval is None:
            return False
        base = running.base if running else self._base
        entry = contract_entry(repo, repo.objects.tree_of(base))
        for pending in self._ledger.pending_revisions(running.worktree) if running else ():
            entry = next((item.new for item in pending.revision.paths if item.path == CONTRACT_PATH), entry)
        return not fault_for_work(repo, approval, contract_digest(repo, entry), base)
