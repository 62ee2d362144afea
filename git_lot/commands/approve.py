"""`approve`: let a named lot go ahead, for a time, on one base and under one contract."""

import math
import time

from msgspec.structs import replace

from git_lot.commands.context import Context
from git_lot.judging.contracts import contract_at
from git_lot.judging.revisions import signature_for
from git_lot.judging.target import choose_target, newest_base
from git_lot.ledger.records import LotRecord
from git_lot.plans.claims import not_actionable, seconds_in, worktree_of
from git_lot.plans.verdicts import open_workspace
from git_lot.repo.signing import identity
from git_lot.repo.worktrees import open_worktree
from git_lot.rules.contract import Contract, PlannedLot
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Approved, collecting
from git_lot.rules.revisions import Approval


def approve(context: Context, name: str, duration: str, on: str | None) -> Approved:
    """Record an approval. `on` names the base, for a lot that is not running in this clone."""
    repo, ledger, result = context.repo, context.ledger, Approved(lot=name)
    with collecting(result):
        if not (seconds := seconds_in(duration, "--for")):
            raise LotError.of(Code.USAGE, "an approval needs some time", "to end one, use --revoke")
        if on:
            result.base = repo.resolve(on).oid
            contract = contract_at(repo, result.base)
        else:
            result.base, contract = _base_and_contract(context, name)
        scope, expires = _planned(contract, name).scope, math.ceil(time.time()) + seconds
        approval = Approval(name, contract.digest(), result.base or "", scope, identity(repo), expires)
        signature = signature_for(repo, approval, repo.objects.tree_of(result.base))
        # A receipt may carry the one before, which a later --revoke would no longer reach.
        if earlier := ledger.approval(name):
            ledger.decide(earlier, False)
        result.approval = replace(approval, signature=signature)
        ledger.set_approval(name, result.approval)
    return result


def end_approval(context: Context, name: str) -> Approved:
    """Revoke an approval. It reads no workspace, so nothing that a worker does can hold it up."""
    repo, ledger, result = context.repo, context.ledger, Approved(lot=name)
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
    """Return True unless the lot was started here and given up."""
    return lot is None or not (lot.state == "abandoned" or lot.released)


def _base_and_contract(context: Context, name: str) -> tuple[CommitId | None, Contract]:
    """Return the base and the contract that the lot has, or would have if it started now."""
    repo, ledger, progress = context
    latest = [lot for lot in ledger.lots() if lot.planned and lot.name == name][-1:]
    lot = next(filter(_is_going_on, latest), None)
    if place := (lot and worktree_of(repo, lot)) or repo.worktree:
        # Its contract may have been revised, and its commit rebased.
        workspace = open_workspace(open_worktree(repo, place), ledger, progress)
        if workspace.tree and name in workspace.plans and _is_going_on(workspace.lot):
            return workspace.base.commit, workspace.policy.contract
    base = lot.base if lot and lot.state == "done" else newest_base(repo, choose_target(repo))
    return base, contract_at(repo, base)
