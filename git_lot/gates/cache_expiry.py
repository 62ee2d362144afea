"""Removing what has lain unused in the cache."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from git_lot.repo.files import content_of, remove
from git_lot.repo.git import decode
from git_lot.repo.locks import locked
from git_lot.repo.repository import Repository

IDLE_DAYS = 14
_DAY = 86400


def _idle(paths: Iterable[Path], days: float, mark: str = "") -> list[Path]:
    found = []
    for path in paths:
        with suppress(FileNotFoundError):
            marked = path / mark if (path / mark).exists() else path
            if marked.stat().st_mtime <= time.time() - days * _DAY:
                found.append(path)
    return found


def _remove_unless_busy(path: Path, lock: Path) -> bool:
    try:
        with locked(lock, wait=False):
            remove(path)
    except BlockingIOError:
        return False
    return True


def expire_cache(repo: Repository, idle_days: float) -> int:
    removed = 0
    for cache in repo.cache.parent.iterdir():
        owner = content_of(cache / "owner")
        is_orphan = bool(owner) and not Path(decode(owner or b"")).exists()
        days = 0 if is_orphan else idle_days if cache == repo.cache else IDLE_DAYS
        for slot in _idle(filter(Path.is_dir, cache.glob("checkouts/*")), days, "used"):
            removed += _remove_unless_busy(slot, slot.with_suffix(".lock"))
        # A running gate may be using these, and it does not hold their locks.
        for shelf in _idle(
            filter(Path.is_dir, cache.glob("prepared/*")), days if is_orphan else max(days, 1)
        ):
            _remove_unless_busy(shelf, shelf.with_suffix(".lock"))
        for scratch in _idle(cache.glob("scratch/*"), days, "started"):
            _remove_unless_busy(scratch / "git", scratch / "lock")
        for leftover in _idle([*cache.glob("tmp*"), *cache.glob("logs/*")], 1):
            remove(leftover)
        if is_orphan and not any(path.is_dir() for path in cache.glob("checkouts/*")):
            remove(cache)
    return removed
