"""Deciding, for one gate on one tree, what is borrowed and what has to be prepared."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from git_lot.gates.environments import pythons, recipes
from git_lot.gates.environments.inventory import Inventory, is_own_virtualenv
from git_lot.gates.environments.python_projects import PythonProject, native_sources
from git_lot.gates.environments.recipes import Recipe
from git_lot.gates.environments.terms import Borrowed, Kind, Lender
from git_lot.gates.environments.toolchains import toolchains
from git_lot.rules.contract import Gate
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import upwards
from git_lot.runners.package_managers import Lockfile, nearest_lockfile


class Plan(NamedTuple):
    borrowed: list[Borrowed]
    recipes: list[Recipe]
    replaced: list[Borrowed]  # what the recipes stand in for
    projects: list[PythonProject]
    host_sites: list[Path]  # packages of Pythons that are used as they are


class _Need(NamedTuple):
    """A reason to prepare."""

    lockfile: Lockfile | None
    stale: list[Borrowed]
    refusal: LotError | None  # if there turns out to be no way


class Planner:
    def __init__(
        self, lenders: Sequence[Lender], base: Tree, tree: Tree, gate: Gate, borrow: tuple[str, ...]
    ):
        self._base, self._tree, self._gate, self._borrow = base, tree, gate, borrow
        self._worktrees = [lender.root for lender in lenders]
        self._toolchains = toolchains(gate.argv[0])
        inventory = Inventory(lenders, base, tree, gate)
        self._projects = inventory.projects
        self._found = inventory.everything(borrow)
        self._host_sites = pythons.host_site_directories(self._worktrees) if self._toolchains else []
        # The virtualenv that was made to run us says nothing about the project's dependencies.
        self._environments = [
            item
            for item in self._found
            if item.kind in (Kind.PYTHON, Kind.NODE)
            and not (
                item.is_outside
                and is_own_virtualenv(item.source)
                and not inventory.holds_project(item.source)
            )
        ]
        names = [project.name for project in self._projects]
        if not self._has(Kind.PYTHON) and self._worktrees:
            hosts = pythons.local_installs(self._host_sites, names)
            self._environments += [Borrowed(Kind.PYTHON, str(host), Path("/")) for host in hosts[:1]]

    def plan(self, is_workspace: bool) -> Plan:
        needs = [*self._missing(), *self._unbuilt(is_workspace), *self._relocked(is_workspace)]
        chosen: list[Recipe] = []
        if needs and self._gate.prepare:
            lockfiles = [need.lockfile.path for need in needs if need.lockfile]
            chosen.append(recipes.declared_recipe(self._tree, self._gate, lockfiles, self._borrow))
        else:
            for lockfile, _, refusal in needs:
                recipe = lockfile and recipes.detected_recipe(
                    self._tree, lockfile, self._worktrees, self._borrow
                )
                if recipe:
                    chosen.append(recipe)
                elif refusal:
                    raise refusal
        stale = [item for need in needs for item in need.stale]
        borrowed = [item for item in self._found if item not in stale]
        return Plan(borrowed, list(dict.fromkeys(chosen)), stale, self._projects, self._host_sites)

    def _lockfile(self, kind: Kind, directory: str) -> Lockfile | None:
        return nearest_lockfile(self._tree, directory, kind.value, self._gate.argv)

    def _has(self, kind: Kind) -> bool:
        return any(item.kind is kind and item.serves(self._gate.cwd) for item in self._environments)

    def _missing(self) -> list[_Need]:
        needs = []
        for kind in self._toolchains:
            lockfile = None if self._has(kind) else self._lockfile(kind, self._gate.cwd)
            if lockfile and lockfile.has_dependencies(self._tree):
                needs.append(_Need(lockfile, [], None))
        if self._gate.prepare:
            has_named = any(item.kind is Kind.NAMED for item in self._found)
            if not has_named and not any(map(self._has, toolchains(self._gate.prepare_argv[0]))):
                needs.append(_Need(None, [], None))
        return needs

    def _lender_of(self, item: Borrowed) -> Path | None:
        return next(iter(self._worktrees), None) if item.is_outside else item.lender

    def _differs(self, lender: Path, path: str) -> bool:
        if os.path.islink(lender / path):
            return self._tree.read(path) != os.fsencode(os.readlink(lender / path))
        theirs = (lender / path).read_bytes() if os.path.isfile(lender / path) else b""
        return theirs.splitlines() != (self._tree.read(path) or b"").splitlines()

    def _relocked(self, is_workspace: bool) -> list[_Need]:
        # The user answers for the workspace's own environment, but not for the main worktree's.
        trusted = self._worktrees[:1] if is_workspace else []
        users: dict[tuple[Lockfile, Path], list[Borrowed]] = {}
        for item in self._environments:
            directory = self._gate.cwd if item.is_outside else posixpath.dirname(item.path)
            lockfile = self._lockfile(item.kind, directory)
            if lockfile and (lender := self._lender_of(item)) and lender not in trusted:
                users.setdefault((lockfile, lender), []).append(item)
        needs = [
            _Need(lockfile, items, _stale_lockfile(lockfile, lender))
            for (lockfile, lender), items in users.items()
            if self._differs(lender, lockfile.path)
        ]
        if self._gate.prepare and not needs:
            others = recipes.all_lockfiles(self._tree, self._gate.cwd)
            lenders = set(filter(None, map(self._lender_of, self._found))) - set(trusted)
            if any(self._differs(lender, path) for lender in lenders for path in others):
                needs.append(_Need(None, [], None))
        return needs

    def _unbuilt(self, is_workspace: bool) -> list[_Need]:
        """A compiled extension is the tree's code only if it was built from the tree's sources."""
        needs = []
        for project in self._projects:
            if not project.builds_extensions or Kind.PYTHON not in self._toolchains or not self._worktrees:
                continue
            built = [
                b for b in self._found if b.kind is Kind.EXTENSION and project.directory in upwards(b.path)
            ]
            virtualenvs = [item for item in self._found if item.kind is Kind.PYTHON]
            sites = [site for item in virtualenvs for site in pythons.site_directories(item.source)]
            products = [item.source for item in built] or pythons.installs(
                sites or self._host_sites, [project.name]
            )
            if not products:
                continue
            lender = self._lender_of((built or virtualenvs)[0]) if built or virtualenvs else None
            lender = lender or self._worktrees[0]
            when = max(product.lstat().st_mtime_ns for product in products)
            before, now = (native_sources(tree, project.directory) for tree in (self._base, self._tree))
            for path in sorted(now):
                edited = before.get(path) != now[path]
                # The base of the workspace's lot is only a baseline, and is run with what there is.
                if (edited or not is_workspace) and (
                    self._differs(lender, path) or (edited and _changed_after(lender / path, when))
                ):
                    lockfile = self._lockfile(Kind.PYTHON, project.directory)
                    needs.append(_Need(lockfile, [*built, *virtualenvs], _stale_extension(path, lender)))
                    break
        return needs


def _changed_after(path: Path, when: int) -> bool:
    return not os.path.exists(path) or path.stat().st_mtime_ns > when


def _stale_lockfile(lockfile: Lockfile, lender: Path) -> LotError:
    tool = lockfile.manager.name
    message = f"'{lockfile.path}' differs from the one in '{lender}', and '{tool}' is not there to install it"
    hint = (
        f"install {tool}, set the gate's 'prepare', or check out that lockfile and install its dependencies"
    )
    return LotError.of(Code.ENVIRONMENT_STALE, message, hint, path=lockfile.path)


def _stale_extension(path: str, lender: Path) -> LotError:
    message = f"the compiled extension in '{lender}' was not built from this version of '{path}'"
    hint = "build it again from these sources (such as: pip install -e .), or set the gate's 'prepare'"
    return LotError.of(Code.ENVIRONMENT_STALE, message, hint, path=path)
