"""Packages that the work newly imports and that are installed here, but that its lockfile would not install."""

import os
import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.repo.repository import Repository
from git_lot.rules.contract import Gate
from git_lot.rules.ids import TreeId
from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, Problem
from git_lot.rules.trees import EMPTY_TREE, Change, Tree
from git_lot.runners.environments import pythons
from git_lot.runners.environments.borrowed import Kind, Worktree, environment_kinds
from git_lot.runners.environments.lockfiles import locked_packages, lockfile_version
from git_lot.runners.environments.package_managers import nearest_lockfile
from git_lot.runners.environments.python_projects import python_projects
from git_lot.runners.environments.search import Search
from git_lot.runners.imports import imports_in, language_of
from git_lot.runners.javascript.packages import node_workspace_members
from git_lot.runners.manifests import is_file, join, nearest, setting, text, upwards
from git_lot.runners.packages import Lockfile, normal_name

NewImport = tuple[str, str, bool]  # file, module, whether the import is certain to run
_NEW_IMPORTS = Memo("new imports", list[NewImport])
_LOCKED_NAMES = Memo("locked packages", set[str])
_CERTAINTIES = Memo("certainty of imports", list[bool])


def _package(file: str, module: str) -> str:
    """Return the top-level package of an import; empty for a relative one, or one of Python's own."""
    if language_of(file) == "python":
        top = module.partition(".")[0]
        return "" if top in sys.stdlib_module_names else top
    found = re.match(r"(@[\w.-]+/)?\w[\w.-]*(?=/|$)", module)
    return found[0] if found else ""


def _new_imports(base: Tree, tree: Tree, changes: Sequence[Change]) -> list[NewImport]:
    found = []
    for path, _, _ in changes:
        source = text(tree, path)
        if not re.search(r"(?m)^# /// script$", source):  # Such a script declares its own.
            added = imports_in(path, source) - imports_in(path, text(base, path))
            found += [(path, name, is_certain) for name, is_certain in added if _package(path, name)]
    return sorted(found)


class ImportCheck:
    """Checks the imports that one gate's tree adds to its base."""

    def __init__(
        self, repo: Repository, ledger: Ledger, gate: Gate, runners: Sequence[str], base: TreeId, tree: TreeId
    ) -> None:
        self._repo, self._ledger, self._gate, self._runners = repo, ledger, gate, runners
        self._base, self._tree = repo.objects.tree(base), repo.objects.tree(tree)
        self._locked = cache(self._names_in)

    def problems(self, all_changes: Sequence[Change]) -> Iterator[Problem]:
        changes = [change for change in all_changes if change.new and language_of(change.path)]
        if not any(self._lockfile(change.path) for change in changes):
            return
        trees = [self._base.oid, self._tree.oid]
        find = partial(_new_imports, self._base, self._tree, changes)
        for file, module, is_certain in self._ledger.recall_or_find(_NEW_IMPORTS, trees, find):
            is_seen = not self._gate.inputs or matches(self._gate.inputs, file)
            if is_seen and (problem := self._problem(file, module, is_certain)):
                yield problem

    def _lockfile(self, file: str) -> Lockfile | None:
        """Return the lockfile that must install what this file imports, if the gate uses that kind of environment."""
        language = language_of(file)
        if language is None or Kind(language) not in environment_kinds(self._gate.argv[0]):
            return None
        return nearest_lockfile(self._tree, posixpath.dirname(file), language, self._gate.argv)

    def _problem(self, file: str, module: str, is_certain: bool) -> Problem | None:
        lockfile, package = self._lockfile(file), _package(file, module)
        if lockfile is None or normal_name(package) in self._locked(lockfile) or package in self._runners:
            return None
        if lockfile.manager.language == "python":
            providers = self._python_providers(file, module, lockfile)
        else:
            providers = self._node_providers(file, package, lockfile)
        if not providers or not self._locked(lockfile).isdisjoint(map(normal_name, providers)):
            return None
        if self._base_imports(file, package, is_certain):
            return None
        message = f"'{file}' imports '{package}', which is installed here but is not in '{lockfile.path}'"
        hint = f"a fresh clone would not have it; declare it: {lockfile.command_to_add(self._tree, file, providers[0])}"
        return Problem(Code.UNDECLARED_DEPENDENCY, message, hint, path=file)

    def _names_in(self, lockfile: Lockfile) -> set[str]:
        def names() -> set[str]:
            packages = locked_packages(self._tree, lockfile) or ()
            return {normal_name(name) for package in packages for name in (package.name, package.alias)}

        version = [lockfile.path, lockfile_version(self._tree, lockfile)]
        return self._ledger.recall_or_find(_LOCKED_NAMES, version, names)

    @cached_property
    def _sites(self) -> list[Path]:
        roots = self._repo.roots
        search = Search([Worktree(root, list) for root in roots], self._base, self._tree, self._gate, ())
        virtualenvs = [item.source for item in search.environments() if item.kind is Kind.PYTHON]
        return pythons.site_directories(*virtualenvs) or pythons.host_site_directories(roots)

    def _python_providers(self, file: str, module: str, lockfile: Lockfile) -> list[str]:
        """Return the installed distributions with this module; none if it is the project's, or declared elsewhere."""
        above, package = upwards(posixpath.dirname(file)), module.partition(".")[0]
        projects = python_projects(self._tree, above)
        roots = [join(each.directory, root) for each in projects for root in ("src", *each.source_roots)]
        for root in (*above, *roots):
            if any(is_file(self._tree, join(root, package + end)) for end in (".py", "/__init__.py")):
                return []
        providers = pythons.providers(self._sites, module)
        # A folder such as docs/ may have requirements of its own.
        own = [
            text(self._tree, join(at, name))
            for at in above[: above.index(lockfile.directory)]
            for name in self._tree.listing(at)
            if re.fullmatch(r".*requirements.*\.txt", name)
        ]
        known = [*(project.name for project in projects), *re.findall(r"(?m)^[\w.-]+", "\n".join(own))]
        return providers if set(map(normal_name, known)).isdisjoint(map(normal_name, providers)) else []

    def _node_providers(self, file: str, package: str, lockfile: Lockfile) -> list[str]:
        """Return the package, if node would find it installed and it is not the project's own."""
        directory = posixpath.dirname(file)
        places = [root / at for root in self._repo.roots for at in upwards(directory)]
        places += [parent for root in self._repo.roots for parent in root.parents]
        if not any(os.path.exists(place / "node_modules" / package) for place in places):
            return []
        own = [nearest(self._tree, directory, "package.json") or "", lockfile.directory]
        own += node_workspace_members(self._tree, lockfile.directory)
        is_own = any(setting(self._tree, join(at, "package.json"), "name") == package for at in own)
        return [] if is_own else [package]

    def _base_imports(self, file: str, package: str, is_certain: bool) -> bool:
        """Return True if the base already needs the package as much as this import does."""
        language = language_of(file)

        def certainties() -> list[bool]:
            paths = [path for path, _, _ in self._repo.objects.diff(EMPTY_TREE, self._base.oid)]
            sources = ((path, text(self._base, path)) for path in paths if language_of(path) == language)
            imports = (i for path, source in sources if package in source for i in imports_in(path, source))
            return sorted({item.is_certain for item in imports if _package(file, item.name) == package})

        found = self._ledger.recall_or_find(_CERTAINTIES, [self._base.oid, language, package], certainties)
        return any(found) if is_certain else bool(found)
