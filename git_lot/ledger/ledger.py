"""This clone's state: lots, dispatches, verdicts, revisions, approvals and intents."""

import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

import msgspec

from git_lot.ledger.attempts import Attempts
from git_lot.ledger.database import Database, encode
from git_lot.ledger.records import Dispatch, Intent, LotRecord, PendingRevision
from git_lot.ledger.runs import Runs
from git_lot.ledger.waivers import Waivers
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.progress import Progress
from git_lot.rules.results import Judgement
from git_lot.rules.revisions import Approval, Revision

T = TypeVar("T")


class Ledger:
    def __init__(self, directory: Path | None, logs: Path, progress: Progress) -> None:
        self.database = Database(directory, progress)
        self.runs = Runs(self.database, logs)
        self.attempts, self.waivers = Attempts(self.database), Waivers(self.database)
        self.transaction = self.database.transaction

    @classmethod
    def of(cls, repo: Repository, progress: Progress, *, in_memory: bool = False) -> "Ledger":
        """`in_memory`, runs are remembered for this command only, and their logs go to the cache."""
        if in_memory:
            return cls(None, repo.cache / "logs", progress)
        return cls(repo.state_dir, repo.state_dir / "logs", progress)

    def close(self) -> None:
        self.database.close()

    def _lots(self, where: str, *values: object) -> list[LotRecord]:
        query = f"SELECT id, body FROM lots WHERE {where} ORDER BY id"
        return list(self.database.decoded(LotRecord, "a started lot", query, *values).values())

    def open_lot(self, worktree: str) -> LotRecord | None:
        return next(iter(self._lots("worktree = ? AND state = 'open'", worktree)), None)

    def lot(self, number: int) -> LotRecord | None:
        return next(iter(self._lots("id = ?", number)), None)

    def last_lot(self, name: str) -> LotRecord | None:
        return next(iter(self._lots("id = (SELECT max(id) FROM lots WHERE name = ?)", name)), None)

    def lots(self) -> list[LotRecord]:
        return self._lots("1")

    def save_lot(self, lot: LotRecord) -> None:
        """A new lot gets its id. Call it in a transaction."""
        if not lot.id:
            self._end_unreadable_lot(lot.worktree)
            lot.id = self.database.insert("lots", name=lot.name)
        update = "UPDATE lots SET name = ?, worktree = ?, state = ?, body = ? WHERE id = ?"
        self.database.rows(update, lot.name, lot.worktree, lot.state, encode(lot), lot.id)
        if lot.state != "open":
            ended = "UPDATE dispatches SET result = 'error', reason = ? WHERE lot = ? AND result IS NULL"
            self.database.rows(ended, f"the lot was {lot.state}", lot.id)

    def _end_unreadable_lot(self, worktree: str) -> None:
        """Its rows would keep the worktree from having another lot."""
        if self.open_lot(worktree) is None:
            self.database.rows(
                "UPDATE lots SET state = 'abandoned' WHERE worktree = ? AND state = 'open'", worktree
            )
            self.database.rows(
                "UPDATE dispatches SET result = 'error' WHERE worktree = ? AND result IS NULL", worktree
            )

    def abandon_lot(self, lot: LotRecord) -> None:
        """With the revisions that were made for it. Call it in a transaction."""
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
        dispatch.id = self.database.insert(
            "dispatches", **msgspec.to_builtins(dispatch) | {"id": dispatch.id or None}
        )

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

    def _verdicts(self, where: str, most: int, *values: object) -> list[Judgement]:
        """An older verdict never stands in for one that can't be read."""
        query = f"SELECT id, body FROM verdicts WHERE {where} ORDER BY id DESC LIMIT {most}"
        return list(reversed(self.database.decoded(Judgement, "a verdict", query, *values).values()))

    def newest_verdict_id(self) -> int:
        return int(self.database.value("SELECT coalesce(max(id), 0) FROM verdicts"))

    def last_verdict(self, worktree: str) -> Judgement | None:
        return next(iter(self._verdicts("worktree = ?", 1, worktree)), None)

    def verdict_on(self, worktree: str, tree: str, binding: str) -> Judgement | None:
        """The last whole, green-expecting verdict on exactly this work."""
        where = "worktree = ? AND tree = ? AND binding = ? AND is_final"
        return next(iter(self._verdicts(where, 1, worktree, tree, binding)), None)

    def dispatch_verdict(self, dispatch: int) -> Judgement | None:
        return next(iter(self._verdicts("dispatch = ?", 1, dispatch)), None)

    def lot_verdicts(self, lot: int) -> list[Judgement]:
        return self._verdicts("lot = ?", 1000, lot)

    def add_revision(self, worktree: str, branch: str | None, tree: str, revision: Revision) -> int:
        """`tree` is the pinned snapshot that keeps the revision's blobs."""
        return self.database.insert(
            "revisions", worktree=worktree, branch=branch or "", tree=tree, key="", body=encode(revision)
        )

    def pending_revisions(self, worktree: str, branch: str | None = None) -> list[PendingRevision]:
        pending = "FROM revisions WHERE key = '' AND worktree = ?"
        revisions = self.database.decoded(
            Revision, "a revision", f"SELECT id, body {pending} ORDER BY id", worktree
        )
        own = (
            self.database.rows(f"SELECT id {pending} AND branch = ?", worktree, branch or "")
            if revisions
            else []
        )
        return [PendingRevision(number, (number,) in own, revision) for number, revision in revisions.items()]

    def committed_revisions(self, keys: Collection[str]) -> dict[int, Revision]:
        found: dict[int, Revision] = {}
        for key in filter(None, keys):
            found |= self.database.decoded(
                Revision, "a revision", "SELECT id, body FROM revisions WHERE key = ?", key
            )
        return dict(sorted(found.items()))

    def commit_revisions(self, numbers: Collection[int], key: str) -> None:
        """Copies, so that a commit that was folded into this one keeps its own."""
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
        body = self.database.value("SELECT body FROM approvals WHERE lot = ?", lot)
        return self.database.decode(body, Approval, "an approval") if body else None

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

    def recall(self, key: str, kind: type[T]) -> T | None:
        found = self.database.value("SELECT value FROM memos WHERE key = ?", key)
        return None if found is None else self.database.decode(found, kind, "a remembered fact")

    def remember(self, key: str, value: object) -> None:
        self.database.insert("memos", key=key, value=encode(value), at=time.time())

    def memo(self, key: str, kind: type[T], work: Callable[[], T]) -> T:
        """A fact about objects that never change, worked out once."""
        if (value := self.recall(key, kind)) is None:
            self.remember(key, value := work())
        return value
