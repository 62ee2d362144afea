"""Putting borrowed paths in place for one run, and pointing the gate at them."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from git_lot.gates.environments import pythons
from git_lot.gates.environments.clones import Clone
from git_lot.gates.environments.files import copy
from git_lot.gates.environments.moves import Moves, relink
from git_lot.gates.environments.surveys import Survey
from git_lot.gates.environments.terms import Borrowed, Furnishing, Kind, Mount, Site
from git_lot.gates.environments.touch_ups import touch_up
from git_lot.repo.files import remove
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.package_managers import PNPM, UV


class Furnisher:
    def __init__(self, site: Site, launch: Launch, base: Tree, worktrees: list[Path], cache: Path) -> None:
        self._site, self._launch, self._base = site, launch, base
        ours = {own: own for own in (cache, site.root, launch.scratch)}
        self._places = dict.fromkeys(worktrees, site.root) | ours
        # The same from every worktree, so that they can share a clone of the main one's environment.
        self._shared_places = dict.fromkeys(worktrees[-1:], site.root) | ours
        self._seen_at: dict[Borrowed, Path] = {}
        self._mounts: list[Mount] = []
        self.clones: list[Clone] = []

    @property
    def moves(self) -> Moves:
        return Moves(self._places)

    def leave_the_worktrees(self, replaced: list[Borrowed]) -> None:
        """Point the command and its variables at the checkout, and away from stale environments."""
        launch, moves = self._launch, self.moves
        stale = {str(item.lender / item.programs) for item in replaced if item.programs}
        path = [entry for entry in launch.env.get("PATH", "").split(os.pathsep) if entry not in stale]
        launch.env["PATH"] = os.pathsep.join(path)
        if os.path.dirname(launch.argv[0]) in stale:
            launch.argv[0] = os.path.basename(launch.argv[0])
        launch.argv[:] = map(moves, launch.argv)
        launch.env.update({name: moves(value) for name, value in launch.env.items() if name != "HOME"})
        if sys.platform == "linux":
            # With hard links, a gate that installed a package and edited it would edit the user's too.
            launch.env.setdefault("UV_LINK_MODE", "copy")

    def place(self, item: Borrowed, built_at: Path, survey: Callable[[Borrowed], Survey]) -> None:
        """`built_at` is the root that absolute paths inside it name."""
        site = self._site
        self._seen_at[item] = site.root / item.path
        for piece in item.pieces:
            source = piece.source.resolve()
            places = self._shared_places | (
                {} if piece.is_outside else {piece.lender: site.root, built_at: site.root}
            )
            if not source.is_dir() or (piece.source.is_symlink() and self._is_tracked(piece.lender, source)):
                self._place_file(piece, Moves(places))
            elif site.sandboxed and (piece.is_outside or (built_at == site.root and source == piece.source)):
                self._mounts.append(Mount(source, source if piece.is_outside else site.root / piece.path))
            else:
                clone = Clone(site, piece)
                places |= {piece.source: clone.seen_at, source: clone.seen_at}
                clone.refresh(survey(piece), Moves(places))
                self.clones.append(clone)
                clone.move_in()
                if piece.is_outside:
                    self._seen_at[item] = clone.seen_at
                if piece.is_outside or source != piece.source:
                    self._repoint(Moves({piece.source: clone.seen_at, source: clone.seen_at}))

    def _is_tracked(self, lender: Path, real: Path) -> bool:
        path = os.path.relpath(real, lender)
        return real.is_relative_to(lender) and bool(self._site.tree.entry(path) or self._base.entry(path))

    def _place_file(self, item: Borrowed, moves: Moves) -> None:
        """A copy in either mode, so that a build may write it again. A link to tracked code stays a link."""
        target, real = self._site.checkout / item.path, item.source.resolve()
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        if real.exists() and not self._is_tracked(item.lender, real):
            copy([real], target)
        elif item.source.is_symlink():
            target.symlink_to(item.source.readlink())
            relink(target, item.source.parent, (self._site.root / item.path).parent, moves)

    def _repoint(self, moves: Moves) -> None:
        self._launch.argv[0] = moves(self._launch.argv[0])
        self._launch.env.update({name: moves(value) for name, value in self._launch.env.items()})

    def prefer(self, prepared: list[Borrowed]) -> None:
        """The command was looked up before these existed."""
        launch = self._launch
        word = launch.gate.argv[0]
        by_search = launch.argv[0] in (word, shutil.which(word)) and "/" not in word
        for item in reversed([item for item in prepared if item.programs and item.serves(launch.gate.cwd)]):
            programs = str(item.programs)
            launch.prepend("PATH", self._site.root / programs)
            if by_search and os.path.lexists(item.lender / programs / word):
                launch.argv[0] = str(self._site.root / programs / word)

    def finish(self) -> Furnishing:
        self._tell_installers()
        if self._site.sandboxed:
            # Not the project's, but a gate may use them all the same, and an overlay costs nothing.
            for path in pythons.virtualenvs_on_path():
                item = Borrowed(Kind.PYTHON, str(path), Path("/"))
                is_lent = any(path.resolve() == other.source.resolve() for other in self._seen_at)
                if not is_lent and not any(map(path.resolve().is_relative_to, self._places)):
                    self._seen_at[item] = path
                    self._mounts.append(Mount(path.resolve(), path.resolve()))
        return Furnishing(tuple(self._mounts), touch_up(self._site, self._launch, self._base, self._seen_at))

    def _tell_installers(self) -> None:
        """What was borrowed is to be used as it is, not checked against its new path and installed again."""
        env = self._launch.env
        serving = {item: at for item, at in self._seen_at.items() if item.serves(self._launch.gate.cwd)}
        virtualenvs = [(item, at) for item, at in serving.items() if item.kind is Kind.PYTHON]
        if virtualenvs:
            env["VIRTUAL_ENV"] = str(virtualenvs[0][1])
        uv_name = os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
        for item, at in virtualenvs:
            if item.source.match(uv_name) and (os.path.isabs(uv_name) or not item.is_outside):
                env |= {**UV.run_variables, **env}
                if uv_name != ".venv":
                    env["UV_PROJECT_ENVIRONMENT"] = str(at)
                break
        if any(item.kind is Kind.NODE and os.path.isdir(item.source / ".pnpm") for item in self._seen_at):
            env |= PNPM.run_variables
