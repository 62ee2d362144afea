"""Decides, for one gate on one tree, what is borrowed and what has to be prepared."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from git_lot.repo.files import content_of
from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, LotError
from git_lot.runners.environments import pythons
from git_lot.runners.environments.borrowed import Borrowed, Kind, environment_kinds
from git_lot.runners.environments.built_output import built_at_ns, sources_of
from git_lot.runners.environments.install_commands import (
    KNOWN_LOCKFILES,
    InstallCommand,
    all_lockfiles,
    lockfile_command,
    prepare_command,
    requirements_files,
)
from git_lot.runners.environments.installed_packages import installed_packages
from git_lot.runners.environments.lockfile_fit import UNREADABLE, Fit, compare
from git_lot.runners.environments.lockfiles import locked_packages, lockfile_version, parse_lockfile
from git_lot.runners.environments.package_managers import nearest_lockfile
from git_lot.runners.environments.python_projects import (
    PythonProject,
    entry_points,
    native_sources,
    still_named,
)
from git_lot.runners.environments.scanning import Scanner
from git_lot.runners.environments.search import Search
from git_lot.runners.manifests import decode, upwards
from git_lot.runners.packages import Lockfile, normal_name
from git_lot.runners.python.packages import PIP, UV

Sources = dict[str, str]  # the blob id of each file that something is built from


class Dependencies(NamedTuple):
    search: Search
    borrowed: list[Borrowed]
    installs: list[InstallCommand]
    stale: list[Borrowed]  # what was found but does not fit the tree; the installs replace it
    host_sites: list[Path]  # site-packages of the Pythons that are used without being borrowed
    notes: list[str]  # why something is installed, and where what is borrowed differs from its lockfile
    notes_if_red: list[str]  # what is not installed, which is mostly harmless, for when the base fails too


class _ReasonToInstall(NamedTuple):
    why: str
    lockfile: Lockfile | None = None
    stale: tuple[Borrowed, ...] = ()
    error: LotError | None = None  # raised if there is no command to install with


class DependencyResolver:
    def __init__(self, search: Search, scanner: Scanner, *, is_workspace: bool, is_base: bool) -> None:
        self._search, self._scanner, self._is_workspace = search, scanner, is_workspace
        self._is_baseline = is_workspace and is_base and bool(search.roots)
        self._tree, self._gate, self._roots = search.tree, search.gate, search.roots
        self._found = search.everything()
        self._host_sites = pythons.host_site_directories(self._roots) if search.kinds else []
        self._notes: list[str] = []
        self._notes_if_red: list[str] = []
        found = self._found_of(Kind.PYTHON, Kind.NODE, Kind.RUBY, Kind.PHP)
        self._unrelated = [item for item in found if item.is_outside and search.is_unrelated(item.source)]
        self._environments = [item for item in found if item not in self._unrelated]
        if self._roots and not (self._has_environment(Kind.PYTHON) or self._unrelated):
            installed = pythons.local_installs(self._host_sites, search.project_names)
            self._environments += [Borrowed(Kind.PYTHON, str(path.parent)) for path in installed[:1]]

    def resolve(self) -> Dependencies:
        self._refuse_stale_output()
        reasons = [*self._missing_environments(), *self._stale_extensions(), *self._unfit_environments()]
        reasons += self._stale_entry_points()
        commands = self._commands(reasons)
        stale = [item for reason in commands for item in reason.stale]
        borrowed = [item for item in self._found if item not in stale and not self._is_built_here(item)]
        installs = list(dict.fromkeys(commands.values()))
        whys = {command: reason.why for reason, command in reversed(commands.items())}
        notes = self._notes + [f"dependencies were prepared, since {whys[command]}" for command in installs]
        search, sites = self._search, self._host_sites
        return Dependencies(search, borrowed, installs, stale, sites, notes, self._notes_if_red)

    def _is_built_here(self, item: Borrowed) -> bool:
        """Return True for output that the gate builds itself: the workspace's may hold that of a removed source."""
        return bool(self._gate.build and item.kind is Kind.NAMED and sources_of(self._tree, item.path))

    def _commands(self, reasons: list[_ReasonToInstall]) -> dict[_ReasonToInstall, InstallCommand]:
        """Return the command that answers each reason. Raises `environment-stale` if a needed one has none."""
        if self._gate.prepare:
            reasons = reasons or list(self._reasons_for_own_prepare())
            lockfiles = [reason.lockfile.path for reason in reasons if reason.lockfile]
            return dict.fromkeys(reasons, prepare_command(self._search, lockfiles)) if reasons else {}
        commands = {}
        for reason in reasons:
            if command := reason.lockfile and lockfile_command(self._search, reason.lockfile):
                commands[reason] = command
            elif reason.error:
                raise reason.error
            else:
                self._notes_if_red.append(reason.why)
        return commands

    def _found_of(self, *kinds: Kind) -> list[Borrowed]:
        return [item for item in self._found if item.kind in kinds]

    def _has_environment(self, kind: Kind) -> bool:
        return any(item.kind is kind and item.is_used_from(self._gate.cwd) for item in self._environments)

    def _reasons_for_own_prepare(self) -> Iterator[_ReasonToInstall]:
        """Yield further reasons to run the gate's `prepare`, which may install anything from any file."""
        kinds = environment_kinds(self._gate.prepare_argv[0])
        if not self._found_of(Kind.NAMED, Kind.RUBY) and not any(map(self._has_environment, kinds)):
            yield _ReasonToInstall("there are none to borrow")
            return
        worktrees = set(filter(self._may_differ, map(self._worktree_of, self._found)))
        for path in all_lockfiles(self._tree, self._gate.cwd):
            is_unread = path.rpartition("/")[2] not in KNOWN_LOCKFILES
            is_changed = is_unread and self._tree.entry(path) != self._search.base.entry(path)
            if is_changed or any(self._differs(worktree, path) for worktree in worktrees):
                yield _ReasonToInstall(f"'{path}' has changed")

    def _lockfile(self, kind: Kind, directory: str) -> Lockfile | None:
        return nearest_lockfile(self._tree, directory, kind.value, self._gate.argv)

    def _has_dependencies(self, lockfile: Lockfile) -> bool:
        """Return True if the lockfile has anything to install, or can't be read."""

        def work() -> bool:
            packages = locked_packages(self._tree, lockfile)
            own = 1 if lockfile.manager is UV else 0  # uv locks the project too
            return packages is None or len(packages) > own

        return self._scanner.memo([lockfile.path, lockfile_version(self._tree, lockfile)], bool, work)

    def _missing_environments(self) -> Iterator[_ReasonToInstall]:
        """Yield a reason for each lockfile that has no environment, unless an unrelated one has all that it locks."""
        for kind in self._search.kinds:
            lockfile = None if self._has_environment(kind) else self._lockfile(kind, self._gate.cwd)
            if not (lockfile and self._has_dependencies(lockfile)):
                continue
            why = f"nothing here was installed from '{lockfile.path}'"
            is_needed = self._search.kinds == (kind,)  # A script may do without.
            if kind is Kind.PYTHON:
                hosts = [Borrowed(kind, str(site)) for site in self._host_sites]
                fit = self._fit(lockfile, self._unrelated[:1] or hosts)
                differences = fit.other_versions + fit.missing
                if self._unrelated and not differences:
                    continue
                if self._unrelated:
                    why, is_needed = _misfit(self._unrelated[0], lockfile, differences), True
                is_needed = is_needed and not fit.is_close
            yield _ReasonToInstall(why, lockfile, (), _lockfile_error(why, lockfile) if is_needed else None)

    def _worktree_of(self, item: Borrowed) -> Path:
        return self._roots[0] if item.is_outside and self._roots else item.root

    def _differs(self, worktree: Path, path: str) -> bool:
        """Return True if the worktree's file differs from the tree's, other than in its line endings."""
        if os.path.islink(worktree / path):
            return self._tree.read(path) != os.fsencode(os.readlink(worktree / path))
        content = (worktree / path).read_bytes() if os.path.isfile(worktree / path) else b""
        return content.splitlines() != (self._tree.read(path) or b"").splitlines()

    def _may_differ(self, worktree: Path) -> bool:
        """Return True if this worktree may hold other files than the tree, as any but the judged workspace may."""
        return worktree in (self._roots[1:] if self._is_workspace else self._roots)

    def _installed_from(self) -> dict[Lockfile, list[Borrowed]]:
        """Return the environments for each lockfile, nearest first."""
        found: dict[Lockfile, list[Borrowed]] = {}
        for item in self._environments + ([] if self._has_environment(Kind.PYTHON) else self._unrelated):
            directory = self._gate.cwd if item.is_outside else item.project
            if lockfile := self._lockfile(item.kind, directory):
                found.setdefault(lockfile, []).append(item)
            elif item.kind is Kind.PYTHON:
                for path in requirements_files(self._tree, directory):
                    found.setdefault(Lockfile(PIP, path), []).append(item)
        return found

    def _unfit_environments(self) -> Iterator[_ReasonToInstall]:
        """Yield a reason for each environment that was not installed from the tree's lockfile."""
        for lockfile, items in self._installed_from().items():
            compared = items[:1] if items[0].kind is Kind.PYTHON else items
            first = min(compared, key=lambda item: len(item.path))
            worktree, fit = self._worktree_of(first), self._fit(lockfile, compared)
            is_other = self._may_differ(worktree) and self._differs(worktree, lockfile.path)
            if fit.unfit:
                why = _misfit(first, lockfile, fit.unfit)
            elif is_other and first not in self._unrelated and lockfile.manager is not PIP:
                why = f"'{lockfile.path}' differs from the one in the worktree that has {_named(first)}"
            else:
                self._note_differences(first, lockfile, fit)
                continue
            # An unrelated one stays on PATH, for its tools. Where nothing can install, a baseline does without.
            stale = tuple(item for item in items if item not in self._unrelated)
            error = None if self._is_baseline else _lockfile_error(why, lockfile)
            yield _ReasonToInstall(why, lockfile, stale, error)

    def _note_differences(self, item: Borrowed, lockfile: Lockfile, fit: Fit) -> None:
        if item in self._unrelated and lockfile.manager is not PIP:
            return  # It was judged as a stand-in.
        differences = list(fit.other_versions)
        if item.kind is Kind.PYTHON and lockfile.manager is not PIP and not item.is_outside:
            usual = {"pip", "setuptools", "wheel", *map(normal_name, self._search.project_names)}
            differences += [f"{name} is not locked" for name in fit.unlocked if name not in usual]
        if differences:
            self._notes.append(f"{_misfit(item, lockfile, differences)}; it was used as it is")
        if fit.missing:
            self._notes_if_red.append(_misfit(item, lockfile, fit.missing))

    def _fit(self, lockfile: Lockfile, items: list[Borrowed]) -> Fit:
        """Compare these environments with the tree's lockfile, and with its changes from the base's."""
        # For the base of a workspace they are the changes from the workspace's, which the user may have installed.
        own = content_of(self._roots[0] / lockfile.path) or b"" if self._is_baseline else None

        def work() -> Fit:
            locked = locked_packages(self._tree, lockfile)
            if locked is None:
                return UNREADABLE
            earlier = locked_packages(self._search.base, lockfile)
            if own is not None:  # What only the workspace adds does the base no harm.
                names = {package.name for package in locked}
                in_workspace = parse_lockfile(lockfile.manager.name, own) or ()
                earlier = frozenset(package for package in in_workspace if package.name in names)
            installed = [package for item in items for package in installed_packages(item)]
            return compare(lockfile.manager, locked, earlier or (), installed)

        states = [installed_packages(i) if i.kind is Kind.PYTHON else self._scanner.state(i) for i in items]
        versions = [lockfile_version(tree, lockfile) for tree in (self._tree, self._search.base)]
        key = [lockfile.path, versions, None if own is None else decode(own), states]
        return self._scanner.memo(key, Fit, work)

    def _unbuilt_source(self, before: Sources, now: Sources, worktree: Path, built_ns: int) -> str | None:
        """Return a source that the worktree's build did not have as the tree has it. `before` are the base's."""
        changed = sorted({path for path, _ in before.items() ^ now.items()})
        # The base of the workspace's lot is only a baseline, and is run with what there is.
        compared = changed if self._is_workspace else sorted({*now, *changed})
        for path in filter(self._is_seen, compared) if self._may_differ(worktree) else ():
            if self._differs(worktree, path):
                return path
        for path in changed:
            # Removing a file changes its directory.
            place = next(filter(os.path.exists, (worktree / at for at in upwards(path))))
            if place.stat().st_mtime_ns > built_ns:
                return path
        return None

    def _is_seen(self, path: str) -> bool:
        """Return False for a path that the tree lacks only because the gate's `inputs` leave it out."""
        return not self._gate.inputs or matches(self._gate.inputs, path)

    def _refuse_stale_output(self) -> None:
        """Raise if borrowed build output is older than its sources. Preparing would not build it again."""
        for item in () if self._gate.build else self._found_of(Kind.NAMED):
            before, now = (sources_of(tree, item.path) for tree in (self._search.base, self._tree))
            built_ns = built_at_ns(item) if before != now else 0
            if source := self._unbuilt_source(before, now, item.root, built_ns):
                message = f"the borrowed '{item.path}' was not built from this version of '{source}'"
                hint = f"build it again in '{item.root}', or name the command that does in the gate's 'build'"
                raise LotError.of(Code.ENVIRONMENT_STALE, message, hint, path=source)

    def _stale_entry_points(self) -> Iterator[_ReasonToInstall]:
        """Yield a reason if the work changes scripts or plugins, which even an editable install does not follow."""
        for project in self._search.projects:
            now, before = (entry_points(tree, project.directory) for tree in (self._tree, self._search.base))
            for item in self._environments if now != before else ():
                lockfile = self._lockfile(item.kind, project.directory)
                for info in pythons.installs(pythons.sites_of(item.source), [project.name]):
                    installed = decode(content_of(info / "entry_points.txt") or b"").replace(" ", "").split()
                    if (now - before).difference(installed) or (before - now).intersection(installed):
                        why = f"{_named(item)} has other entry points for '{project.name}' than the tree"
                        hint = "install the project again (such as: pip install -e .), or set the gate's 'prepare'"
                        error = LotError.of(Code.ENVIRONMENT_STALE, why, hint)
                        yield _ReasonToInstall(why, lockfile, (item,), error)

    def _stale_extensions(self) -> Iterator[_ReasonToInstall]:
        """Yield a reason for each compiled extension that was not built from the tree's sources."""
        if Kind.PYTHON in self._search.kinds and self._roots:
            for project in self._search.projects:
                if project.builds_extensions and (reason := self._stale_extension(project)):
                    yield reason

    def _stale_extension(self, project: PythonProject) -> _ReasonToInstall | None:
        compiled, virtualenvs = self._found_of(Kind.EXTENSION), self._found_of(Kind.PYTHON)
        extensions = [item for item in compiled if project.directory in upwards(item.path)]
        sites = pythons.site_directories(*(item.source for item in virtualenvs)) or self._host_sites
        built = [item.source for item in extensions] or pythons.installs(sites, [project.name])
        if not built:
            return None
        stale = (*extensions, *virtualenvs)
        worktree = self._worktree_of(stale[0]) if stale else self._roots[0]
        before, now = (native_sources(tree, project.directory) for tree in (self._search.base, self._tree))
        # No time shows that a removal came before the build, so it counts only while the file is still named.
        named = still_named(self._tree, before.keys() - now.keys(), project.directory)
        before = {path: blob for path, blob in before.items() if path in now or path in named}
        source = self._unbuilt_source(before, now, worktree, max(path.lstat().st_mtime_ns for path in built))
        if source is None:
            return None
        why = f"the compiled extension was not built from this version of '{source}'"
        message = f"the compiled extension in '{worktree}' was not built from this version of '{source}'"
        hint = "build it again from these sources (such as: pip install -e .), or set the gate's 'prepare'"
        error = LotError.of(Code.ENVIRONMENT_STALE, message, hint, path=source)
        return _ReasonToInstall(why, self._lockfile(Kind.PYTHON, project.directory), stale, error)


def _named(item: Borrowed) -> str:
    """Name an environment for a note. Notes go into receipts, so they hold no path of this machine."""
    return "the Python environment outside the worktree" if item.is_outside else f"'{item.path}'"


def _misfit(item: Borrowed, lockfile: Lockfile, differences: list[str]) -> str:
    more = [f"and {len(differences) - 3} more"] if differences[3:] else []
    return f"{_named(item)} differs from '{lockfile.path}' ({'; '.join(differences[:3] + more)})"


def _lockfile_error(why: str, lockfile: Lockfile) -> LotError:
    tool = lockfile.manager.name
    message, hint = f"{why}, and '{tool}' is not there to install it", f"install {tool}"
    if lockfile.manager is PIP:
        message, hint = why, f"install it (pip install -r {shlex.quote(lockfile.path)})"
    hint += ", or set the gate's 'prepare'"
    return LotError.of(Code.ENVIRONMENT_STALE, message, hint, path=lockfile.path)
