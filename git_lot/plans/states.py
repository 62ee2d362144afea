"""Where each named lot of the plan stands."""

from git_lot.judging.contracts import contract_at, contract_digest, contract_entry
from git_lot.judging.target import Target
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import LotRecord
from git_lot.plans.approvals import fault_for_work
from git_lot.plans.claims import holds_claim
from git_lot.plans.landed import lots_in, scan_of
from git_lot.repo.repository import Repository
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.ids import CommitId
from git_lot.rules.results import PlanRow


class Plan:
    """The plan as a lot that started on `base` would find it."""

    def __init__(self, repo: Repository, ledger: Ledger, target: Target, base: CommitId | None) -> None:
        self._repo, self._ledger, self._base = repo, ledger, base
        self.lots = contract_at(repo, base).lots
        tip = repo.ref(target.ref)
        scan = scan_of(repo, ledger, tip, target.remote) if self.lots and tip else None
        self.landed = scan.landed() if scan else {}
        self._holders = scan.holders if scan else {}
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
        if record and record.state == "done" and not self.was_reverted(record):
            return PlanRow(name, title, "done", commit=record.commit)
        if record and holds_claim(self._repo, record):
            worktree = str(self._repo.path_of(record.worktree))
            if record.stage == "blocked":
                return PlanRow(name, title, "blocked", stage=record.last_stage, worktree=worktree)
            return PlanRow(name, title, "running", stage=record.stage, worktree=worktree)
        waits_on = [need for need in self.lots[name].needs if need not in self.in_base]
        return PlanRow(name, title, "waiting" if waits_on else "ready", waits_on)

    def was_reverted(self, record: LotRecord) -> bool:
        """Return True if the lot reached the target after this start of it, and is no longer there."""
        holders = () if record.name in self.landed else self._holders.get(record.name, ())
        return any(not (record.base and self._repo.is_ancestor(oid, record.base)) for oid in holders)

    def _is_approved(self, name: str, running: LotRecord | None) -> bool:
        repo, approval = self._repo, self._ledger.approval(name)
        if approval is None:
            return False
        base = running.base if running else self._base
        entry = contract_entry(repo, repo.objects.tree_of(base))
        for pending in self._ledger.pending_revisions(running.worktree) if running else ():
            entry = next((item.new for item in pending.revision.paths if item.path == CONTRACT_PATH), entry)
        return not fault_for_work(repo, approval, contract_digest(repo, entry), base)
