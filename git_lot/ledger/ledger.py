"""This clone's state: lots, dispatches, verdicts, revisions, approvals and intents."""

import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

import msgspec

from git_lot.ledger.attempts import Attempts
from git_lot.ledger.database import Database, encode
from git_lot.ledger.memos import Memo
from git_lot.ledger.records import Dispatch, Intent, LotRecord, PendingRevision
from git_lot.ledger.runs import Runs
from git_lot.ledger.waivers import Waivers
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.progress import Progress
from git_lot.rules.results import Judgement
from git_lot.rules.revisions import Approval, Revision

T = TypeVar("T")
_SAID = Memo("note that was shown", bool)


class Ledger:
    def __init__(self, directory: Path | None, logs: Path, progress: Progress) -> None:
        self.database = Database(directory, progress)
        self.runs = Runs(self.database, logs)
        self.attempts, self.waivers = Attempts(self.database), Waivers(self.database)
        self.transaction = self.database.transaction

    @classmethod
    def of(cls, repo: Repository, progress: Progress, *, in_memory: bool = False) -> "Ledger":
        """Open the clone's ledger. One that is `in_memory` lasts for this command, and logs to the cache."""
        if in_memory:
            return cls(None, repo.cache / "logs", progress)
        return cls(repo.state_dir, repo.state_dir / "logs", progress)

    def close(self) -> None:
        self.database.close()

    def _last_lot(self, where: str, value: object) -> LotRecord | None:
        query = f"SELECT body FROM lots WHERE {where} ORDER BY id DESC LIMIT 1"
        return self.database.first(LotRecord, "a started lot", query, value)

    def open_lot(self, worktree: str) -> LotRecord | None:
        return self._last_lot("worktree = ? AND state = 'open'", worktree)

    def lot(self, number: int) -> LotRecord | None:
        return self._last_lot("id = ?", number)

    def last_lot(self, name: str) -> LotRecord | None:
        return self._last_lot("name = ?", name)

    def lots(self) -> list[LotRecord]:
        query = "SELECT id, body FROM lots ORDER BY id"
        return list(self.database.decoded(LotRecord, "a started lot", query).values())

    def save_lot(self, lot: LotRecord) -> None:
        """Store a lot, and give a new one its id. Call it in a transaction."""
        if not lot.id:
            self._end_unreadable_lot(lot.worktree)
            lot.id = self.database.insert("lots", name=lot.name)
        update = "UPDATE lots SET name = ?, worktree = ?, state = ?, body = ? WHERE id = ?"
        self.database.rows(update, lot.name, lot.worktree, lot.state, encode(lot), lot.id)
        if lot.state != "open":
            ended = "UPDATE dispatches SET result = 'error', reason = ? WHERE lot = ? AND result IS NULL"
            self.database.rows(ended, f"the lot was {lot.state}", lot.id)

    def _end_unreadable_lot(self, worktree: str) -> None:
        """Abandon an open lot that can't be read, since its rows would block a new lot in that worktree."""
        if self.open_lot(worktree) is None:
            self.database.rows(
                "UPDATE lots SET state = 'abandoned' WHERE worktree = ? AND state = 'open'", worktree
            )
            self.database.rows(
                "UPDATE dispatches SET result = 'error' WHERE worktree = ? AND result IS NULL", worktree
            )

    def abandon_lot(self, lot: LotRecord) -> None:
        """Abandon a lot and drop the revisions that were made for it. Call it in a transaction."""
        if lot.state == "open":
            self.database.rows("DELETE FROM revisions WHERE key = '' AND worktree = ?", lot.worktree)
        lot.state = "abandoned"
        self.save_lot(lot)

    def dispatches(self, lot: int) -> list[Dispatch]:
        columns = "id, lot, worktree, stage, expect, gated_by, tree, result, coalesce(reason, ''), routed_to"
        rows = self.database.rows(f"SELECT {columns} FROM dispatches WHERE lot = ? ORDER BY id", lot)
        fields = (dict(zip(Dispatch.__struct_fields__, row, strict=True)) for row in rows)
        return list(filter(None, (self.database.decode(row, Dispatch, "a dispatch") for row in fields)))

    def open_dispatch(self, lot: int) -> Dispatch | None:
        return next((dispatch for dispatch in self.dispatches(lot) if dispatch.result is None), None)

    def save_dispatch(self, dispatch: Dispatch) -> None:
        columns = msgspec.to_builtins(dispatch) | {"id": dispatch.id or None}
        dispatch.id = self.database.insert("dispatches", **columns)

    def add_verdict(
        self, worktree: str, judgement: Judgement, lot: int | None = None, dispatch: int | None = None
    ) -> None:
        self.database.insert(
            "verdicts",
            worktree=worktree,
            lot=lot,
            dispatch=dispatch,
            tree=judgement.tree,
            binding=judgement.binding,
            is_final=not judgement.partial and judgement.expect == "green",
            at=time.time(),
            body=encode(judgement),
        )

    def _last_verdict(self, where: str, *values: object) -> Judgement | None:
        """Return the newest matching verdict. An older one never stands in for one that can't be read."""
        query = f"SELECT body FROM verdicts WHERE {where} ORDER BY id DESC LIMIT 1"
        return self.database.first(Judgement, "a verdict", query, *values)

    def newest_verdict_id(self) -> int:
        return int(self.database.value("SELECT coalesce(max(id), 0) FROM verdicts"))

    def last_verdict(self, worktree: str) -> Judgement | None:
        return self._last_verdict("worktree = ?", worktree)

    def verdict_on(self, worktree: str, tree: str, binding: str) -> Judgement | None:
        """Return the last verdict on exactly this work that ran all gates and expected a pass."""
        return self._last_verdict(
            "worktree = ? AND tree = ? AND binding = ? AND is_final", worktree, tree, binding
        )

    def dispatch_verdict(self, dispatch: int) -> Judgement | None:
        return self._last_verdict("dispatch = ?", dispatch)

    def lot_verdicts(self, lot: int) -> list[Judgement]:
        query = "SELECT id, body FROM verdicts WHERE lot = ? ORDER BY id DESC LIMIT 1000"
        return list(reversed(self.database.decoded(Judgement, "a verdict", query, lot).values()))

    def add_revision(self, worktree: str, branch: str | None, tree: str, revision: Revision) -> int:
        """Store a pending revision and return its id. `tree` is the pinned snapshot that keeps its blobs."""
        return self.database.insert(
            "revisions", worktree=worktree, branch=branch or "", tree=tree, key="", body=encode(revision)
        )

    def pending_revisions(self, worktree: str, branch: str | None = None) -> list[PendingRevision]:
        query = "SELECT id, branch = ?, body FROM revisions WHERE key = '' AND worktree = ? ORDER BY id"
        return [
            PendingRevision(number, bool(is_from_branch), revision)
            for number, is_from_branch, body in self.database.rows(query, branch or "", worktree)
            if (revision := self.database.decode(body, Revision, "a revision"))
        ]

    def committed_revisions(self, keys: Collection[str]) -> dict[int, Revision]:
        """Return the revisions of the commits with these `Lot-Key`s, by id and oldest first."""
        query = "SELECT id, body FROM revisions WHERE key = ?"
        found: dict[int, Revision] = {}
        for key in filter(None, keys):
            found |= self.database.decoded(Revision, "a revision", query, key)
        return dict(sorted(found.items()))

    def commit_revisions(self, numbers: Collection[int], key: str) -> None:
        """File revisions under a commit's `Lot-Key`. They are copied, so a folded commit keeps its own."""
        copy = "INSERT INTO revisions (key, body) SELECT ?1, body FROM revisions WHERE id = ?2 AND key != ?1"
        for number in sorted(numbers):
            self.database.rows(copy, key, number)
            self.database.rows("DELETE FROM revisions WHERE id = ? AND key = ''", number)

    def drop_revision(self, number: int) -> None:
        self.database.rows("DELETE FROM revisions WHERE id = ?", number)

    def decide(self, statement: Revision | Approval, accepted: bool) -> None:
        """Record that this clone's user stands behind a revision or an approval, or has withdrawn it."""
        self.database.insert("decisions", digest=digest(statement), accepted=accepted)

    def decision(self, statement: Revision | Approval) -> bool | None:
        found = self.database.value("SELECT accepted FROM decisions WHERE digest = ?", digest(statement))
        return None if found is None else bool(found)

    def approval(self, lot: str) -> Approval | None:
        return self.database.first(Approval, "an approval", "SELECT body FROM approvals WHERE lot = ?", lot)

    def set_approval(self, lot: str, approval: Approval | None) -> None:
        with self.database.transaction():
            if approval is None and (withdrawn := self.approval(lot)):
                self.decide(withdrawn, False)
            self.database.insert("approvals", lot=lot, body=encode(approval) if approval else None)
            if approval:
                self.decide(approval, True)

    def add_intent(self, intent: Intent) -> int:
        # The ref that is about to move will outlast a power cut, so this must too.
        self.database.rows("PRAGMA synchronous = FULL")
        number = self.database.insert("intents", body=encode(intent))
        self.database.rows("PRAGMA synchronous = NORMAL")
        return number

    def intents(self) -> dict[int, Intent]:
        return self.database.decoded(Intent, "an unfinished move", "SELECT id, body FROM intents ORDER BY id")

    def close_intent(self, number: int) -> None:
        self.database.rows("DELETE FROM intents WHERE id = ?", number)

    def recall(self, memo: Memo[T], subject: object) -> T | None:
        found = self.database.value("SELECT value FROM memos WHERE key = ?", memo.key(subject))
        return None if found is None else self.database.decode(found, memo.kind, "a remembered fact")

    def remember(self, memo: Memo[T], subject: object, value: T | None) -> None:
        self.database.insert("memos", key=memo.key(subject), value=encode(value), at=time.time())

    def unsaid(self, notes: Collection[str]) -> list[str]:
        """Return the notes that this clone has not shown yet, and count them as shown."""
        new = [note for note in dict.fromkeys(notes) if not self.recall(_SAID, note)]
        for note in new:
            self.remember(_SAID, note, True)
        return new

    def recall_or_find(self, memo: Memo[T], subject: object, find: Callable[[], T]) -> T:
        """Return a fact about a subject that never changes, finding it only the first time."""
        if (value := self.recall(memo, subject)) is None:
            self.remember(memo, subject, value := find())
        return value
