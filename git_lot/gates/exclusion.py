"""Keeping an `exclusive` gate apart from every other gate of the repository, in any worktree or process.

Each running gate holds a numbered lock. To take one it passes the entrance lock, which an exclusive gate keeps
from then until it ends. So no gate starts while that one waits for the others, or runs.
"""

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
from git_lot.rules.progress import Progress

_POLL_SECONDS = 0.02
_QUIET_SECONDS = 0.5


@contextmanager
def turn_to_run(repo: Repository, job: Job, progress: Progress, cancellation: Cancellation) -> Iterator[None]:
    """Wait until the gate may run, and hold off those that must not run beside it."""
    # An audit leaves nothing in a repository that has no ledger.
    directory = (repo.state_dir if repo.state_dir.is_dir() else repo.cache) / "running"
    description = f"'{job.name}' in '{repo.worktree or repo.git_dir}' (pid {os.getpid()})"

    def wait_for(stack: ExitStack, lock: Path) -> None:
        report_at = time.monotonic() + _QUIET_SECONDS
        while not _try_lock(stack, lock, description):
            cancellation.check()
            if time.monotonic() > report_at:
                holder = os.fsdecode(content_of(lock.with_suffix(".holder")) or b"another gate")
                progress.note(f"'{job.name}' is waiting for {holder}, since one of them is exclusive")
                report_at = float("inf")
            time.sleep(_POLL_SECONDS)

    with ExitStack() as held, ExitStack() as entrance:
        wait_for(entrance, directory / "entrance.lock")
        if job.gate.exclusive:
            for lock in directory.glob("[0-9]*.lock"):
                wait_for(held, lock)
        else:
            next(number for number in count() if _try_lock(held, directory / f"{number}.lock", description))
            entrance.close()
        yield


def _try_lock(stack: ExitStack, lock: Path, holder: str) -> bool:
    try:
        stack.enter_context(locked(lock, wait=False))
    except BlockingIOError:
        return False
    with suppress(OSError):  # It only serves a message.
        lock.with_suffix(".holder").write_bytes(os.fsencode(holder))
    return True
