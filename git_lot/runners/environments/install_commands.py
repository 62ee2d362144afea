"""The commands that install a tree's dependencies."""

import os
import re
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from git_lot.rules.digests import digest
from git_lot.rules.trees import Tree
from git_lot.runners.environments.built_output import sources_of_borrowed
from git_lot.runners.environments.package_managers import PACKAGE_MANAGERS
from git_lot.runners.environments.python_projects import native_sources, python_projects
from git_lot.runners.environments.pythons import search_path
from git_lot.runners.environments.search import Search
from git_lot.runners.manifests import join, table, upwards, within
from git_lot.runners.packages import Lockfile
from git_lot.runners.python.packages import UV

KNOWN_LOCKFILES = [name for manager in PACKAGE_MANAGERS for name in manager.lockfiles]
# These pin dependencies but imply no command, so they count only where the contract gives one.
_OTHER_LOCKFILES = r".*\.lockb?|pylock.*\.toml"
_REQUIREMENTS = r".*requirements.*\.txt|constraints.*\.txt"
_SETTINGS = [re.escape(name) for manager in PACKAGE_MANAGERS for name in manager.settings]
_MANIFESTS = r"pyproject\.toml|setup\.(py|cfg)|\.python-version|package\.json|patches"
_FOR_TESTS = ("dev", "test", "testing", "tests")


class InstallCommand(NamedTuple):
    argv: tuple[str, ...]
    cwd: str
    key: str  # a digest of everything that decides the result


def _files_above(tree: Tree, cwd: str, *patterns: str) -> list[str]:
    pattern = re.compile("|".join(patterns))
    return [join(at, name) for at in upwards(cwd) for name in tree.listing(at) if pattern.fullmatch(name)]


def all_lockfiles(tree: Tree, cwd: str) -> list[str]:
    lockfiles = _files_above(tree, cwd, _OTHER_LOCKFILES, *map(re.escape, KNOWN_LOCKFILES))
    return lockfiles + requirements_files(tree, cwd)


def requirements_files(tree: Tree, cwd: str) -> list[str]:
    folders = [join(at, "requirements") for at in upwards(cwd)]
    inside = [join(at, name) for at in folders for name in tree.listing(at) if name.endswith(".txt")]
    return [*_files_above(tree, cwd, _REQUIREMENTS), *inside]


def _command(search: Search, argv: Sequence[str], cwd: str, lockfiles: list[str]) -> InstallCommand:
    tree = search.tree
    named = filter(None, (within(cwd, word) for word in argv))  # a script, or a file of requirements
    paths = [*lockfiles, *_files_above(tree, cwd, _MANIFESTS, *_SETTINGS), *named]
    inputs = {path: tree.entry(path) for path in paths}
    projects = python_projects(tree, upwards(cwd))
    compiled = [native_sources(tree, project.directory) for project in projects if project.builds_extensions]
    if not search.gate.build:  # An install may build what is then kept with it.
        compiled.append(sources_of_borrowed(tree, cwd, search.borrow))
    return InstallCommand(tuple(argv), cwd, digest([argv, cwd, inputs, compiled, search.borrow]))


def prepare_command(search: Search, lockfiles: list[str]) -> InstallCommand:
    """Return the gate's own `prepare`, keyed also by these lockfiles."""
    gate = search.gate
    return _command(search, gate.prepare_argv, gate.cwd, [*all_lockfiles(search.tree, gate.cwd), *lockfiles])


def _optional_sets(search: Search, lockfile: Lockfile, projects: list[str]) -> list[str]:
    """Return options for the groups and extras that are named for tests or by the gate, or that have its program."""
    sets = {
        (option, name): str(members)
        for option, tables in lockfile.manager.optional_sets.items()
        for keys in tables
        for project in projects
        for name, members in table(search.tree, join(project, "pyproject.toml"), *keys.split(".")).items()
    }
    command = " ".join(search.gate.argv)
    named = [*_FOR_TESTS, *re.findall(r"--(?:extra|group|only-group)[ =](\S+)", command)]
    chosen = [key for key in sets if key[1] in named]
    for program in (*search.gate.argv[:3], "pytest"):
        requirement = rf"'{re.escape(program)}(?![\w.-])"
        holders = [key for key, members in sets.items() if re.search(requirement, members)]
        if set(holders).isdisjoint(chosen) and program not in ("python", lockfile.manager.name):
            chosen += holders[:1]
    return [f"{option}={name}" for option, name in sorted(chosen)]


def lockfile_command(search: Search, lockfile: Lockfile) -> InstallCommand | None:
    """Return the command that installs the lockfile, or None unless its manager is there outside the worktrees."""
    path = [str(entry) for entry in search_path() if not any(map(entry.is_relative_to, search.roots))]
    program = shutil.which(lockfile.manager.name, path=os.pathsep.join(path))
    if program is None or not lockfile.manager.install:
        return None
    assignments = ["env", *lockfile.manager.assignments] if lockfile.manager.assignments else []
    argv = [*assignments, program, *lockfile.manager.install.split()]
    projects = python_projects(search.tree, [lockfile.directory])
    argv += _optional_sets(search, lockfile, [project.directory for project in projects])
    if lockfile.manager is UV:
        argv += [word for word in search.gate.argv if word in ("--all-extras", "--all-groups")]
        if "--all-extras" in argv:  # which uv takes only alone
            argv = [word for word in argv if not word.startswith("--extra=")]
        # uv would take an extension from its cache, which does not look at the sources.
        argv += [f"--reinstall-package={p.name}" for p in projects if p.builds_extensions and p.name]
        # Of a member that `inputs` leave out, there is nothing to build.
        left_out = (p for p in projects if list(search.tree.listing(p.directory)) == ["pyproject.toml"])
        argv += [f"--no-install-package={p.name}" for p in left_out if search.gate.inputs and p.name]
    return _command(search, argv, lockfile.directory, [lockfile.path])
