"""Commands that build dependencies from a lockfile."""

import os
import posixpath
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from git_lot.gates.environments.places import within
from git_lot.gates.environments.python_projects import native_sources, python_projects
from git_lot.gates.environments.pythons import search_path
from git_lot.rules.contract import Gate
from git_lot.rules.digests import digest
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import upwards
from git_lot.runners.package_managers import PACKAGE_MANAGERS, Lockfile

# Files that pin dependencies but tell us no command, and so count only where the contract gives one.
_OTHER_LOCKFILES = r".*\.lockb?|.*requirements.*\.txt|constraints.*\.txt|pylock.*\.toml"
_LOCKFILES = [name for manager in PACKAGE_MANAGERS for name in manager.lockfiles]
_MANIFESTS = "|".join(
    [r"pyproject\.toml|setup\.(py|cfg)|\.python-version|package\.json|patches"]
    + [re.escape(name) for manager in PACKAGE_MANAGERS for name in manager.settings]
)
_TEST_EXTRAS = ("dev", "test", "testing", "tests")


class Recipe(NamedTuple):
    argv: tuple[str, ...]
    cwd: str
    key: str  # of everything that decides the result


def _files(tree: Tree, cwd: str, pattern: str) -> list[str]:
    names = ((above, name) for above in upwards(cwd) for name in tree.listing(above))
    return [posixpath.join(above, name) for above, name in names if re.fullmatch(pattern, name)]


def all_lockfiles(tree: Tree, cwd: str) -> list[str]:
    return _files(tree, cwd, "|".join((_OTHER_LOCKFILES, *map(re.escape, _LOCKFILES))))


def _recipe(tree: Tree, argv: Sequence[str], cwd: str, lockfiles: list[str], borrow: Sequence[str]) -> Recipe:
    named = filter(None, (within(cwd, word) for word in argv))  # a script, or a file of requirements
    inputs = {path: tree.entry(path) for path in (*lockfiles, *_files(tree, cwd, _MANIFESTS), *named)}
    projects = python_projects(tree, upwards(cwd))
    compiled = [native_sources(tree, project.directory) for project in projects if project.builds_extensions]
    return Recipe(tuple(argv), cwd, digest([argv, cwd, inputs, compiled, borrow]))


def declared_recipe(tree: Tree, gate: Gate, lockfiles: list[str], borrow: Sequence[str]) -> Recipe:
    return _recipe(tree, gate.prepare_argv, gate.cwd, [*all_lockfiles(tree, gate.cwd), *lockfiles], borrow)


def detected_recipe(
    tree: Tree, lockfile: Lockfile, worktrees: list[Path], borrow: Sequence[str]
) -> Recipe | None:
    """None if its tool is not installed, other than in an environment that the recipe is to replace."""
    tool, words = lockfile.manager.name, lockfile.manager.install.split()
    places = (str(entry) for entry in search_path() if not any(map(entry.is_relative_to, worktrees)))
    if not (program := shutil.which(tool, path=os.pathsep.join(places))):
        return None
    if tool == "uv":
        projects = python_projects(tree, [lockfile.directory])
        words += [f"--extra={name}" for name in _TEST_EXTRAS if any(name in p.extras for p in projects)]
        # uv would take an extension from its cache, which does not look at the sources.
        words += [f"--reinstall-package={p.name}" for p in projects if p.builds_extensions and p.name]
    return _recipe(tree, [program, *words], lockfile.directory, [lockfile.path], borrow)
