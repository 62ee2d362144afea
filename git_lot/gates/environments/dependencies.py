"""Deciding, for one gate on one tree, what is borrowed and what has to be prepared."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from git_lot.gates.environments import pythons
from git_lot.gates.environments.borrowed import Borrowed, Kind, environment_kinds
from git_lot.gates.environments.built_output import built_at_ns, sources_of
from git_lot.gates.environments.install_commands import (
    InstallCommand,
    all_lockfiles,
    lockfile_command,
    prepare_command,
)
from git_lot.gates.environments.python_projects import PythonProject, native_sources
from git_lot.gates.environments.search import Search
from git_lot.rules.problems import Code, LotError
from git_lot.runners.manifests import upwards
from git_lot.runners.package_managers import Lockfile, nearest_lockfile


class Dependencies(NamedTuple):
    borrowed: list[Borrowed]
    installs: list[InstallCommand]
    stale: list[Borrowed]  # what was found but does not fit the tree; the installs replace it
    host_sites: list[Path]  # site-packages of the Pythons that are used without being borrowed


class _ReasonToInstall(NamedTuple):
    lockfile: Lockfile | None = None
    stale: tuple[Borrowed, ...] = ()
    error: LotError | None = None  # raised if there is no command to install with


class DependencyResolver:
    def __init__(self, search: Search, is_workspace: bool) -> None:
        self._search, self._is_workspace = search, is_workspace
        self._tree, self._gate, self._roots = search.tree, search.gate, search.roots
        self._found = search.everything()
        self._host_sites = pythons.host_site_directories(self._roots) if search.kinds else []
        # The virtualenv that was made to run us says nothing about the project's dependencies.
        self._environments = [
            item
            for item in self._found_of(Kind.PYTHON, Kind.NODE)
            if not (item.is_outside and search.is_only_for_git_lot(item.source))
        ]
        if self._roots and not self._has_environment(Kind.PYTHON):
            installed = pythons.local_installs(self._host_sites, search.project_names)
            self._environments += [Borrowed(Kind.PYTHON, str(path)) for path in installed[:1]]

    def resolve(self) -> Dependencies:
        self._refuse_stale_output()
        reasons = [*self._missing_environments(), *self._stale_extensions(), *self._changed_lockfiles()]
        stale = [item for reason in reasons for item in reason.stale]
        borrowed = [item for item in self._found if item not in stale and not self._is_built_here(item)]
        return Dependencies(borrowed, self._commands(reasons), stale, self._host_sites)

    def _is_built_here(self, item: Borrowed) -> bool:
        """The workspace's output could still hold what a removed source once gave."""
        return bool(self._gate.build and item.kind is Kind.NAMED and sources_of(self._tree, item.path))

    def _commands(self, reasons: list[_ReasonToInstall]) -> list[InstallCommand]:
        if self._gate.prepare and (reasons or self._has_nothing_prepared() or self._any_lockfile_changed()):
            lockfiles = [reason.lockfile.path for reason in reasons if reason.lockfile]
            return [prepare_command(self._search, lockfiles)]
        commands = []
        for lockfile, _, error in reasons:
            command = lockfile and lockfile_command(self._search, lockfile)
            if command:
                commands.append(command)
            elif error:
                raise error
        return list(dict.fromkeys(commands))

    def _found_of(self, *kinds: Kind) -> list[Borrowed]:
        return [item for item in self._found if item.kind in kinds]

    def _has_environment(self, kind: Kind) -> bool:
        return any(item.kind is kind and item.is_used_from(self._gate.cwd) for item in self._environments)

    def _has_nothing_prepared(self) -> bool:
        """Whether there is nothing to borrow of what the gate's `prepare` could make."""
        kinds = environment_kinds(self._gate.prepare_argv[0])
        return not self._found_of(Kind.NAMED) and not any(map(self._has_environment, kinds))

    def _lockfile(self, kind: Kind, directory: str) -> Lockfile | None:
        return nearest_lockfile(self._tree, directory, kind.value, self._gate.argv)

    def _missing_environments(self) -> Iterator[_ReasonToInstall]:
        for kind in self._search.kinds:
            lockfile = None if self._has_environment(kind) else self._lockfile(kind, self._gate.cwd)
            if lockfile and lockfile.has_dependencies(self._tree):
                yield _ReasonToInstall(lockfile)

    def _worktree_of(self, item: Borrowed) -> Path:
        return self._roots[0] if item.is_outside and self._roots else item.root

    def _differs(self, worktree: Path, path: str) -> bool:
        """Whether the worktree's file differs from the tree's, other than in its line endings."""
        if os.path.islink(worktree / path):
            return self._tree.read(path) != os.fsencode(os.readlink(worktree / path))
        content = (worktree / path).read_bytes() if os.path.isfile(worktree / path) else b""
        return content.splitlines() != (self._tree.read(path) or b"").splitlines()

    def _is_checked(self, worktree: Path) -> bool:
        """The user keeps the workspace's own environment in step with it; any other must match the lockfile."""
        return worktree in (self._roots[1:] if self._is_workspace else self._roots)

    def _changed_lockfiles(self) -> Iterator[_ReasonToInstall]:
        installed_from: dict[tuple[Lockfile, Path], list[Borrowed]] = {}
        for item in self._environments:
            worktree = self._worktree_of(item)
            directory = self._gate.cwd if item.is_outside else posixpath.dirname(item.path)
            if self._is_checked(worktree) and (lockfile := self._lockfile(item.kind, directory)):
                installed_from.setdefault((lockfile, worktree), []).append(item)
        for (lockfile, worktree), items in installed_from.items():
            if self._differs(worktree, lockfile.path):
                yield _ReasonToInstall(lockfile, tuple(items), _lockfile_error(lockfile, worktree))

    def _any_lockfile_changed(self) -> bool:
        paths = all_lockfiles(self._tree, self._gate.cwd)
        worktrees = filter(self._is_checked, set(map(self._worktree_of, self._found)))
        return any(self._differs(worktree, path) for worktree in worktrees for path in paths)

    def _refuse_stale_output(self) -> None:
        """Installing would not help, since what is prepared is kept while only the sources change."""
        for item in () if self._gate.build else self._found_of(Kind.NAMED):
            if source := self._source_newer_than(item):
                raise _output_error(item, source)

    def _source_newer_than(self, output: Borrowed) -> str | None:
        before, now = (sources_of(tree, output.path) for tree in (self._search.base, self._tree))
        changed = sorted({path for path, _ in before.items() ^ now.items()})
        if self._is_checked(output.root):
            # The base of the workspace's lot is only a baseline, and is run with what there is.
            compared = changed if self._is_workspace else sorted({*now, *changed})
            if differing := next((path for path in compared if self._differs(output.root, path)), None):
                return differing
        built_ns = built_at_ns(output) if changed else 0
        for path in changed:
            # Removing a file changes its directory.
            places = (output.root / at for at in upwards(path))
            if _changed_after(next(filter(os.path.exists, places)), built_ns):
                return path
        return None

    def _stale_extensions(self) -> Iterator[_ReasonToInstall]:
        """A compiled extension is the tree's code only if it was built from the tree's sources."""
        if Kind.PYTHON in self._search.kinds and self._roots:
            for project in self._search.projects:
                if project.builds_extensions and (reason := self._stale_extension(project)):
                    yield reason

    def _stale_extension(self, project: PythonProject) -> _ReasonToInstall | None:
        extensions = [
            item for item in self._found_of(Kind.EXTENSION) if project.directory in upwards(item.path)
        ]
        virtualenvs = self._found_of(Kind.PYTHON)
        sites = pythons.site_directories(*(item.source for item in virtualenvs)) or self._host_sites
        built = [item.source for item in extensions] or pythons.installs(sites, [project.name])
        if not built:
            return None
        stale = (*extensions, *virtualenvs)
        worktree = self._worktree_of(stale[0]) if stale else self._roots[0]
        source = self._unbuilt_source(project, worktree, max(path.lstat().st_mtime_ns for path in built))
        if source is None:
            return None
        lockfile = self._lockfile(Kind.PYTHON, project.directory)
        return _ReasonToInstall(lockfile, stale, _extension_error(source, worktree))

    def _unbuilt_source(self, project: PythonProject, worktree: Path, built_ns: int) -> str | None:
        """A source of the tree's that the worktree's build did not compile."""
        in_base = native_sources(self._search.base, project.directory)
        for path, blob in sorted(native_sources(self._tree, project.directory).items()):
            if in_base.get(path) != blob:
                if self._differs(worktree, path) or _changed_after(worktree / path, built_ns):
                    return path
            # The base of the workspace's lot is only a baseline, and is run with what there is.
            elif not self._is_workspace and self._differs(worktree, path):
                return path
        return None


def _changed_after(path: Path, when: int) -> bool:
    return not os.path.exists(path) or path.stat().st_mtime_ns > when


def _lockfile_error(lockfile: Lockfile, worktree: Path) -> LotError:
    tool = lockfile.manager.name
    message = (
        f"'{lockfile.path}' differs from the one in '{worktree}', and '{tool}' is not there to install it"
    )
    hint = (
        f"install {tool}, set the gate's 'prepare', or check out that lockfile and install its dependencies"
    )
    return LotError.of(Code.ENVIRONMENT_STALE, message, hint, path=lockfile.path)


def _output_error(output: Borrowed, source: str) -> LotError:
    message = f"the borrowed '{output.path}' was not built from this version of '{source}'"
    hint = f"build it again in '{output.root}', or name the command that does in the gate's 'build'"
    return LotError.of(Code.ENVIRONMENT_STALE, message, hint, path=source)


def _extension_error(path: str, worktree: Path) -> LotError:
    message = f"the compiled extension in '{worktree}' was not built from this version of '{path}'"
    hint = "build it again from these sources (such as: pip install -e .), or set the gate's 'prepare'"
    return LotError.of(Code.ENVIRONMENT_STALE, message, hint, path=path)
