"""Remembered gate runs and their logs. Only raw runs are kept, and the latest wins."""

import shutil
import time
import zlib
from pathlib import Path

from git_lot.ledger.database import Database, encode
from git_lot.rules.reports import Run
from git_lot.rules.results import GateResult


class Runs:
    def __init__(self, database: Database, logs: Path) -> None:
        self._database, self.logs = database, logs

    def get(self, key: str) -> Run | None:
        body = self._database.value("SELECT body FROM runs WHERE key = ?", key)
        try:
            return self._database.decode(zlib.decompress(body), Run, "a run") if body else None
        except (zlib.error, TypeError):
            return None

    def of(self, line: GateResult) -> list[Run]:
        """Return the run behind a verdict's line, or all the parts of a split one. Empty if any is gone."""
        found = [run for run in map(self.get, line.run_keys) if run]
        return found if len(found) == len(line.run_keys) else []

    def ingredients(self, key: str) -> dict[str, str] | None:
        """Return what the run depends on: the parts of its key, and what it turned out to need beyond them."""
        return self._database.first(
            dict[str, str], "a run", "SELECT ingredients FROM runs WHERE key = ?", key
        )

    def latest(self, prefix: str, limit: int) -> list[tuple[str, str]]:
        """Return the key and tree of the last stored runs whose keys have this prefix, newest first."""
        query = (
            "SELECT key, tree FROM runs WHERE rowid IN"
            " (SELECT rowid FROM runs WHERE key > ?1 AND key < ?1 || 'g' ORDER BY rowid DESC LIMIT ?2)"
            " ORDER BY rowid DESC"
        )
        return self._database.rows(query, prefix, limit)

    def add_ingredient(self, key: str, name: str, state: str) -> None:
        with self._database.transaction():
            if ingredients := self.ingredients(key):
                changed = encode(ingredients | {name: state})
                self._database.rows("UPDATE runs SET ingredients = ? WHERE key = ?", changed, key)

    def mark_used(self, key: str) -> None:
        self._database.rows("UPDATE runs SET used = ?1 WHERE key = ?2 AND used < ?1 - 3600", time.time(), key)

    def forget(self, key: str) -> None:
        self._database.rows("DELETE FROM runs WHERE key = ?", key)

    def put(self, key: str, gate: str, ingredients: dict[str, str], run: Run, output: Path) -> None:
        # Without its parents: a repository that was moved meanwhile must not be made again.
        self.logs.mkdir(exist_ok=True, mode=0o700)
        if not self.log(run.log).exists():
            draft = self.logs / f"{key}.tmp"
            shutil.move(output, draft)
            draft.replace(self.log(run.log))
        self.log(run.log).touch()
        self._database.insert(
            "runs",
            key=key,
            gate=gate,
            tree=ingredients["tree"],
            log=run.log,
            used=time.time(),
            ingredients=encode(ingredients),
            body=zlib.compress(encode(run).encode(), 1),
        )

    def log(self, digest: str) -> Path:
        return self.logs / digest

    def latest_ingredients(self, gate: str, limit: int) -> list[dict[str, str]]:
        """Return the ingredients of the gate's last runs, newest first."""
        query = (
            "SELECT ingredients FROM runs WHERE rowid IN"
            " (SELECT rowid FROM runs WHERE gate = ? ORDER BY rowid DESC LIMIT ?) ORDER BY rowid DESC"
        )
        rows = self._database.rows(query, gate, limit)
        return [self._database.decode(text, dict[str, str], "a run") or {} for (text,) in rows]
