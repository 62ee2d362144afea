"""The presence check: a dispatch whose worker stopped with no verdict gets an error for one.

It runs at every stop of an agent, so it starts no git and imports nothing heavy.
"""

import json
import os
import time

# In the git directory of a worktree where a lot was started. It goes with a removed worktree, whose name git
# may give to a new one.
CLAIM_MARK = "lot-claim"
SKIPPED = "the worker stopped without running 'git lot verify'"

_PATIENCE = 2  # seconds, for a locked ledger; `next` finds a missing verdict too
_UNGATED = """
SELECT dispatches.id, lot, name, expect FROM dispatches JOIN lots ON lots.id = lot
WHERE dispatches.worktree = ? AND result IS NULL AND gated_by = 'worker' AND expect != 'opinion'
AND NOT EXISTS (SELECT 1 FROM verdicts WHERE dispatch = dispatches.id)
"""
_MAY_HAVE_NEWS = """
SELECT 1 FROM revisions WHERE key = '' AND worktree = ?1 UNION ALL SELECT 1 FROM waived_tests
UNION ALL SELECT 1 FROM (SELECT body FROM verdicts WHERE worktree = ?1 ORDER BY id DESC LIMIT 20)
WHERE instr(body, '"tests_changed":["') OR instr(body, '"revised":["') OR instr(body, '"suppressions":[{')
"""
_STAMP = "INSERT INTO verdicts (worktree, lot, dispatch, is_final, at, body) VALUES (?, ?, ?, 0, ?, ?)"


def _path_in(file: str, prefix: bytes = b"") -> str:
    with open(file, "rb") as pointer:
        path = os.fsdecode(pointer.read(65536).removeprefix(prefix).rstrip(b"\r\n"))
    return os.path.normpath(os.path.join(os.path.dirname(file), path))


def _git_dirs(directory: str) -> tuple[str, str] | None:
    """Return the worktree's git directory and the common one, or None if there is no ledger.

    A submodule or nested clone with no ledger counts as the repository that holds it.
    """
    directory = os.path.realpath(directory, strict=True)
    while True:
        own = common = os.path.join(directory, ".git")
        if os.path.isfile(own):
            own = common = _path_in(own, b"gitdir: ")
        if os.path.isfile(f"{own}/commondir"):
            common = _path_in(f"{own}/commondir")
        if os.path.isdir(f"{common}/lot"):
            return own, common
        if directory == (directory := os.path.dirname(directory)):
            return None


def check_presence(directory: str, *, stamp: bool = True) -> bool:
    """Record an error for each dispatch whose worker stopped with no verdict, if `stamp` is set.

    Return True if the ledger shows something that the person may need to be told. Raise if it can't be written.
    """
    if (found := _git_dirs(directory)) is None:
        return False
    own, common = found
    stamp = stamp and os.path.exists(f"{own}/{CLAIM_MARK}")
    import sqlite3

    from git_lot.ledger import schema

    if not os.path.isfile(file := f"{common}/lot/{schema.FILE_NAME}"):
        return False
    worktree = "" if own == common else os.path.basename(own).encode(errors="backslashreplace").decode()
    ledger = sqlite3.connect(file, timeout=_PATIENCE, isolation_level=None)
    try:
        if (version := schema.version_of(ledger)) > len(schema.MIGRATIONS):
            raise ValueError(f"the ledger has the later format {version}")
        ledger.execute("PRAGMA synchronous = NORMAL")
        ledger.execute("BEGIN IMMEDIATE")
        for dispatch, lot, name, expect in ledger.execute(_UNGATED, (worktree,)).fetchall() if stamp else ():
            problem = {"code": "gate-skipped", "message": SKIPPED, "hint": "git lot verify"}
            body = {"verdict": "error", "lot": name, "expect": expect, "problems": [problem]}
            ledger.execute(_STAMP, (worktree, lot, dispatch, time.time(), json.dumps(body)))
        ledger.execute("COMMIT")
        is_older = version < len(schema.MIGRATIONS)
        return is_older or ledger.execute(_MAY_HAVE_NEWS, (worktree,)).fetchone() is not None
    finally:
        ledger.close()
