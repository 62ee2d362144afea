"""Puts borrowed paths in place for one run, and points the gate at them."""

import os
import shutil
import sys
from pathlib import Path

from git_lot.repo.files import remove
from git_lot.repo.tracing import traced
from git_lot.runners.environments import pythons
from git_lot.runners.environments.borrowed import Borrowed, Kind, Mount
from git_lot.runners.environments.copies import DirectoryCopy
from git_lot.runners.environments.dependencies import Dependencies
from git_lot.runners.environments.files import copy
from git_lot.runners.environments.import_guard import add_import_guard, mark_start_of_gate
from git_lot.runners.environments.node_copies import package_copies
from git_lot.runners.environments.prepared import Installer, prepare
from git_lot.runners.environments.relocation import PathMap, relink
from git_lot.runners.environments.scanning import Scanner
from git_lot.runners.environments.setup_script import set_up
from git_lot.runners.javascript.packages import PNPM
from git_lot.runners.launch import Launch
from git_lot.runners.python.packages import UV


def can_overlay(directory: Path) -> bool:
    """Return True if a gate could write to an overlay of it. A sandbox knows only its own user and group."""
    status, user = directory.stat(), os.geteuid()
    return user == 0 or (status.st_uid, status.st_gid) == (user, os.getegid())


class Placement:
    def __init__(
        self, launch: Launch, needed: Dependencies, scanner: Scanner, store: Path, sandboxed: bool
    ) -> None:
        """Prepare to place one run's dependencies. `store` is where this checkout keeps its copies."""
        self._launch, self._root, self._needed, self._search = launch, launch.root, needed, needed.search
        self._scanner, self._store, self._sandboxed = scanner, store, sandboxed
        unmoved = {path: path for path in (scanner.cache, launch.root, launch.scratch)}
        self._to_checkout = PathMap(dict.fromkeys(needed.search.roots, launch.root) | unmoved)
        # The same from every worktree, so that they can share a copy of the main one's environment.
        self._from_main = dict.fromkeys(needed.search.roots[-1:], launch.root) | unmoved
        self._seen_at: dict[Borrowed, Path] = {}  # where the gate finds each item
        self._copies: list[DirectoryCopy] = []
        self.mounts: list[Mount] = []
        self.copied_folders: list[str] = []  # the tree's packages that are installed as copies
        self.command_prefix: tuple[str, ...] = ()  # goes before the gate's argv, inside the sandbox

    def close(self) -> None:
        for directory in self._copies:
            directory.move_out()

    @traced("provide environments")
    def place_all(self, installer: Installer) -> None:
        launch, needed, search = self._launch, self._needed, self._search
        self._redirect_launch(needed.stale)
        may_run_python = search.kinds or any(item.kind is Kind.PYTHON for item in needed.borrowed)
        if may_run_python:
            add_import_guard(launch, self._to_checkout, search.projects, needed.host_sites)
        built_at: dict[Borrowed, Path] = {}
        for command in needed.installs:
            built_at |= prepare(command, installer, launch, search, self._scanner.cache)
        self._put_first_on_path(list(built_at), needed.borrowed)
        taken = {item.path for item in built_at}
        built_at |= {item: item.root for item in needed.borrowed if item.path not in taken}
        for item, root in built_at.items():
            self._place(item, root)
        if may_run_python:
            mark_start_of_gate(launch)
        self._set_variables()
        if self._sandboxed:
            self._overlay_other_virtualenvs()
        packages = package_copies(search, self._seen_at)
        self.copied_folders = [package.original for package in packages]
        self.command_prefix = set_up(launch, packages, self._seen_at, self._sandboxed)

    def _redirect_launch(self, stale: list[Borrowed]) -> None:
        """Point the command and its variables at the checkout, and away from stale environments."""
        argv, env = self._launch.argv, self._launch.env
        stale_bins = {str(item.root / item.bin_directory) for item in stale if item.bin_directory}
        path = [entry for entry in env.get("PATH", "").split(os.pathsep) if entry not in stale_bins]
        env["PATH"] = os.pathsep.join(path)
        if os.path.dirname(argv[0]) in stale_bins:
            argv[0] = os.path.basename(argv[0])
        argv[:] = map(self._to_checkout.apply, argv)
        env.update({name: self._to_checkout.apply(value) for name, value in env.items() if name != "HOME"})
        if sys.platform == "linux":
            # With hard links, a gate that installed a package and edited it would edit the user's too.
            env.setdefault("UV_LINK_MODE", "copy")

    def _put_first_on_path(self, prepared: list[Borrowed], borrowed: list[Borrowed]) -> None:
        """Let prepared programs take over: the command was looked up before they existed."""
        launch, word = self._launch, self._launch.gate.argv[0]
        outside = [f"{item.bin_directory}/{word}" for item in borrowed if item.is_outside]
        came_from_path = "/" not in word and launch.argv[0] in (word, shutil.which(word), *outside)
        for item in reversed(prepared):
            if item.bin_directory and item.is_used_from(launch.gate.cwd):
                launch.prepend("PATH", self._root / item.bin_directory)
                if came_from_path and os.path.lexists(item.root / item.bin_directory / word):
                    launch.argv[0] = str(self._root / item.bin_directory / word)
                elif word in ("pytest", "py.test"):  # Another Python's, which must still load what is locked.
                    for site in pythons.site_directories(item.source):
                        launch.prepend("PYTHONPATH", self._root / site.relative_to(item.root))

    def _place(self, item: Borrowed, built_at: Path) -> None:
        """Mount or copy one item. `built_at` is the root that the absolute paths inside it name."""
        self._seen_at[item] = self._root / item.path
        moved = dict(self._from_main)
        if not item.is_outside:
            moved |= {item.root: self._root, built_at: self._root}
        for part in item.parts:
            real = part.source.resolve()
            if not real.is_dir() or (part.source.is_symlink() and self._is_tracked(part.root, real)):
                self._place_file(part, PathMap(moved))
            # What a build writes must reach the gate, and an overlay ends with its command.
            elif self._launch.gate.build or not (self._sandboxed and can_overlay(real)):
                self._place_copy(part, moved)
            elif part.is_outside:
                self.mounts.append(Mount(real, real))
            elif built_at == self._root and real == part.source:
                self.mounts.append(Mount(real, self._root / part.path))
            else:
                self._place_copy(part, moved)

    def _is_tracked(self, worktree: Path, real: Path) -> bool:
        path, search = os.path.relpath(real, worktree), self._search
        return real.is_relative_to(worktree) and bool(search.tree.entry(path) or search.base.entry(path))

    def _place_file(self, item: Borrowed, path_map: PathMap) -> None:
        """Copy a file, even in a sandbox, so that a build may write it again. A link to tracked code stays a link."""
        target, real = self._launch.checkout / item.path, item.source.resolve()
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        if real.exists() and not self._is_tracked(item.root, real):
            copy([real], target)
        elif item.source.is_symlink():
            target.symlink_to(item.source.readlink())
            relink(target, item.source.parent, (self._root / item.path).parent, path_map)

    def _place_copy(self, item: Borrowed, moved: dict[Path, Path]) -> None:
        launch, real = self._launch, item.source.resolve()
        directory = DirectoryCopy(item, self._store, launch.checkout, self._root)
        to_copy = {item.source: directory.seen_at, real: directory.seen_at}
        directory.update(self._scanner.scan(item), PathMap(moved | to_copy))
        self._copies.append(directory)
        directory.move_in()
        if item.is_outside:
            self._seen_at[item] = directory.seen_at
        if item.is_outside or real != item.source:
            path_map = PathMap(to_copy)
            launch.argv[0] = path_map.apply(launch.argv[0])
            launch.env.update({name: path_map.apply(value) for name, value in launch.env.items()})

    def _set_variables(self) -> None:
        """Activate the nearest virtualenv, and keep uv and pnpm from installing again for the new path."""
        env, cwd = self._launch.env, self._launch.gate.cwd
        if any(os.path.isdir(item.source / ".pnpm") for item in self._seen_at):
            env |= PNPM.run_variables
        virtualenvs = [item for item in self._seen_at if item.kind is Kind.PYTHON and item.is_used_from(cwd)]
        if virtualenvs:
            env["VIRTUAL_ENV"] = str(self._seen_at[virtualenvs[0]])
        uv_name = os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
        for item in virtualenvs:
            if item.source.match(uv_name) and (os.path.isabs(uv_name) or not item.is_outside):
                env |= {**UV.run_variables, **env}
                if uv_name != ".venv":
                    env["UV_PROJECT_ENVIRONMENT"] = str(self._seen_at[item])
                break

    def _overlay_other_virtualenvs(self) -> None:
        """Overlay the other virtualenvs on PATH, since a gate may write to them and an overlay costs nothing."""
        for path in pythons.virtualenvs_on_path():
            real = path.resolve()
            is_placed = any(real == item.source.resolve() for item in self._seen_at)
            is_in_worktree_or_cache = any(map(real.is_relative_to, self._to_checkout.directories))
            if not (is_placed or is_in_worktree_or_cache) and can_overlay(real):
                self._seen_at[Borrowed(Kind.PYTHON, str(path))] = path
                self.mounts.append(Mount(real, real))
