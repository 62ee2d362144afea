"""The times of a checkout's files, as in a fresh clone with the change made: the changed ones are newer."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from git_lot.rules.trees import Tree


class FileTimes(Struct):
    base_time: int  # in nanoseconds
    change_time: int
    changed: set[str]  # the paths that get `change_time`
    # The blob that a path had with `base_time`, by size and path, if the path has been rewritten since.
    earlier: dict[str, str] = {}
    first_times: dict[str, int] = {}  # of the unchanged files, from before they were first rewritten

    @classmethod
    def starting_at(cls, now: int, changed: set[str]) -> "FileTimes":
        # Whole seconds apart, which is all that some tools tell.
        return cls((now // 10**9 - 2) * 10**9, now, changed)

    def note_before_rewriting(self, root: Path, tree: Tree, paths: Iterable[str]) -> None:
        """Remember the size, blob and time that these files have now. `tree` is the one that they still hold."""
        for path in set(paths) - self.changed:
            with suppress(OSError):
                if entry := tree.entry(path):
                    self.earlier[_size_and_path(root, path)] = entry.oid
                    self.first_times.setdefault(path, os.lstat(root / path).st_mtime_ns)

    def lookalikes(self, root: Path, tree: Tree, paths: Iterable[str]) -> set[str]:
        """Return the paths that have the size and time of their earlier content, which would fool a cache."""
        found = set()
        for path in set(paths) - self.changed:
            entry = tree.entry(path)
            if entry and self.earlier.get(_size_and_path(root, path), entry.oid) != entry.oid:
                found.add(path)
        return found

    def apply(self, root: Path, paths: Iterable[str]) -> None:
        for path in paths:
            moment = self.change_time if path in self.changed else self.first_times.get(path, self.base_time)
            os.utime(f"{root}/{path}", ns=(moment, moment), follow_symlinks=False)


def _size_and_path(root: Path, path: str) -> str:
    return f"{os.lstat(root / path).st_size} {path}"
