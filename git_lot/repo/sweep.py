"""Going through what changed in a checkout: removing untracked paths, and finding the tracked files that may differ."""

import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from git_lot.repo.files import parents_of, remove
from git_lot.rules.trees import DIRECTORY, SUBMODULE, Tree

BYTECODE = "__pycache__"


class Sweep:
    def __init__(
        self, root: Path, tree: Tree, kept: set[str], begun: int, directory_mode: int, *, keeps_bytecode: bool
    ) -> None:
        """Prepare a sweep. `kept` are untracked paths to leave alone, and `begun` is when the gate began."""
        self._root, self._tree, self._begun, self._directory_mode = root, tree, begun, directory_mode
        self._kept, self._above_kept, self._keeps_bytecode = kept, parents_of(kept), keeps_bytecode
        self.touched: set[str] = set()  # tracked files
        self.missing: set[str] = set()  # tracked files or directories
        self.was_damaged = False  # whether something changed before the gate began

    def visit(self, changed: Iterable[str], written: Collection[str]) -> None:
        """Remove what is untracked, and fill `touched` and `missing`. `written` are the files that the update wrote."""
        for path in sorted(changed):
            if self._is_bytecode(path.rpartition("/")[0]):
                self._visit_bytecode(path)
            elif self._is_bytecode(path) and (self._root / path).is_dir():
                self._restore_mode(path)
            # Any other untracked path is removed when its directory is visited.
            elif self._tree.entry(path) or path in self._above_kept:
                self._visit_expected(path, path in written)

    def _is_early(self, path: str) -> bool:
        """Return True if the path last changed before the gate began."""
        return os.lstat(self._root / path).st_ctime_ns <= self._begun

    def _visit_bytecode(self, path: str) -> None:
        if not os.path.lexists(self._root / path):
            return
        directory, _, name = path.rpartition("/")
        source = f"{directory.removesuffix(BYTECODE)}{name.partition('.')[0]}.py"
        if self._is_early(path) or not name.endswith(".pyc") or self._tree.entry(source) is None:
            self._remove_untracked(path)

    def _visit_expected(self, path: str, was_written: bool) -> None:
        place, entry = self._root / path, self._tree.entry(path)
        if not os.path.lexists(place):
            return
        if entry and entry.mode not in (DIRECTORY, SUBMODULE):
            is_early = self._is_early(path)
            if not (is_early and was_written):
                self.touched.add(path)
                self.was_damaged |= is_early
        elif place.is_dir() and not place.is_symlink():
            self._visit_directory(path)
        else:
            remove(place)
            self.missing.add(path)

    def _restore_mode(self, directory: str) -> None:
        if os.lstat(self._root / directory).st_mode != self._directory_mode:
            self.was_damaged |= self._is_early(directory)
            os.chmod(self._root / directory, stat.S_IMODE(self._directory_mode))

    def _is_bytecode(self, directory: str) -> bool:
        """Return True for a `__pycache__` that stays from run to run."""
        parent, _, name = directory.rpartition("/")
        is_named = self._keeps_bytecode and name == BYTECODE and self._tree.entry(directory) is None
        return is_named and bool(self._tree.listing(parent)) and not os.path.islink(self._root / directory)

    def _visit_directory(self, directory: str) -> None:
        self._restore_mode(directory)
        prefix, tracked = f"{directory}/".lstrip("/"), self._tree.listing(directory)
        names = set(os.listdir(self._root / directory))
        for path in (prefix + name for name in names - tracked.keys()):
            is_kept = path in self._kept or path in self._above_kept
            if not is_kept and not (self._is_bytecode(path) and (self._root / path).is_dir()):
                self._remove_untracked(path)
        self.missing |= {prefix + name for name in tracked.keys() - names}

    def _remove_untracked(self, path: str) -> None:
        self.was_damaged |= self._is_early(path)
        remove(self._root / path)


def forget_bytecode(root: Path, tree: Tree, paths: Iterable[str]) -> None:
    """Remove these files' bytecode. Python goes by size and whole seconds, and could miss a rewrite."""
    stems: dict[str, set[str]] = {}
    for path in paths:
        directory, _, name = path.rpartition("/")
        if name.endswith(".py"):
            stems.setdefault(f"{directory}/{BYTECODE}".lstrip("/"), set()).add(name.partition(".")[0])
    for directory, names in stems.items():
        place = root / directory
        if place.is_dir() and place.resolve() == place and tree.entry(directory) is None:
            for name in os.listdir(place):
                if name.partition(".")[0] in names:
                    remove(place / name)
