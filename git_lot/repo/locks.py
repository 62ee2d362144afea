"""File locks that end with their last holder, so a killed command leaves none to clean up."""

import fcntl
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from git_lot.repo.files import check_same_file, moved_or_deleted, writing_to
from git_lot.repo.tracing import traced

_QUIET_SECONDS = 1.0
_HOLDER_BYTES = 80
_listeners: list[Callable[[str], None]] = []


def report_waits_to(listener: Callable[[str], None]) -> None:
    """Have the listener called with a sentence, in another thread, when a wait for a lock lasts."""
    _listeners[:] = [listener]


@contextmanager
def locked(path: Path, *, wait: bool = True, is_shared: bool = False) -> Iterator[int]:
    """Hold the lock, and yield its descriptor for children. Without `wait`, a held lock is BlockingIOError."""
    kind = fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX
    try:
        # Only one level, so that a repository or cache that has gone is not made again.
        path.parent.mkdir(exist_ok=True)
    except FileNotFoundError:
        raise moved_or_deleted(path.parent.parent) from None
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise
            _wait_for(descriptor, path, kind)
        check_same_file(descriptor, path)
        _write_holder(descriptor)
        with writing_to(path.parent):
            yield descriptor
    finally:
        os.close(descriptor)


def _write_holder(descriptor: int) -> None:
    command = " ".join([os.path.basename(sys.argv[0]).replace("git-lot", "git lot"), *sys.argv[1:2]])
    record = os.fsencode(f"{os.getpid()} {command}").ljust(_HOLDER_BYTES)
    with suppress(OSError):  # A full disk must not keep `gc` from its locks.
        os.pwrite(descriptor, record[:_HOLDER_BYTES], 0)


def _wait_for(descriptor: int, path: Path, kind: int) -> None:
    def report() -> None:
        pid, _, command = os.fsdecode(os.pread(descriptor, _HOLDER_BYTES, 0)).strip().partition(" ")
        holder = f"'{command}' (pid {pid})" if pid else "another process"
        if pid != str(os.getpid()):
            for listener in _listeners:
                listener(f"waiting for {holder}, which holds '{path}'")

    timer = threading.Timer(_QUIET_SECONDS, report)
    timer.start()
    try:
        with traced(f"wait for {path}"):
            fcntl.flock(descriptor, kind)
    finally:
        timer.cancel()
        timer.join()
