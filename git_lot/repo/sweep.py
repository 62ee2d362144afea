"""Going through what changed in a checkout: removing strays, and finding the tracked files that may differ."""

import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from git_lot.repo.files import parents_of, remove
from git_lot.rules.trees import DIRECTORY, SUBMODULE, Tree

BYTECODE = "__pycache__"


class Sweep:
    def __init__(
        self, root: Path, tree: Tree, spared: set[str], begun: int, mode: int, *, keeps_bytecode: bool
    ) -> None:
        """`begun` is when the gate began; what changed before then was not its doing.

        `mode` is that of a new directory.
        """
        self._mode = mode
        self._root, self._tree, self._spared, self._begun = root, tree, spared, begun
        self._above_spared, self._keeps_bytecode = parents_of(spared), keeps_bytecode
        self.suspects: set[str] = set()  # tracked files that were touched
        self.missing: set[str] = set()  # tracked files or directories
        self.was_damaged = False

    def visit(self, changed: Iterable[str], written: Collection[str]) -> None:
        """`written` are the files that the update itself wrote."""
        for path in sorted(changed):
            entry = self._tree.entry(path)
            directory, _, name = path.rpartition("/")
            is_bytecode = self._is_bytecode(directory)
            if self._is_bytecode(path) and os.path.isdir(self._root / path):
                os.chmod(self._root / path, stat.S_IMODE(self._mode))
            # Any other stray goes in its directory's turn.
            if (entry is None and path not in self._above_spared and not is_bytecode) or not os.path.lexists(
                self._root / path
            ):
                continue
            status = os.lstat(self._root / path)
            is_early = status.st_ctime_ns <= self._begun
            if is_bytecode:
                source = f"{directory.removesuffix(BYTECODE)}{name.partition('.')[0]}.py"
                if is_early or not name.endswith(".pyc") or self._tree.entry(source) is None:
                    self._remove_stray(path)
            elif entry and entry.mode not in (DIRECTORY, SUBMODULE):
                if not (is_early and path in written):
                    self.suspects.add(path)
                    self.was_damaged |= is_early
            elif stat.S_ISDIR(status.st_mode):
                self._visit_directory(path)
            else:
                remove(self._root / path)
                self.missing.add(path)

    def _is_bytecode(self, directory: str) -> bool:
        parent, _, name = directory.rpartition("/")
        is_named = self._keeps_bytecode and name == BYTECODE and self._tree.entry(directory) is None
        return is_named and bool(self._tree.listing(parent)) and not os.path.islink(self._root / directory)

    def _visit_directory(self, directory: str) -> None:
        status = os.lstat(self._root / directory)
        if status.st_mode != self._mode:
            self.was_damaged |= status.st_ctime_ns <= self._begun
            os.chmod(self._root / directory, stat.S_IMODE(self._mode))
        prefix, tracked = f"{directory}/".lstrip("/"), self._tree.listing(directory)
        names = set(os.listdir(self._root / directory))
        for path in (prefix + name for name in names - tracked.keys()):
            is_kept = path in self._spared or path in self._above_spared
            if not is_kept and not (self._is_bytecode(path) and (self._root / path).is_dir()):
                self._remove_stray(path)
        self.missing |= {prefix + name for name in tracked.keys() - names}

    def _remove_stray(self, path: str) -> None:
        self.was_damaged |= os.lstat(self._root / path).st_ctime_ns <= self._begun
        remove(self._root / path)


def forget_bytecode(root: Path, tree: Tree, paths: Iterable[str]) -> None:
    """Python goes by a source's size and whole seconds, so a rewritten file's bytecode must go."""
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
