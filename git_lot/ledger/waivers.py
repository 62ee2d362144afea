"""The waivers that were made in this clone. They outlast the lot that they were made for."""

from git_lot.ledger.database import Database, encode
from git_lot.rules.revisions import Revision, Waiver


class Waivers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, revision: Revision) -> None:
        """Store a waiver, which replaces earlier ones for its tests. Call it in a transaction."""
        number = self._database.insert("waivers", body=encode(revision))
        for gate, tests in revision.waived.items():
            for test in tests:
                self._database.insert("waived_tests", gate=gate, test=test, waiver=number)

    def standing(self) -> list[Waiver]:
        """Return the waivers that still apply, each with the tests for which it has not ended."""
        tests: dict[int, dict[str, list[str]]] = {}
        for number, gate, test in self._database.rows("SELECT waiver, gate, test FROM waived_tests"):
            tests.setdefault(number, {}).setdefault(gate, []).append(test)
        query = "SELECT id, body FROM waivers WHERE id IN (SELECT waiver FROM waived_tests) ORDER BY id"
        revisions = self._database.decoded(Revision, "a waiver", query) if tests else {}
        return [Waiver(revision, tests.get(number, {})) for number, revision in revisions.items()]

    def end(self, gate: str, test: str) -> None:
        self._database.rows("DELETE FROM waived_tests WHERE gate = ? AND test = ?", gate, test)
