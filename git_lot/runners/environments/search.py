"""Finds what a gate can borrow."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from glob import glob
from pathlib import Path

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below, matches
from git_lot.rules.trees import DIRECTORY, SUBMODULE, Tree
from git_lot.runners.environments import pythons
from git_lot.runners.environments.borrowed import Borrowed, Kind, Worktree, environment_kinds
from git_lot.runners.environments.files import names_in
from git_lot.runners.environments.package_managers import managers_for
from git_lot.runners.environments.python_projects import python_projects
from git_lot.runners.environments.scanning import TOOL_CACHES
from git_lot.runners.manifests import join, upwards
from git_lot.runners.packages import workspace_directories, workspace_globs

# What other tools install inside a project, by the file that shows them to be in use.
_VENDORED = {
    "Gemfile": ("/vendor/bundle/", "/.bundle/"),
    "gems.rb": ("/vendor/bundle/", "/.bundle/"),
    "composer.json": ("/vendor/",),
    "mvnw": ("/.mvn/wrapper/maven-wrapper.jar",),
    "gradlew": ("/gradle/wrapper/gradle-wrapper.jar",),
}


def has_environment(directory: Path) -> bool:
    return _has_node_modules(directory) or bool(pythons.virtualenv_in(directory))


def is_environment(path: Path) -> bool:
    return _kind_of(path) in (Kind.PYTHON, Kind.NODE)


def _has_node_modules(directory: Path) -> bool:
    """Return True if its node_modules holds more than caches. Vitest makes one for those wherever it runs."""
    return bool(set(names_in(directory / "node_modules")) - set(TOOL_CACHES[Kind.NODE]))


def _kind_of(source: Path) -> Kind:
    if pythons.is_virtualenv(source):
        return Kind.PYTHON
    if source.match("vendor/bundle"):
        return Kind.RUBY
    if os.path.exists(source / "composer/installed.json"):
        return Kind.PHP
    return Kind.NODE if source.name == "node_modules" else Kind.NAMED


def _ignored(worktree: Worktree) -> set[str]:
    return {path.rstrip("/") for path in worktree.ignored()}


def _ignored_candidates(worktree: Worktree, patterns: Sequence[str]) -> list[str]:
    """Return the ignored paths. Git lists a directory as a whole, so add what a full pattern finds inside one."""
    ignored, inside = _ignored(worktree), set[str]()
    for pattern in patterns:
        if "/" in pattern.rstrip("/") and not pattern.startswith(("!", "**")):
            paths = glob(pattern.strip("/"), root_dir=worktree.root, recursive=True, include_hidden=True)
            inside.update(path.rstrip("/") for path in paths)
    return sorted(ignored | {path for path in inside if not ignored.isdisjoint(upwards(path))})


class Search:
    """Finds what worktrees have for one gate on one tree. Only generated and named paths cost a run of git."""

    def __init__(
        self, worktrees: Sequence[Worktree], base: Tree, tree: Tree, gate: Gate, borrow: tuple[str, ...]
    ) -> None:
        self._worktrees, self.base, self.tree, self.gate, self.borrow = worktrees, base, tree, gate, borrow
        self.roots = [worktree.root for worktree in worktrees]
        commands = (gate.argv, *gate.build_commands)
        self.kinds = tuple(dict.fromkeys(kind for argv in commands for kind in environment_kinds(argv[0])))
        self._directories = upwards(gate.cwd)
        self.projects = python_projects(base, self._directories) if self.kinds else []
        self.project_names = [project.name for project in self.projects]

    def environments(self) -> list[Borrowed]:
        """Return the virtualenvs and node_modules, nearest to the gate first."""
        if not self.kinds:
            return []
        found: list[Borrowed] = []
        for find in (self._virtualenvs, self._node_modules):
            # Each kind comes from the first worktree that has any.
            found += next(filter(None, (list(find(root)) for root in self.roots)), [])
        found = self._placeable([*self._from_the_shell(found), *found])
        inside = [item for item in found if not item.is_outside]
        inside.sort(key=lambda item: -item.path.count("/"))
        outside = [item for item in found if item.is_outside]
        return inside + sorted(outside, key=lambda item: self.is_unrelated(item.source))

    def everything(self) -> list[Borrowed]:
        """Return the environments, the paths that `borrow` names, and the generated files."""
        environments = self.environments()
        others = [*self._named(), *self._generated(), *self._egg_infos(environments)]
        return self._placeable([*environments, *others])

    def is_unrelated(self, virtualenv: Path) -> bool:
        """Return True if the project is not installed in this virtualenv, and no manager keeps it for the project."""
        installs = pythons.local_installs(pythons.site_directories(virtualenv), self.project_names)
        return not installs and virtualenv not in self._managed_virtualenvs()

    def _is_only_for_git_lot(self, virtualenv: Path) -> bool:
        return virtualenv.resolve() == Path(sys.prefix).resolve() and self.is_unrelated(virtualenv)

    def _managed_virtualenvs(self) -> list[Path]:
        places = [root / directory for root in self.roots for directory in self._directories]
        return [path for place in places for path in pythons.managed_virtualenvs(place)]

    def _subprojects(self, kind: Kind) -> list[str]:
        """Return the directories just below `cwd`, such as `frontend/`, which a script may go into."""
        entries = self.tree.listing(self.gate.cwd) if kind in self.kinds else {}
        return [join(self.gate.cwd, name) for name, entry in entries.items() if entry.mode == DIRECTORY]

    def _virtualenvs(self, root: Path) -> Iterator[Borrowed]:
        for directory in self._directories:
            untracked = set(names_in(root / directory)) - self.base.listing(directory).keys()
            if name := pythons.virtualenv_in(root / directory, untracked):
                yield Borrowed(Kind.PYTHON, join(directory, name), root)
        for directory in self._subprojects(Kind.PYTHON):
            if name := pythons.virtualenv_in(root / directory):
                yield Borrowed(Kind.PYTHON, join(directory, name), root)

    def _node_modules(self, root: Path) -> Iterator[Borrowed]:
        alternatives = [manager.borrowed for manager in managers_for("node") if manager.borrowed]
        for directory in (*self._directories, *self._subprojects(Kind.NODE)):
            if _has_node_modules(root / directory):
                for package in (directory, *self._workspace_members(directory)):
                    if _has_node_modules(root / package):
                        yield Borrowed(Kind.NODE, join(package, "node_modules"), root)
            for names in alternatives:
                if os.path.exists(root / directory / names[0]):
                    present = [name for name in names if os.path.exists(root / directory / name)]
                    yield from (Borrowed(Kind.NODE, join(directory, name), root) for name in present)

    def _workspace_members(self, directory: str) -> list[str]:
        """Return a node workspace's members. The base's globs count too: `inputs` may have cut the manifest."""
        managers = managers_for("node")
        versions = {tuple(workspace_globs(tree, directory, managers)) for tree in (self.base, self.tree)}
        return sorted({at for globs in versions for at in workspace_directories(self.tree, directory, globs)})

    def _from_the_shell(self, found: list[Borrowed]) -> Iterator[Borrowed]:
        """Yield the environments that are activated, on PATH or kept by a package manager, and not yet found."""
        chosen = list(filter(None, [pythons.activated()]))
        if not any(item.kind is Kind.PYTHON for item in found):
            chosen += self._fallback_virtualenvs()
        candidates = [self._located(Kind.PYTHON, path) for path in chosen] + self._on_path_in_a_worktree()
        # A worktree's own environment comes before the same one of the main worktree, or another name for it.
        known = [item for item in found if item.is_used_from(self.gate.cwd)]
        for item in candidates:
            if not any(item.path == other.path or item.source.samefile(other.source) for other in known):
                yield item

    def _fallback_virtualenvs(self) -> list[Path]:
        """Return the one that a package manager keeps, and the one that PATH takes the program or Python from."""
        words = [word for word in (self.gate.argv[0], "python3") if "/" not in word]
        prefixes = [Path(found).absolute().parent.parent for word in words if (found := shutil.which(word))]
        virtualenvs = filter(pythons.is_virtualenv, prefixes)
        on_path = [path for path in virtualenvs if not self._is_only_for_git_lot(path)]
        return self._managed_virtualenvs()[:1] + on_path[:1]

    def _on_path_in_a_worktree(self) -> list[Borrowed]:
        found = [self._located(Kind.PYTHON, path) for path in pythons.virtualenvs_on_path()]
        for entry in pythons.search_path():
            if entry.match("node_modules/.bin") and _has_node_modules(entry.parent.parent):
                found.append(self._located(Kind.NODE, entry.parent))
        return [item for item in found if not item.is_outside]

    def _located(self, kind: Kind, path: Path) -> Borrowed:
        """Return an absolute path as a path in the innermost worktree that holds it, if any does."""
        real = path.parent.resolve() / path.name
        root = max(filter(real.is_relative_to, self.roots), key=str, default=None)
        if root is None:
            return Borrowed(kind, str(path))
        return Borrowed(kind, str(real.relative_to(root)), root, is_chosen=True)

    def _vendored(self) -> Iterator[str]:
        """Yield patterns for what Bundler, Composer and the Maven and Gradle wrappers keep inside a project."""
        is_wrapper = self.gate.argv[0].endswith(("/mvnw", "/gradlew"))
        for directory in self._directories if self.kinds or is_wrapper else ():
            for marker in sorted(_VENDORED.keys() & self.base.listing(directory).keys()):
                yield from below(directory, _VENDORED[marker])

    def _named(self) -> Iterator[Borrowed]:
        patterns = (*self._vendored(), *self.borrow)
        for worktree in self._worktrees if patterns else ():
            for path in _ignored_candidates(worktree, patterns):
                source = worktree.root / path
                if matches(patterns, path) or (matches(patterns, f"{path}/") and source.is_dir()):
                    yield Borrowed(_kind_of(source), path, worktree.root)

    def _generated(self) -> Iterator[Borrowed]:
        for worktree in self._worktrees:
            for project in self.projects:
                for path in project.version_files:
                    is_there = self.tree.entry(path) is None and os.path.isfile(worktree.root / path)
                    if is_there and not _ignored(worktree).isdisjoint(upwards(path)):
                        yield Borrowed(Kind.METADATA, path, worktree.root)
                for path in worktree.ignored() if project.builds_extensions else ():
                    if path.endswith((".so", ".dylib")) and project.directory in upwards(path):
                        yield Borrowed(Kind.EXTENSION, path, worktree.root)

    def _egg_infos(self, environments: list[Borrowed]) -> Iterator[Borrowed]:
        """Yield the metadata that `setup.py develop` leaves among a project's sources."""
        sites = pythons.site_directories(*(item.source for item in environments))
        for link in pythons.installs(sites, self.project_names):
            if link.suffix == ".egg-link":
                sources = Path(os.fsdecode(link.read_bytes()).partition("\n")[0])
                for root in filter(sources.is_relative_to, self.roots):
                    for egg in sources.glob("*.egg-info"):
                        yield Borrowed(Kind.METADATA, str(egg.relative_to(root)), root)

    def _placeable(self, found: list[Borrowed]) -> list[Borrowed]:
        """Return each path once, none inside another, and none that would hide something of the tree's."""
        paths = {item.path for item in found}
        kept: dict[str, Borrowed] = {}
        for item in found:
            if item.is_outside:
                kept.setdefault(item.path, item)
            elif paths.isdisjoint(upwards(item.path)[1:]) and (untracked := self._untracked(item)):
                kept.setdefault(item.path, untracked)
        return list(kept.values())

    def _untracked(self, item: Borrowed) -> Borrowed | None:
        """Return the item, cut down to what neither the tree nor the base tracks."""
        # Through a link of the tree we would write elsewhere.
        above = filter(None, map(self.tree.entry, upwards(item.path)[1:-1]))
        if any(entry.mode not in (DIRECTORY, SUBMODULE) for entry in above):
            return None
        entry = self.tree.entry(item.path)
        if entry is None and (self.base.entry(item.path) is None or not item.source.is_dir()):
            return item
        if entry is not None and entry.mode != DIRECTORY:
            return None
        parts = sorted(self._ignored_parts(item))
        return item._replace(ignored_parts=tuple(parts)) if parts else None

    def _ignored_parts(self, item: Borrowed) -> Iterator[str]:
        ignored = _ignored(self._worktrees[self.roots.index(item.root)])
        skipped, paths = {"__pycache__", *TOOL_CACHES.get(item.kind, ())}, [item.path]
        for path in paths:
            entry = self.tree.entry(path)
            if entry is None and not ignored.isdisjoint(upwards(path)):
                yield path
            elif (entry is None or entry.mode == DIRECTORY) and not os.path.islink(item.root / path):
                paths += [f"{path}/{name}" for name in set(names_in(item.root / path)) - skipped]
