"""Files outside the tree that a gate's own runs keep changing, such as a history or a scratch database.

Each run would otherwise end the reuse of the one before, so that `done` after `verify` ran everything again.
"""

from git_lot.gates.outside import state_of
from git_lot.gates.record import Record
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.repo.repository import Repository

_STATES = Memo("states of files that a gate wrote", dict[str, list[str]])
_KEPT_STATES = 100


class OwnWrites:
    """The states in which the gate's runs have left each such file, since anyone else changed it."""

    def __init__(self, repo: Repository, ledger: Ledger, gate: str) -> None:
        self._ledger, self._gate = ledger, gate
        known = ledger.recall(_STATES, gate) or {}
        self._states = {path: states for path, states in known.items() if state_of(repo, path) == states[-1]}

    def explain(self, path: str, state: str) -> bool:
        """Return True if a run left the file in that state, and only later runs have changed it."""
        return state in self._states.get(path, ())

    def add(self, record: Record) -> None:
        """Note the states of the files that a run has changed. This object must be from before that run."""
        for path in record.written:
            self._states[path] = [*self._states.get(path, [])[-_KEPT_STATES:], record.states[path]]
        if record.written:
            self._ledger.remember(_STATES, self._gate, self._states)
