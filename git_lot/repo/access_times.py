"""Telling which files were read, by giving them an access time that any read replaces."""

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from git_lot.repo.files import remove
from git_lot.rules.trees import Tree

UNREAD = 10**18  # in nanoseconds; the code that we inject into Python and node knows it too
PROBE = "read-probe"
_PROBE_BYTES = 65536  # whole blocks


def mark_unread(directory: Path, paths: Iterable[str]) -> None:
    """Give the files the access time `UNREAD`, which also renews their change times.

    A file that can't be marked counts as read.
    """
    for path in paths:
        place = f"{directory}/{path}"
        with suppress(OSError):
            os.utime(place, ns=(UNREAD, os.lstat(place).st_mtime_ns), follow_symlinks=False)


def was_read(path: Path | str) -> bool:
    """Return True if the file was read since `mark_unread`, or is gone. A link is read when it is followed."""
    try:
        return os.lstat(path).st_atime_ns != UNREAD
    except OSError:
        return True


def is_only_read(path: Path, since: int) -> bool:
    """Return True for a file that has not changed since that time, so that it can only have been read."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_ctime_ns <= since


def unread_file(directory: Path) -> Path:
    """Make a file in the directory that is marked as unread."""
    probe = directory / PROBE
    remove(probe)
    probe.write_bytes(bytes(_PROBE_BYTES))
    mark_unread(directory, [probe.name])
    return probe


def can_tell_reads(directory: Path) -> bool:
    """Return True if the file system keeps access times, and lists the inode numbers that `stat` gives."""
    probe = unread_file(directory)
    is_marked = not was_read(probe)
    probe.read_bytes()
    with os.scandir(directory) as entries:
        is_listed = any(entry.inode() == probe.stat().st_ino for entry in entries)
    return is_marked and is_listed and was_read(probe)


def can_tell_copies(directory: Path) -> bool:
    """Return True if a copy counts as a read. On Btrfs and XFS the kernel shares the blocks, and reads none."""
    if not hasattr(os, "copy_file_range"):
        return True
    probe = unread_file(directory)
    with suppress(OSError), probe.open("rb") as source, probe.with_suffix(".copy").open("wb") as copy:
        os.copy_file_range(source.fileno(), copy.fileno(), _PROBE_BYTES)
    return was_read(probe)


def paths_of_inodes(root: Path, tree: Tree, inodes: Collection[int]) -> set[str]:
    """Return those of the tree's files in a checkout that have one of these inode numbers."""
    found, prefixes = set(), [""] if inodes else []
    for prefix in prefixes:
        with os.scandir(root / prefix) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if tree.entry(prefix + entry.name):
                        prefixes.append(f"{prefix}{entry.name}/")
                elif entry.inode() in inodes:
                    found.add(prefix + entry.name)
    return found
