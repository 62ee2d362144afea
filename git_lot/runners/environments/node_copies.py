"""Packages of the tree that were installed in node_modules as copies, which hold the worktree's code."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from git_lot.rules.trees import Tree
from git_lot.runners.environments.borrowed import Borrowed
from git_lot.runners.environments.files import is_directory, names_in
from git_lot.runners.environments.search import Search
from git_lot.runners.manifests import join, table, upwards, within

_ARCHIVES = (".tgz", ".tar", ".gz")
_PNPM_DIRECTORY = r"(?m)^  '?(\S+)@file:.*\n\s+resolution: \{directory: '?(.+?)'?, type: directory"


class PackageCopy(NamedTuple):
    worktree: Path
    copy: str  # these two are from the worktree's root
    original: str


def package_copies(search: Search, borrowed: Collection[Borrowed]) -> list[PackageCopy]:
    """Return the copies that lie inside what is borrowed."""
    placed, found = {part.path for item in borrowed for part in item.parts}, set[PackageCopy]()
    for item in borrowed:
        if item.source.name == "node_modules":
            found.update(_direct_copies(search, item.root, item.project))
            found.update(_pnpm_copies(item.root, item.project))
    return sorted(package for package in found if not placed.isdisjoint(upwards(package.copy)))


def _direct_copies(search: Search, worktree: Path, package: str) -> Iterator[PackageCopy]:
    """Yield each of this package's own `file:` dependencies that was copied instead of linked."""
    for name, original in {
        *_file_dependencies(search.base, package),
        *_file_dependencies(search.tree, package),
    }:
        for parent in (package, ""):
            copy = os.path.relpath(os.path.realpath(worktree / parent / "node_modules" / name), worktree)
            if within("", copy) and "node_modules/" in copy and os.path.isdir(worktree / copy):
                yield PackageCopy(worktree, copy, original)


def _file_dependencies(tree: Tree, package: str) -> Iterator[tuple[str, str]]:
    """Yield the name and directory of each `file:` dependency on a directory of the tree."""
    for section in ("dependencies", "devDependencies", "optionalDependencies"):
        for name, version in table(tree, join(package, "package.json"), section).items():
            if str(version).startswith("file:"):
                directory = within(package, version.removeprefix("file:"))
                if directory is not None and not directory.endswith(_ARCHIVES):
                    yield name, directory


def _pnpm_copies(worktree: Path, package: str) -> Iterator[PackageCopy]:
    """Yield the copies in pnpm's own list, which also has injected packages and indirect dependencies."""
    store = join(package, "node_modules/.pnpm")
    entries = [name for name in names_in(worktree / store) if "file+" in name]
    lockfile = worktree / store / "lock.yaml"
    if not entries or not os.path.isfile(lockfile):
        return
    for name, directory in re.findall(_PNPM_DIRECTORY, lockfile.read_text(errors="replace")):
        for entry in entries:
            copy, original = f"{store}/{entry}/node_modules/{name}", within(package, directory)
            if original is not None and is_directory(worktree / copy):
                yield PackageCopy(worktree, copy, original)
