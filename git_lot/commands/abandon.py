"""`abandon`: give a lot up, and keep its last snapshot reachable."""

from pathlib import Path

from git_lot.commands.context import Context
from git_lot.judging.target import choose_target
from git_lot.ledger.intents import writing
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import LotRecord
from git_lot.plans.claims import named_lot, not_actionable, worktree_of
from git_lot.plans.landed import lots_in
from git_lot.plans.worktrees import made_worktree, release
from git_lot.repo.kept import KEPT_DAYS, keep
from git_lot.repo.repository import Repository
from git_lot.repo.snapshot import take_snapshot
from git_lot.repo.worktrees import open_worktree
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.results import Result, collecting


def abandon(context: Context, name: str | None) -> Result:
    repo, ledger, result = context.repo, context.ledger, Result(lot=name)
    with collecting(result):
        lot = _end_claim(repo, ledger, name)
        result.lot, result.base = lot.name, lot.base
        place, made = worktree_of(repo, lot), made_worktree(repo, lot)
        _keep_work(context, lot, place if made or lot.state == "open" else None, result)
        if made and result.tree:
            if obstacle := release(*context, lot, made, result.tree):
                result.notes.append(f"the worktree '{made}' stays: {obstacle}")
            else:
                result.notes.append(f"released the worktree '{made}'")
        # In another worktree it stays on record: a worker there must find its claim lost, not carry on unplanned.
        if lot.state == "done" or worktree_of(repo, lot) in (None, repo.worktree):
            with ledger.transaction():
                ledger.abandon_lot(lot)
    return result


def _end_claim(repo: Repository, ledger: Ledger, name: str | None) -> LotRecord:
    """End the lot's claim under the lock that `done` commits with, so that no commit follows the last snapshot."""
    with writing(repo, ledger):
        lot = named_lot(repo, ledger, name)
        if lot.state == "done" and lot.planned:
            tip = repo.ref(choose_target(repo, lot.target).ref)
            if lot.name in lots_in(repo, ledger, tip):
                raise not_actionable(f"'{lot.name}' has landed", f"take it back: git lot revert {lot.name}")
        with ledger.transaction():
            lot = ledger.lot(lot.id) or lot
            lot.released = True
            ledger.save_lot(lot)
    return lot


def _last_seen_tree(repo: Repository, ledger: Ledger, lot: LotRecord) -> TreeId | None:
    dispatched = [item.tree for item in ledger.dispatches(lot.id)]
    trees = dispatched + [item.tree for item in ledger.lot_verdicts(lot.id)]
    return next((tree for tree in reversed(trees) if tree and repo.objects.info(tree)), None)


def _keep_work(context: Context, lot: LotRecord, place: Path | None, result: Result) -> None:
    """Put the work under a ref of its own: a new snapshot of `place`, or else the last that was seen."""
    repo, ledger, progress = context
    head = lot.commit
    if place:
        there = open_worktree(repo, place)
        head = there.head()
        try:
            result.tree = take_snapshot(there, progress).tree
        except LotError as error:
            result.notes.append(f"no new snapshot could be taken, and the files stay as they are: {error}")
    tree = result.tree or _last_seen_tree(repo, ledger, lot)
    parent = next((oid for oid in (head, lot.base) if oid and repo.objects.info(oid)), None)
    if tree or parent:
        with writing(repo, ledger) as lock:
            ref = keep(repo, repo.git.holding(lock), "abandoned", tree, parent)
        result.commit = repo.ref(ref)
        result.notes.append(f"its work is kept for {KEPT_DAYS} days as {ref}")
