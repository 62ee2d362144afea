"""Every attempt of a test gate, and the tests that they have shown to be flaky."""

import time

from git_lot.ledger.database import Database, encode
from git_lot.rules.attempts import Attempt
from git_lot.rules.receipts import FlakyTest


class Attempts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, gate: str, tree: str, setting: str, attempt: Attempt) -> None:
        """Store an attempt. `setting` digests all else that decides a run, so a new package makes no test flaky."""
        failed_log = attempt.log if attempt.failed else None
        self._database.insert(
            "attempts", gate=gate, tree=tree, setting=setting, failed_log=failed_log, body=encode(attempt)
        )

    def of(self, gate: str, tree: str, setting: str) -> list[Attempt]:
        query = "SELECT id, body FROM attempts WHERE gate = ? AND tree = ? AND setting = ? ORDER BY id"
        return list(self._database.decoded(Attempt, "an attempt", query, gate, tree, setting).values())

    def forget_passes(self, gate: str, tree: str) -> None:
        self._database.rows(
            "DELETE FROM attempts WHERE gate = ? AND tree = ? AND failed_log IS NULL", gate, tree
        )

    def has_failure(self, gate: str, tree: str) -> bool:
        query = "SELECT 1 FROM attempts WHERE gate = ? AND tree = ? AND failed_log IS NOT NULL"
        return bool(self._database.value(query, gate, tree))

    def note_flaky(self, test: FlakyTest, tree: str, *, is_new: bool) -> None:
        """Record a flaky test. `is_new` means that it is flaky on that tree and not on its base."""
        names = {"gate": test.gate, "test": test.test, "tree": tree}
        self._database.insert("flaky", **names, is_new=is_new, at=time.time(), body=encode(test))

    def note_fixed(self, gate: str, test: str) -> None:
        self._database.rows("DELETE FROM flaky WHERE gate = ? AND test = ? AND is_new", gate, test)

    def flaky_ids(self, gate: str, *, is_new: bool) -> set[str]:
        query = "SELECT test FROM flaky WHERE gate = ? AND is_new = ?"
        return {test for (test,) in self._database.rows(query, gate, is_new)}

    def flaky_tests(self) -> list[FlakyTest]:
        """Return one record for each flaky test and tree, oldest first."""
        query = "SELECT rowid, body FROM flaky ORDER BY at"
        return list(self._database.decoded(FlakyTest, "a flaky test", query).values())
