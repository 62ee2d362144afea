"""Bounds on what daily use leaves behind. Nothing of an open lot is touched."""

import time

from git_lot.gates.cache_expiry import IDLE_DAYS, expire_cache
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.ledger.trimming import Bounds, needed_trees, trim
from git_lot.repo.kept import expired_refs
from git_lot.repo.refs import PINS, refs_below, set_own_refs
from git_lot.repo.repository import Repository

_LAST_UPKEEP = Memo("last upkeep", tuple[int, float])  # the newest verdict then, and the time
USUAL = Bounds(runs=2000, verdicts=2000, pins=50, log_bytes=256_000_000, idle_days=IDLE_DAYS)
EVERYTHING = Bounds(runs=0, verdicts=0, pins=0, log_bytes=0, idle_days=0)


def collect_if_due(repo: Repository, ledger: Ledger) -> None:
    """Collect after every hundred verdicts, or once a day."""
    newest, now = ledger.newest_verdict_id(), time.time()
    last = ledger.recall(_LAST_UPKEEP, None)
    if last is None or newest - last[0] >= 100 or now - last[1] >= 86400:
        ledger.remember(_LAST_UPKEEP, None, (newest, now))
        if last:
            collect(repo, ledger, USUAL)


def collect(repo: Repository, ledger: Ledger, bounds: Bounds) -> dict[str, int]:
    """Remove what lies beyond the bounds, and return how much of each kind."""
    removed = trim(ledger, bounds)
    with repo.writing() as git:
        needed = needed_trees(ledger, bounds)
        pins = [ref for ref, tree in refs_below(repo, PINS).items() if tree not in needed]
        kept = expired_refs(repo)  # What was kept for the user goes only by age, like a reflog.
        set_own_refs(repo, git, dict.fromkeys(pins + kept))
    return removed | {"pins": len(pins), "kept": len(kept), "checkouts": expire_cache(repo, bounds.idle_days)}
