"""Opening the ledger, and turning values into rows."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from git_lot.ledger import schema
from git_lot.repo.locks import locked
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress

T = TypeVar("T")


def encode(value: object) -> str:
    # Python's own encoder, because paths may hold bytes that are not UTF-8.
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def _storable(value: object) -> object:
    """Escape the surrogates that SQLite refuses. A branch or worktree may be named in any bytes."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


class Database:
    def __init__(self, directory: Path | None, progress: Progress) -> None:
        """Prepare a database that is opened on first use. With no directory, it is kept in memory."""
        self._directory, self._progress, self._lock = directory, progress, threading.RLock()
        self._unreadable: set[str] = set()

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        if self._directory is None:
            connection = schema.connect(":memory:")
            schema.migrate(connection)
            return connection
        try:
            return self._open(self._directory)
        except LotError as error:
            if error.code is not Code.LEDGER_DAMAGED:
                raise
            self._progress.note(str(error))
            return self._open(self._directory)

    def _open(self, directory: Path) -> sqlite3.Connection:
        with self._storage_errors(), locked(directory / "ledger.lock"):
            connection = schema.connect(str(directory / schema.FILE_NAME))
            schema.migrate(connection)
            version, known = schema.version_of(connection), len(schema.MIGRATIONS)
        if version > known:
            message = f"the ledger has format {version}, and this release reads up to {known}"
            raise LotError.of(Code.NEWER_FORMAT, message, "upgrade git-lot")
        return connection

    def close(self) -> None:
        with self._lock:
            if "_connection" in vars(self):
                self._connection.close()

    @contextmanager
    def _storage_errors(self) -> Iterator[None]:
        """Turn SQLite's errors about a damaged or unusable file into a `LotError`."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.ProgrammingError):
                raise
            name = error.sqlite_errorname
            is_malformed = str(error).startswith(("no such table", "malformed", "unsupported file format"))
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or is_malformed:
                raise self._set_aside(str(error)) from None
            if name == "SQLITE_ERROR" or isinstance(error, sqlite3.IntegrityError):
                raise
            hint = "check the free space and permissions there, then run the command again"
            raise LotError.of(
                Code.STORAGE, f"the ledger in '{self._directory}' can't be used: {error}", hint
            ) from None

    def _set_aside(self, reason: str) -> LotError:
        """Rename a damaged ledger and return the error to report. Commits and receipts are stored elsewhere."""
        aside = f"damaged-{time.time_ns()}.sqlite"
        for file in self._directory.glob(f"{schema.FILE_NAME}*") if self._directory else ():
            file.rename(file.with_name(aside + file.name.removeprefix(schema.FILE_NAME)))
        message = f"the ledger was damaged ({reason}), and is set aside as '{self._directory}/{aside}'"
        hint = "run the command again; started lots, approvals and uncommitted revisions must be made anew"
        return LotError.of(Code.LEDGER_DAMAGED, message, hint)

    def rows(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._storage_errors():
            return self._connection.execute(statement, [_storable(value) for value in values]).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        rows = self.rows(statement, *values)
        return rows[0][0] if rows else None

    def insert(self, table: str, **columns: object) -> int:
        """Insert or replace a row, and return its id. Table and column names must never come from a user."""
        marks = ", ".join("?" * len(columns))
        with self._lock:
            self.rows(
                f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({marks})", *columns.values()
            )
            return int(self.value("SELECT last_insert_rowid()"))

    def decode(self, body: object, kind: type[T], what: str) -> T | None:
        """Decode a stored value. Return None if it can't be read, as when a later release wrote it."""
        try:
            return msgspec.convert(json.loads(body) if isinstance(body, str | bytes) else body, kind)
        except (ValueError, TypeError, RecursionError) as error:
            if what not in self._unreadable:
                self._unreadable.add(what)
                self._progress.note(f"{what} in the ledger can't be read, and is left out: {error}")
            return None

    def first(self, kind: type[T], what: str, statement: str, *values: object) -> T | None:
        """Run a query for a body and decode its first row. Return None if that is missing or unreadable."""
        body = self.value(statement, *values)
        return None if body is None else self.decode(body, kind, what)

    def decoded(self, kind: type[T], what: str, statement: str, *values: object) -> dict[int, T]:
        """Run a query for an id and a body, and return the readable bodies by id."""
        found = ((number, self.decode(body, kind, what)) for number, body in self.rows(statement, *values))
        return {number: value for number, value in found if value is not None}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            self.rows("BEGIN IMMEDIATE")
            try:
                yield
            except BaseException:
                self._connection.rollback()
                raise
            self.rows("COMMIT")
