"""Putting borrowed paths in place for one run, and pointing the gate at them."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from git_lot.gates.environments import pythons
from git_lot.gates.environments.borrowed import Borrowed, Kind, Mount, RunContext
from git_lot.gates.environments.copies import DirectoryCopy
from git_lot.gates.environments.files import copy
from git_lot.gates.environments.relocation import PathMap, relink
from git_lot.gates.environments.scanning import Scanner
from git_lot.gates.environments.setup_script import set_up
from git_lot.repo.files import remove
from git_lot.rules.trees import Tree
from git_lot.runners.package_managers import PNPM, UV


class Placement:
    def __init__(
        self, run: RunContext, base: Tree, worktrees: Sequence[Path], cache: Path, scanner: Scanner
    ) -> None:
        self._run, self._launch, self._root = run, run.launch, run.launch.root
        self._base, self._scanner = base, scanner
        unmoved = {path: path for path in (cache, self._root, run.launch.scratch)}
        self.to_checkout = PathMap(dict.fromkeys(worktrees, self._root) | unmoved)
        # The same from every worktree, so that they can share a copy of the main one's environment.
        self._from_main = dict.fromkeys(worktrees[-1:], self._root) | unmoved
        self._seen_at: dict[Borrowed, Path] = {}  # where the gate finds each item
        self._copies: list[DirectoryCopy] = []
        self.mounts: list[Mount] = []
        self.command_prefix: tuple[str, ...] = ()  # goes before the gate's argv, inside the sandbox

    def redirect_launch(self, stale: list[Borrowed]) -> None:
        """Point the command and its variables at the checkout, and away from stale environments."""
        argv, env = self._launch.argv, self._launch.env
        stale_bins = {str(item.root / item.bin_directory) for item in stale if item.bin_directory}
        path = [entry for entry in env.get("PATH", "").split(os.pathsep) if entry not in stale_bins]
        env["PATH"] = os.pathsep.join(path)
        if os.path.dirname(argv[0]) in stale_bins:
            argv[0] = os.path.basename(argv[0])
        argv[:] = map(self.to_checkout.apply, argv)
        env.update({name: self.to_checkout.apply(value) for name, value in env.items() if name != "HOME"})
        if sys.platform == "linux":
            # With hard links, a gate that installed a package and edited it would edit the user's too.
            env.setdefault("UV_LINK_MODE", "copy")

    def put_first_on_path(self, prepared: list[Borrowed]) -> None:
        """Let prepared programs take over: the command was looked up before they existed."""
        launch, word = self._launch, self._launch.gate.argv[0]
        came_from_path = "/" not in word and launch.argv[0] in (word, shutil.which(word))
        for item in reversed(prepared):
            if item.bin_directory and item.is_used_from(launch.gate.cwd):
                launch.prepend("PATH", self._root / item.bin_directory)
                if came_from_path and os.path.lexists(item.root / item.bin_directory / word):
                    launch.argv[0] = str(self._root / item.bin_directory / word)

    def place(self, item: Borrowed, built_at: Path) -> None:
        """`built_at` is the root that the absolute paths inside it name."""
        self._seen_at[item] = self._root / item.path
        moved = dict(self._from_main)
        if not item.is_outside:
            moved |= {item.root: self._root, built_at: self._root}
        for part in item.parts:
            real = part.source.resolve()
            if not real.is_dir() or (part.source.is_symlink() and self._is_tracked(part.root, real)):
                self._place_file(part, PathMap(moved))
            elif self._run.sandboxed and part.is_outside:
                self.mounts.append(Mount(real, real))
            elif self._run.sandboxed and built_at == self._root and real == part.source:
                self.mounts.append(Mount(real, self._root / part.path))
            else:
                self._place_copy(part, moved)

    def _is_tracked(self, worktree: Path, real: Path) -> bool:
        path = os.path.relpath(real, worktree)
        return real.is_relative_to(worktree) and bool(self._run.tree.entry(path) or self._base.entry(path))

    def _place_file(self, item: Borrowed, path_map: PathMap) -> None:
        """A copy in either mode, so that a build may write it again. A link to tracked code stays a link."""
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
        directory = DirectoryCopy(item, self._run.copies, launch.checkout, self._root)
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

    def finish(self) -> None:
        self._set_virtualenv_variables()
        if any(item.kind is Kind.NODE and os.path.isdir(item.source / ".pnpm") for item in self._seen_at):
            self._launch.env.update(PNPM.run_variables)
        if self._run.sandboxed:
            self._overlay_other_virtualenvs()
        self.command_prefix = set_up(self._run, self._base, self._seen_at)

    def _set_virtualenv_variables(self) -> None:
        """Activate the nearest, and keep uv from checking its own against the new path and installing again."""
        env, cwd = self._launch.env, self._launch.gate.cwd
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
        """Those on PATH are not the project's, but a gate may write to them, and an overlay costs nothing."""
        for path in pythons.virtualenvs_on_path():
            real = path.resolve()
            is_placed = any(real == item.source.resolve() for item in self._seen_at)
            if not is_placed and not any(map(real.is_relative_to, self.to_checkout.directories)):
                self._seen_at[Borrowed(Kind.PYTHON, str(path))] = path
                self.mounts.append(Mount(real, real))

    def take_copies_out(self) -> None:
        """Call this after the gate, before the checkout is cleaned."""
        for directory in self._copies:
            directory.move_out()
