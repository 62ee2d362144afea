"""Bounds on what daily use leaves behind. Nothing of an open lot is touched."""

import time
from contextlib import suppress

from msgspec import Struct

from git_lot.gates.cache_expiry import expire_cache
from git_lot.lots.session import Session
from git_lot.repo.git import Git
from git_lot.repo.refs import KEPT, PINS, refs_below, set_own_refs
from git_lot.repo.repository import Repository

_DAY = 86400
KEPT_DAYS = 90


class Bounds(Struct, frozen=True):
    runs: int = 2000
    verdicts: int = 2000
    pins: int = 50
    log_bytes: int = 256_000_000
    idle_days: float = 14


EVERYTHING = Bounds(0, 0, 0, 0, 0)


def keep(repo: Repository, git: Git, kind: str, tree: str | None, parent: str | None) -> str:
    """Keep a commit, or a tree on top of it, reachable; gives the ref."""
    commit = parent
    if tree:
        nobody = git.configured("user.name=git lot", "user.email=lot@localhost")
        commit = nobody.text(
            "commit-tree", tree, *(["-p", parent] if parent else []), "-m", f"Kept by git lot: {kind}"
        )
    ref = f"{KEPT}{int(time.time())}-{kind}-{(commit or '')[:8]}"
    set_own_refs(repo, git, {ref: commit})
    return ref


def keep_within_bounds(session: Session) -> None:
    """Cheap when nothing is due: it collects after every hundred verdicts, or once a day."""
    ledger = session.ledger
    newest, now = ledger.database.value("SELECT coalesce(max(id), 0) FROM verdicts"), time.time()
    last = ledger.recall("collected", tuple[int, float])
    if last is None or newest - last[0] >= 100 or now - last[1] >= _DAY:
        ledger.remember("collected", (newest, now))
        if last:
            collect(session, Bounds())


def collect(session: Session, bounds: Bounds) -> dict[str, int]:
    removed = _trim_ledger(session, bounds) | _trim_refs(session, bounds)
    return removed | {"checkouts": expire_cache(session.repo, bounds.idle_days)}


def _trim_ledger(session: Session, bounds: Bounds) -> dict[str, int]:
    database, logs = session.ledger.database, session.ledger.runs.logs
    is_open = "coalesce(lot IN (SELECT id FROM lots WHERE state = 'open'), 0)"
    with database.transaction():
        newest = "SELECT id FROM verdicts ORDER BY id DESC LIMIT ?"
        verdicts = database.rows(
            f"DELETE FROM verdicts WHERE id NOT IN ({newest}) AND NOT {is_open} RETURNING 1", bounds.verdicts
        )
        gates = f"SELECT value FROM verdicts, json_each(body, '$.gates') WHERE {is_open}"
        needed = f"SELECT json_extract(value, '$.run') FROM ({gates})"
        newest = "SELECT key FROM runs ORDER BY used DESC LIMIT ?"
        runs = database.rows(
            f"DELETE FROM runs WHERE key NOT IN ({newest}) AND key NOT IN ({needed}) RETURNING 1", bounds.runs
        )
        database.rows("DELETE FROM memos WHERE at < ? AND key NOT LIKE 'landed %'", time.time() - 30 * _DAY)
        spared = {log for (log,) in database.rows(f"SELECT json_extract(value, '$.log') FROM ({gates})")}
        wanted = [log for (log,) in database.rows("SELECT log FROM runs ORDER BY used DESC")]
    database.rows("PRAGMA incremental_vacuum")
    sizes = {}
    for file in logs.glob("*"):
        with suppress(FileNotFoundError):
            # A new log may be one whose run is just being recorded.
            if (status := file.stat()).st_mtime < time.time() - (
                60 if bounds.log_bytes else 0
            ) or file.name in wanted[:20]:
                sizes[file.name] = status.st_size
    room = bounds.log_bytes
    for log in dict.fromkeys(wanted):
        if (room := room - sizes.get(log, 0)) < 0:
            break
        spared.add(log)
    for name in sizes.keys() - spared:
        (logs / name).unlink(missing_ok=True)
    return {"verdicts": len(verdicts), "runs": len(runs), "logs": len(sizes.keys() - spared)}


def _trim_refs(session: Session, bounds: Bounds) -> dict[str, int]:
    repo, database = session.repo, session.ledger.database
    with repo.writing() as git:
        recent = "SELECT tree FROM verdicts GROUP BY tree ORDER BY max(id) DESC LIMIT ?"
        needed = {tree for (tree,) in database.rows(recent, bounds.pins)}
        for lot in session.ledger.lots():
            if lot.state == "open":
                needed |= {lot.pinned, lot.entered_tree}
                needed |= {
                    tree for (tree,) in database.rows("SELECT tree FROM verdicts WHERE lot = ?", lot.id)
                }
                needed |= {dispatch.tree for dispatch in session.ledger.dispatches(lot.id)}
        needed |= {tree for (tree,) in database.rows("SELECT tree FROM revisions WHERE key = ''")}
        pins = [ref for ref, tree in refs_below(repo, PINS).items() if tree not in needed]
        # What was kept for the user goes only by age, like a reflog.
        oldest = f"{KEPT}{int(time.time() - KEPT_DAYS * _DAY)}"
        kept = [ref for ref in refs_below(repo, KEPT) if ref < oldest]
        set_own_refs(repo, git, dict.fromkeys(pins + kept))
    return {"pins": len(pins), "kept": len(kept)}
