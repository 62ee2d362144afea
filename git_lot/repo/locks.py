"""File locks that end with their last holder, so a killed command leaves none to clean up."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from git_lot.repo.files import check_same_file, moved_or_deleted


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[int]:
    """Yield the descriptor, for children to inherit. Without `wait`, a held lock is BlockingIOError."""
    try:
        # Only one level, so that a repository or cache that has gone is not made again.
        path.parent.mkdir(exist_ok=True)
    except FileNotFoundError:
        raise moved_or_deleted(path.parent.parent) from None
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        check_same_file(descriptor, path)
        yield descriptor
    finally:
        os.close(descriptor)
