"""Removes what has lain unused in the cache."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from git_lot.gates.surroundings import remove_abandoned
from git_lot.repo.files import content_of, remove
from git_lot.repo.git import decode
from git_lot.repo.locks import locked
from git_lot.repo.repository import Repository
from git_lot.repo.tracing import traced

IDLE_DAYS = 14
_DAY = 86400


def expire_cache(repo: Repository, idle_days: float) -> int:
    """Remove what is idle, and return the number of checkouts removed. Other repositories' caches get `IDLE_DAYS`."""
    removed = 0
    with traced("expire the cache"):
        for cache in repo.cache.parent.iterdir():
            owner = content_of(cache / "owner")
            if owner and not Path(decode(owner)).exists():
                removed += _expire(cache, days=0, prepared_days=0)
                if not _directories(cache / "checkouts"):
                    remove(cache)
            else:
                days = idle_days if cache == repo.cache else IDLE_DAYS
                # A running gate may be using prepared dependencies, and it does not hold their locks.
                removed += _expire(cache, days, prepared_days=max(days, 1))
        remove_abandoned(repo)
    return removed


def _expire(cache: Path, days: float, prepared_days: float) -> int:
    removed = 0
    for checkout in _idle(_directories(cache / "checkouts"), days, "used"):
        removed += _remove_unless_locked(checkout.with_suffix(".lock"), checkout)
    for prepared in _idle(_directories(cache / "prepared"), prepared_days):
        # The record goes first, so that what a kill leaves is not taken for complete.
        _remove_unless_locked(prepared.with_suffix(".lock"), prepared / "record", prepared)
    for scratch in _idle(cache.glob("scratch/*"), days, "started"):
        _remove_unless_locked(scratch / "lock", scratch / "git")
    for leftover in _idle([*cache.glob("tmp*"), *cache.glob("logs/*"), *cache.glob("memos/*")], 1):
        remove(leftover)
    return removed


def _directories(parent: Path) -> list[Path]:
    return [path for path in parent.glob("*") if path.is_dir()]


def _idle(paths: Iterable[Path], days: float, marker: str = "") -> list[Path]:
    """Return the paths last used that long ago, by the time of the file `marker` inside, or else by their own."""
    found = []
    for path in paths:
        with suppress(FileNotFoundError):
            timed = path / marker if (path / marker).exists() else path
            if timed.stat().st_mtime <= time.time() - days * _DAY:
                found.append(path)
    return found


def _remove_unless_locked(lock: Path, *paths: Path) -> bool:
    try:
        with locked(lock, wait=False):
            for path in paths:
                remove(path)
    except BlockingIOError:
        return False
    return True
