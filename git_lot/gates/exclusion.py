"""Keeps apart the runs that could disturb each other, in any worktree or process of the repository."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from git_lot.gates.job import Job
from git_lot.gates.process import Cancellation
from git_lot.repo.files import content_of
from git_lot.repo.locks import locked
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.progress import Progress

_POLL_SECONDS = 0.02
_QUIET_SECONDS = 0.5


class Turns:
    """The locks that one job's run waits for."""

    def __init__(self, repo: Repository, job: Job, progress: Progress, cancellation: Cancellation) -> None:
        self._repo, self._job, self._progress, self._cancellation = repo, job, progress, cancellation

    @contextmanager
    def among_own_runs(self) -> Iterator[None]:
        """Wait for the gate's other runs, since a suite may own a database or a port."""
        job = self._job
        with ExitStack() as held:
            if job.suite.runners:
                lock = self._repo.cache / "suites" / f"{digest(job.name)[:16]}.lock"
                self._wait_for(held, lock, "a suite runs only once at a time", is_shared=job.may_overlap)
            yield

    @contextmanager
    def among_gates(self) -> Iterator[None]:
        """Wait for an `exclusive` gate, or as one for all others.

        Each running gate holds a numbered lock. To take one it passes the entrance lock, which an exclusive gate
        keeps from then until it ends. So no gate starts while that one waits for the others, or runs.
        """
        repo, why = self._repo, "one of them is exclusive"
        # An audit leaves nothing in a repository that has no ledger.
        directory = (repo.state_dir if repo.state_dir.is_dir() else repo.cache) / "running"
        with ExitStack() as held, ExitStack() as entrance:
            self._wait_for(entrance, directory / "entrance.lock", why)
            if self._job.gate.exclusive:
                for lock in directory.glob("[0-9]*.lock"):
                    self._wait_for(held, lock, why)
            else:
                self._name_holder(first_free_lock(held, directory)[0])
                entrance.close()
            yield

    def _wait_for(self, stack: ExitStack, lock: Path, why: str, *, is_shared: bool = False) -> None:
        report_at = time.monotonic() + _QUIET_SECONDS
        while _try_lock(stack, lock, is_shared=is_shared) is None:
            self._cancellation.check()
            if time.monotonic() > report_at:
                holder = os.fsdecode(content_of(lock.with_suffix(".holder")) or b"another gate")
                self._progress.note(f"'{self._job.name}' is waiting for {holder}, since {why}")
                report_at = float("inf")
            time.sleep(_POLL_SECONDS)
        self._name_holder(lock)

    def _name_holder(self, lock: Path) -> None:
        holder = f"'{self._job.name}' in '{self._repo.worktree or self._repo.git_dir}' (pid {os.getpid()})"
        with suppress(OSError):  # It only serves a message.
            lock.with_suffix(".holder").write_bytes(os.fsencode(holder))


def first_free_lock(stack: ExitStack, directory: Path, prefix: str = "") -> tuple[Path, int]:
    """Take the first of the numbered locks that nobody holds. Return its file and its descriptor."""
    locks = (directory / f"{prefix}{number}.lock" for number in count())
    return next((lock, held) for lock in locks if (held := _try_lock(stack, lock)) is not None)


def _try_lock(stack: ExitStack, lock: Path, *, is_shared: bool = False) -> int | None:
    try:
        return stack.enter_context(locked(lock, wait=False, is_shared=is_shared))
    except BlockingIOError:
        return None
