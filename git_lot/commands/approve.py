"""`approve`: let a named lot go ahead, for a time, on one base and under one contract."""

import math
import time

from msgspec.structs import replace

from git_lot.judging.contracts import contract_at
from git_lot.judging.revisions import signature_for
from git_lot.judging.target import choose_target, newest_base
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import LotRecord
from git_lot.plans.claims import not_actionable, seconds_in, worktree_of
from git_lot.plans.verdicts import open_workspace
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity
from git_lot.repo.worktrees import open_worktree
from git_lot.rules.contract import Contract, PlannedLot
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.results import Approved, collecting
from git_lot.rules.revisions import Approval


def approve(
    repo: Repository, ledger: Ledger, progress: Progress, name: str, duration: str, on: str | None
) -> Approved:
    """`on` names the base, for a lot that is not running in this clone."""
    result = Approved(lot=name)
    with collecting(result):
        if not (seconds := seconds_in(duration, "--for")):
            raise LotError.of(Code.USAGE, "an approval needs some time", "to end one, use --revoke")
        if on:
            result.base = repo.resolve(on).oid
            contract = contract_at(repo, result.base)
        else:
            result.base, contract = _base_and_contract(repo, ledger, progress, name)
        scope, expires = _planned(contract, name).scope, math.ceil(time.time()) + seconds
        approval = Approval(name, contract.digest(), result.base or "", scope, identity(repo), expires)
        signature = signature_for(repo, approval, repo.objects.tree_of(result.base))
        # A receipt may carry the one before, which a later --revoke would no longer reach.
        if earlier := ledger.approval(name):
            ledger.decide(earlier, False)
        result.approval = replace(approval, signature=signature)
        ledger.set_approval(name, result.approval)
    return result


def revoke(repo: Repository, ledger: Ledger, name: str) -> Approved:
    """It reads no workspace, so nothing that a worker does can hold it up."""
    result = Approved(lot=name)
    with collecting(result):
        if ledger.approval(name) is None:
            _planned(contract_at(repo, newest_base(repo, choose_target(repo))), name)
        ledger.set_approval(name, None)
    return result


def _planned(contract: Contract, name: str) -> PlannedLot:
    if name not in contract.lots:
        raise not_actionable(f"the contract has no lot '{name}'")
    return contract.lots[name]


def _is_going_on(lot: LotRecord | None) -> bool:
    """True also for a lot that was not started here."""
    return lot is None or not (lot.state == "abandoned" or lot.released)


def _base_and_contract(
    repo: Repository, ledger: Ledger, progress: Progress, name: str
) -> tuple[CommitId | None, Contract]:
    """Those that the lot has, or would have if it started now."""
    latest = [lot for lot in ledger.lots() if lot.planned and lot.name == name][-1:]
    lot = next(filter(_is_going_on, latest), None)
    if place := (lot and worktree_of(repo, lot)) or repo.worktree:
        # Its contract may have been revised, and its commit rebased.
        workspace = open_workspace(open_worktree(repo, place), ledger, progress)
        if workspace.tree and name in workspace.plans and _is_going_on(workspace.lot):
            return workspace.base.commit, workspace.policy.contract
    base = lot.base if lot and lot.state == "done" else newest_base(repo, choose_target(repo))
    return base, contract_at(repo, base)
