"""A checkout's own copies of borrowed directories, updated by difference.

They are kept beside the checkout and moved in only for the run, so that cleaning it need not skip them.
"""

import os
import shutil
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from git_lot.repo.files import remove, write_whole
from git_lot.rules.digests import digest
from git_lot.runners.environments.borrowed import Borrowed
from git_lot.runners.environments.files import copy, is_directory, names_in, remove_oldest_siblings
from git_lot.runners.environments.relocation import PathMap, relocate
from git_lot.runners.environments.scanning import ROOT, Listings, Scan, scan_directory

_MOST_PATCHED = 500  # past this many changed directories, and a quarter of all, one fresh copy is quicker
_COPIES_KEPT = 3  # of one path: worktrees take turns in a checkout, each with its own environment


class _LastUpdate(Struct):
    """The state of both sides when they last agreed."""

    path_map: str  # a digest
    source: Listings
    copy: Listings


class DirectoryCopy:
    def __init__(self, borrowed: Borrowed, store: Path, checkout: Path, root: Path) -> None:
        """Work out where the copy is kept, and where the gate finds it.

        `store` holds the checkout's copies, and `root` is the checkout as the gate sees it.
        """
        self._borrowed = borrowed
        self._home = store / digest(borrowed.path)[:16] / digest(str(borrowed.source))[:16]
        self._files = self._home / borrowed.source.name
        self._during_run = self._files if borrowed.is_outside else checkout.resolve() / borrowed.path
        self.seen_at = self._files if borrowed.is_outside else root / borrowed.path
        self._inode: int | None = None

    def update(self, source: Scan, path_map: PathMap) -> None:
        """Make the copy equal to the source again. If cut short, the next call sees what is left."""
        record, mapping = self._home / "last-update", digest(path_map.directories)
        outdated = self._outdated(record, mapping, source.listings)
        if not outdated:
            return
        total = len(source.listings)
        if len(outdated) == total or len(outdated) > max(_MOST_PATCHED, total / 4):
            remove(self._files)
            outdated = list(source.listings)
        self._home.mkdir(parents=True, exist_ok=True)
        remove_oldest_siblings(self._home, _COPIES_KEPT)
        self._copy(outdated, source.listings, path_map)
        write_whole(record, msgpack.encode(_LastUpdate(mapping, source.listings, self._listings())))

    def _listings(self) -> Listings:
        return scan_directory(self._files, self._borrowed.kind, self._home / "last-scan").listings

    def _outdated(self, record: Path, mapping: str, source: Listings) -> list[bytes]:
        """Return the directories that have changed on either side, parents first."""
        try:
            last = msgpack.decode(record.read_bytes(), type=_LastUpdate)
        except (FileNotFoundError, DecodeError):
            return list(source)
        if last.path_map != mapping or not is_directory(self._files):
            return list(source)
        own = self._listings()
        return [
            path
            for path, listing in source.items()
            if last.source.get(path) != listing or path not in own or last.copy.get(path) != own[path]
        ]

    def _copy(self, outdated: list[bytes], listings: Listings, path_map: PathMap) -> None:
        origin, copied_whole = self._borrowed.source.resolve(), set[bytes]()
        for directory in outdated:
            relative = os.fsdecode(directory)
            source, target = origin / relative, self._files / relative
            if directory != ROOT and directory.rpartition(b"/")[0] in copied_whole:
                copied_whole.add(directory)
            elif not is_directory(target):
                copy([source], target)
                copied_whole.add(directory)
            else:
                _replace_files(source, target, directory, listings)
            if is_directory(target):  # the source may have lost it since the scan
                relocate(target, source, self.seen_at / relative, path_map)

    def move_in(self) -> None:
        if self._during_run != self._files:
            remove(self._during_run)
            self._during_run.parent.mkdir(parents=True, exist_ok=True)
            self._inode = self._files.stat().st_ino
            self._files.rename(self._during_run)

    def move_out(self) -> None:
        """Take back the copy, if it is the very directory that we moved in: the gate may have left a link."""
        path = self._during_run
        if os.path.realpath(path) == str(path) and os.path.isdir(path) and path.stat().st_ino == self._inode:
            path.rename(self._files)


def _replace_files(source: Path, target: Path, directory: bytes, listings: Listings) -> None:
    """Copy one directory's own files again, keeping only those subdirectories that the source has."""
    target.chmod(0o700)
    for name in names_in(target):
        if directory + b"/" + os.fsencode(name) not in listings or not is_directory(target / name):
            remove(target / name)
    copy([source / name for name in names_in(source) if not is_directory(source / name)], target)
    shutil.copymode(source, target)
