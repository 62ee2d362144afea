"""Sending lots to a remote: LFS objects first, then receipts, then the branch."""

import random
import time
from collections.abc import Iterable, Mapping, Sequence

from git_lot.ledger.receipts import Receipts
from git_lot.repo import lfs
from git_lot.repo import remote as remotes
from git_lot.repo.refs import notes_on, with_notes
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress

ATTEMPTS = 60


def back_off(attempt: int) -> None:
    """Sleep for a random time, so that clones that lost together do not try again together."""
    time.sleep(random.uniform(0, min(0.05 * 2**attempt, 2)))


def is_contended(error: LotError, attempt: int) -> bool:
    """Return True if a push should be tried again though the ref has not moved: another may hold its lock."""
    return error.code is Code.RACE_LOST and attempt < 6


class Publisher:
    def __init__(self, repo: Repository, progress: Progress, remote: str | None, *, dry_run: bool) -> None:
        self._progress, self._repo, self._remote = progress, repo, None if dry_run else remote
        self._sent: set[str] = set()
        self._pushed_notes: CommitId | None = None
        self.remarks: list[str] = []  # for the user

    @property
    def notes(self) -> CommitId | None:
        """Return the remote's notes commit, as far as we know it."""
        return self._pushed_notes or self._fetched_notes()

    def _fetched_notes(self) -> CommitId | None:
        return self._repo.ref(remotes.fetched_notes(self._remote)) if self._remote else None

    def send_content(self, commits: Sequence[CommitId]) -> int:
        """Upload the LFS objects that the commits bring, and return their number."""
        repo = self._repo
        pointers = lfs.pointers_in(repo, repo.objects.commits(list(commits)))
        if unsent := [pointer for pointer in pointers if pointer.oid not in self._sent]:
            with self._progress.activity(f"sending {len(unsent)} LFS object(s)"):
                lfs.ensure_present(repo, unsent, commits[-1])
                if self._remote:
                    lfs.upload(repo, self._remote, unsent, commits[-1])
            self._sent |= {pointer.oid for pointer in unsent}
        return len({pointer.oid for pointer in pointers})

    def send_receipts(self, blobs: Mapping[str, str], lease: tuple[str, str | None] | None = None) -> None:
        """Push the receipts on top of the remote's notes. Give up once the `lease`'s branch has left that commit."""
        if (remote := self._remote) is None or self.remarks:
            return
        repo, old, failures = self._repo, self._fetched_notes(), 0
        branch, tip = lease or (None, None)
        for _ in range(ATTEMPTS):
            new = with_notes(repo, old, blobs)
            error = None if new == old else remotes.push(repo, remote, remotes.NOTES, new, old)
            if error is None:
                self._pushed_notes = new
                return
            if remotes.fetch(repo, remote, branch) != tip:
                break
            if (now := self._fetched_notes()) == old:
                if error.code is Code.PUSH_REJECTED:
                    self.remarks.append(
                        f"'{remote}' refuses receipts, so they are only in this clone's {remotes.NOTES}; "
                        f"another clone gets them by: git fetch <this clone> {remotes.NOTES}:{remotes.NOTES}"
                    )
                    return
                if not is_contended(error, failures):
                    break
                failures += 1
                back_off(failures)
            old = now
        assert error
        raise error

    def send_missing_receipts(self, tips: Iterable[Commit]) -> list[str]:
        """Push the receipts of lots that reached the target by a plain push or a forge. Return notes for the user."""
        repo, theirs = self._repo, self._fetched_notes()
        blobs: dict[str, str] = {}
        try:
            for commit in tips if self._remote else ():
                receipts = Receipts(repo)
                while not notes_on(repo, theirs, commit.oid) and (found := receipts.blob(commit)):
                    blobs[commit.oid] = found[0]
                    if not (commit.parent and repo.objects.info(commit.parent)):
                        break
                    commit = repo.objects.commit(commit.parent)
            if not blobs:
                return []
            self.send_receipts(blobs)
        except LotError as error:
            return [f"the remote still lacks receipts: {error}"]
        return [] if self.remarks else [f"pushed {len(blobs)} receipt(s) that the remote lacked"]
