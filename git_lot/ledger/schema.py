"""The ledger's file and tables. The stop hook loads this, so it imports nothing heavy."""

import sqlite3

FILE_NAME = "ledger.sqlite"

_FORMAT_1 = """
CREATE TABLE runs (key TEXT PRIMARY KEY, gate TEXT, tree TEXT, log TEXT, used REAL, ingredients TEXT, body BLOB);
CREATE INDEX runs_by_gate ON runs (gate, tree, used);
CREATE INDEX runs_by_use ON runs (used);
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, worktree TEXT, lot INTEGER, dispatch INTEGER,
    tree TEXT, binding TEXT, is_final INTEGER, at REAL, body TEXT);
CREATE INDEX verdicts_by_worktree ON verdicts (worktree, id);
CREATE INDEX verdicts_by_dispatch ON verdicts (dispatch, id);
CREATE INDEX verdicts_by_lot ON verdicts (lot, id);
CREATE TABLE lots (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, worktree TEXT, state TEXT, body TEXT);
CREATE INDEX lots_by_name ON lots (name, id);
CREATE UNIQUE INDEX one_open_lot ON lots (worktree) WHERE state = 'open';
CREATE TABLE dispatches (
    id INTEGER PRIMARY KEY AUTOINCREMENT, lot INTEGER, worktree TEXT, stage TEXT, expect TEXT, gated_by TEXT,
    tree TEXT, result TEXT, reason TEXT, routed_to TEXT);
CREATE INDEX dispatches_by_lot ON dispatches (lot);
CREATE UNIQUE INDEX one_open_dispatch ON dispatches (worktree) WHERE result IS NULL;
CREATE TABLE revisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, worktree TEXT, branch TEXT, tree TEXT, key TEXT, body TEXT);
CREATE INDEX revisions_by_key ON revisions (key, worktree);
CREATE TABLE approvals (lot TEXT PRIMARY KEY, body TEXT);
CREATE TABLE decisions (digest TEXT PRIMARY KEY, accepted INTEGER);
CREATE TABLE intents (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT);
CREATE TABLE memos (key TEXT PRIMARY KEY, value TEXT, at REAL)
"""
_FORMAT_2 = """
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, gate TEXT, tree TEXT, setting TEXT, failed_log TEXT, body TEXT);
CREATE INDEX attempts_by_tree ON attempts (gate, tree);
CREATE TABLE flaky (
    gate TEXT, test TEXT, tree TEXT, is_new INTEGER, at REAL, body TEXT, PRIMARY KEY (gate, test, tree));
CREATE TABLE waivers (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT);
CREATE TABLE waived_tests (gate TEXT, test TEXT, waiver INTEGER, PRIMARY KEY (gate, test))
"""
# Step N takes a ledger from format N to N + 1. A released step is never edited: add another.
MIGRATIONS = [_FORMAT_1, _FORMAT_2]


def connect(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=120, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.text_factory = lambda text: text.decode(errors="replace")  # Damaged text costs only its row.
    return connection


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection) -> None:
    """Bring a new or an older ledger to the current format. Each step is kept whole or not at all."""
    version = version_of(connection)
    if version == 0:
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.execute("PRAGMA journal_mode = WAL")
    for number, step in enumerate(MIGRATIONS[version:], version + 1):
        try:
            connection.executescript(f"BEGIN IMMEDIATE; {step}; PRAGMA user_version = {number}; COMMIT")
        finally:
            connection.rollback()
