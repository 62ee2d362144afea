"""Started lots, and the claim that keeps each to one worktree."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from git_lot.ledger.ledger import Ledger
from git_lot.ledger.presence import CLAIM_MARK
from git_lot.ledger.records import LotRecord
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError, Problem

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def seconds_in(duration: str, source: str) -> int:
    """Return the seconds of a duration such as `1h30m`. `source` names it in the error."""
    if not re.fullmatch(r"(\d{1,6}[smhdw]){1,5}", duration):
        message = f"{source} is '{duration}', which is no duration"
        raise LotError.of(Code.USAGE, message, "write it like 30m, 8h or 2d")
    return sum(int(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+)(\w)", duration))


def not_actionable(message: str, hint: str = "see the plan: git lot status") -> LotError:
    return LotError.of(Code.NOT_ACTIONABLE, message, hint)


def require_no_dispatch(ledger: Ledger, lot: LotRecord | None) -> None:
    if lot and (dispatch := ledger.open_dispatch(lot.id)):
        message = f"the stage '{dispatch.stage}' is with a worker"
        raise LotError.of(Code.DISPATCH_OPEN, message, "the operator closes it first: git lot next --pause")


def lease_end(repo: Repository) -> float:
    return time.time() + seconds_in(repo.config.get("lot.lease") or "4h", "'lot.lease'")


def claim_mark(repo: Repository, worktree_id: str) -> Path:
    return repo.git_dir_of(worktree_id) / CLAIM_MARK


def is_orphaned(repo: Repository, lot: LotRecord) -> bool:
    """Return True if the lot's worktree was removed, even if another has taken its name."""
    return bool(lot.worktree) and not (claim_mark(repo, lot.worktree).exists() and repo.path_of(lot.worktree))


def worktree_of(repo: Repository, lot: LotRecord) -> Path | None:
    """Return the lot's worktree, or None if that no longer exists."""
    return None if is_orphaned(repo, lot) else repo.path_of(lot.worktree)


def holds_claim(repo: Repository, lot: LotRecord) -> bool:
    """Return True if it keeps others from starting the lot. A blocked one waits for the operator, however long."""
    is_current = lot.stage == "blocked" or lot.lease_ends > time.time()
    return lot.state == "open" and not lot.released and is_current and not is_orphaned(repo, lot)


def open_lot(repo: Repository, ledger: Ledger) -> LotRecord | None:
    """Return this worktree's started lot, and renew its lease."""
    if ledger.open_lot(repo.worktree_id) is None:
        return None
    with ledger.transaction():
        if (lot := ledger.open_lot(repo.worktree_id)) is None:
            return None
        if is_orphaned(repo, lot):
            ledger.abandon_lot(lot)
            return None
        lot.lease_ends = lease_end(repo)
        ledger.save_lot(lot)
    return lot


def named_lot(repo: Repository, ledger: Ledger, name: str | None) -> LotRecord:
    """Return the started lot of that name, or else this worktree's."""
    if name is None:
        lot = open_lot(repo, ledger)
    else:
        # A lot with no plan takes its branch's name, which may be a planned lot's too.
        namesakes = [lot for lot in ledger.lots() if lot.name == name]
        lot = max(namesakes, key=lambda lot: (lot.planned and lot.state != "abandoned", lot.id), default=None)
    if lot is None:
        message = f"'{name}' has not been started" if name else "no lot has been started in this worktree"
        raise not_actionable(message, "start one: git lot start <lot>")
    if lot.state == "abandoned":
        raise not_actionable(f"'{name}' was abandoned", f"start it anew: {start_command(lot)}")
    return lot


def start_command(lot: LotRecord) -> str:
    return f"git lot start {lot.name}" if lot.planned else "git lot start"


def claim_problems(repo: Repository, ledger: Ledger, lot: LotRecord | None) -> Iterator[Problem]:
    if lot is None:
        return
    current = open_lot(repo, ledger)
    if current is None or current.id != lot.id or current.released:
        hint = f"start it anew ({start_command(lot)}), or give it up here: git lot abandon"
        yield Problem(Code.CLAIM_LOST, f"this worktree no longer holds the claim on '{lot.name}'", hint)


def lot_at_work_on(repo: Repository, ledger: Ledger, commit: CommitId) -> LotRecord | None:
    """Return the started lot, in any worktree, that has this commit between its base and its tip."""
    for lot in ledger.lots():
        if lot.state != "open" or is_orphaned(repo, lot) or (lot.base and repo.is_ancestor(commit, lot.base)):
            continue
        head = f"worktrees/{lot.worktree}/HEAD" if lot.worktree else "main-worktree/HEAD"
        tips = filter(None, (repo.ref(head), lot.branch and repo.ref(lot.branch)))
        if any(repo.is_ancestor(commit, CommitId(tip)) for tip in tips):
            return lot
    return None
