"""Removing old rows and logs from the ledger."""

import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from git_lot.ledger.ledger import Ledger

_DAY, _ATTEMPTS = 86400, 20_000
_OF_OPEN_LOT = "coalesce(lot IN (SELECT id FROM lots WHERE state = 'open'), 0)"


class Bounds(Struct, frozen=True):
    runs: int
    verdicts: int
    pins: int
    log_bytes: int
    idle_days: float


def trim(ledger: Ledger, bounds: Bounds) -> dict[str, int]:
    """Remove what exceeds the bounds, except what open lots need. Return how many of each kind went."""
    database = ledger.database
    with database.transaction():
        newest = "SELECT id FROM verdicts ORDER BY id DESC LIMIT ?"
        query = f"DELETE FROM verdicts WHERE id NOT IN ({newest}) AND NOT {_OF_OPEN_LOT} RETURNING 1"
        verdicts = database.rows(query, bounds.verdicts)
        open_lots = (lot for lot in ledger.lots() if lot.state == "open")
        in_use = [
            gate for lot in open_lots for verdict in ledger.lot_verdicts(lot.id) for gate in verdict.gates
        ]
        runs = database.rows("SELECT key, log FROM runs ORDER BY used DESC")
        old = {key for key, _ in runs[bounds.runs :]} - {key for gate in in_use for key in gate.run_keys}
        for key in old:
            ledger.runs.forget(key)
        database.rows("DELETE FROM memos WHERE at < ? AND key NOT LIKE 'landed %'", time.time() - 30 * _DAY)
        database.rows("DELETE FROM flaky WHERE at < ?", time.time() - 30 * _DAY)
        database.rows("DELETE FROM attempts WHERE id <= (SELECT max(id) FROM attempts) - ?", _ATTEMPTS)
    database.rows("PRAGMA incremental_vacuum")
    wanted = list(dict.fromkeys(log for key, log in runs if key not in old))
    failed = "SELECT failed_log FROM attempts WHERE failed_log IS NOT NULL ORDER BY id DESC LIMIT ?"
    wanted += {log for (log,) in database.rows(failed, bounds.runs)}.difference(wanted)
    logs = _trim_logs(ledger.runs.logs, wanted, {gate.log for gate in in_use}, bounds.log_bytes)
    return {"verdicts": len(verdicts), "runs": len(old), "logs": logs}


def _trim_logs(directory: Path, wanted: list[str], spared: set[str], room: int) -> int:
    """Delete the logs that are not wanted or don't fit, and return their number. `wanted` is newest first."""
    # A new log that no run names may be one whose run is just being recorded.
    settled = time.time() - (60 if room else 0)
    sizes = {}
    for file in directory.glob("*"):
        with suppress(FileNotFoundError):
            status = file.stat()
            if status.st_mtime < settled or file.name in wanted[:20]:
                sizes[file.name] = status.st_size
    for log in wanted:
        room -= sizes.get(log, 0)
        if room < 0:
            break
        spared.add(log)
    for name in sizes.keys() - spared:
        (directory / name).unlink(missing_ok=True)
    return len(sizes.keys() - spared)


def needed_trees(ledger: Ledger, bounds: Bounds) -> set[str | None]:
    """Return the snapshots that recent verdicts, open lots and uncommitted revisions name."""
    recent = "SELECT tree FROM verdicts WHERE at > ? GROUP BY tree ORDER BY max(id) DESC LIMIT ?"
    rows = ledger.database.rows(recent, time.time() - bounds.idle_days * _DAY, bounds.pins)
    rows += ledger.database.rows(f"SELECT tree FROM verdicts WHERE {_OF_OPEN_LOT}")
    rows += ledger.database.rows(f"SELECT tree FROM dispatches WHERE {_OF_OPEN_LOT}")
    rows += ledger.database.rows("SELECT tree FROM revisions WHERE key = ''")
    pinned = (tree for lot in ledger.lots() if lot.state == "open" for tree in (lot.pinned, lot.entered_tree))
    return {*(tree for (tree,) in rows), *pinned}
