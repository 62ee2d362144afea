"""What a run that has just ended depended on outside its tree: files, programs and servers."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template

from git_lot.gates import outside, servers
from git_lot.gates.surroundings import Surroundings
from git_lot.repo.repository import Repository
from git_lot.rules.ids import TreeId
from git_lot.runners.launch import Launch
from git_lot.runners.reads.requests import Notes
from git_lot.runners.toolchain import Toolchain

_UNSTEADY = ("/dev/", "/proc/", "/run/", "/sys/")
_UNWATCHED_SOURCES = "go rs java kt groovy scala rb php c cc cpp"
_ABSOLUTE = r"""(?<![\w.)}/:])/[^\s"'`;&|<>():]+"""


class Dependence:
    """Ask while the folders around the checkout are still in place."""

    def __init__(
        self, repo: Repository, launch: Launch, env: Mapping[str, str], around: Surroundings, begun: int
    ) -> None:
        """`env` has the user's own PATH, and `begun` is when the run began."""
        self._repo, self._launch, self._env, self._around, self._begun = repo, launch, env, around, begun
        self.states: dict[str, str] = {}  # by the names that `outside.state_of` takes
        self.written: set[str] = set()  # the files among those that changed during the run
        self.doubt = ""  # why no later command may reuse the run

    def add_notes(self, notes: Notes) -> None:
        """Add what the hooks saw."""
        for path in notes.paths("read", "loaded", "started", "started bare", "interpreter"):
            self.add_file(path)
        for path in notes.paths("listed"):
            self._add_listing(path)
        self._add_servers(notes.names("connected"), "it called")
        self._add_clients({os.path.basename(path) for path in notes.paths("started", "started bare")})
        if clients := notes.names("client"):
            self.doubt = self.doubt or f"it may have called a server through '{min(clients)}'"
        if not notes.is_complete:
            self.doubt = self.doubt or "a note of what it read was lost"

    def add_commands(self, commands: list[str]) -> None:
        """Add the files, servers and clients that the commands name, since a shell does not tell what it used."""
        text = Template("\n".join(commands).replace("~/", "$HOME/")).safe_substitute(self._env)
        for path in set(re.findall(_ABSOLUTE, text.replace('"', ""))):
            # One that it wrote is no input, and one that is not there is mostly no path.
            if not 0 < outside.changed_at(path) <= self._begun:
                continue
            self.add_file(path)
            is_busy = any(
                place.is_relative_to(path) for place in (Path.home(), Path("/tmp"), *self._repo.roots)
            )
            if os.path.isdir(path) and not is_busy:
                self._add_listing(os.path.normpath(path))
        self._add_servers(servers.named_in([text]), "it may have called")
        self._add_clients(set(re.findall(r"(?<![\w.-])[\w-]+(?=\s)", text)))

    def add_sources(self, tree: TreeId | None) -> None:
        """Add the servers that code which we can't watch names, in the tree's sources or through its variables."""
        paths = [f":/*.{ending}" for ending in _UNWATCHED_SOURCES.split()]
        found = tree and self._repo.git.answer("grep", "-hoIE", "-e", servers.ADDRESS, tree, "--", *paths)
        self._add_servers(servers.named_in([found or "", *self._env.values()]), "it may have called")

    def add_all_programs(self, toolchains: list[Toolchain]) -> None:
        """Take every program on PATH as run."""
        for folder in self._env["PATH"].split(os.pathsep):
            if not any(map(Path(folder).is_relative_to, self._repo.roots)):  # Those are borrowed.
                self._add_listing(folder)
        for toolchain in toolchains:
            for file in toolchain.hidden_programs(self._env):
                self.add_file(str(file))

    def add_file(self, given: str) -> None:
        for path in self._real_paths(given):
            if not os.path.isdir(path):
                has_changed = outside.changed_at(path) > self._begun
                is_unsure = has_changed and self._is_beside(given)
                if has_changed and not is_unsure:
                    self.written.add(path)
                self.states[path] = outside.UNKNOWN if is_unsure else outside.state_of(self._repo, path)

    def _is_beside(self, path: str) -> bool:
        """Return True for a neighbouring project's file, which someone may edit during a run."""
        parent = f"{self._launch.root.parent}/"
        return path.startswith(parent) and "/." not in path[len(parent) - 1 :]

    def _add_listing(self, given: str) -> None:
        for path in self._real_paths(given):
            self.states[f"{path}/*"] = outside.state_of(self._repo, f"{path}/*")

    def _real_paths(self, given: str) -> Iterator[str]:
        """Yield the path as it can be found after the run, unless it is the tree's, the run's own or the kernel's."""
        launch, path = self._launch, Path(given)
        own = (launch.root, launch.checkout, self._around.temporary, self._repo.cache_root)
        if given.startswith(_UNSTEADY) or not path.is_absolute() or any(map(path.is_relative_to, own)):
            return
        if not path.is_relative_to(self._around.top):
            yield given
        elif self._repo.roots:  # The folders around the checkout stand for those around the worktree.
            yield os.path.normpath(self._repo.roots[0] / os.path.relpath(path, launch.checkout))

    def _add_servers(self, addresses: set[str], verb: str) -> None:
        # A socket in the checkout is the run's own, whatever lies at that path in the worktree.
        addresses = {address for address in addresses if not address.startswith(f"{self._launch.root}/")}
        if others := servers.in_use(addresses):
            self.doubt = self.doubt or f"{verb} the server at '{others[0]}'"
        for address in filter(servers.has_fixed_port, addresses):
            self.states[servers.PREFIX + address] = servers.ABSENT

    def _add_clients(self, programs: set[str]) -> None:
        if clients := programs.intersection(servers.CLIENTS.split()):
            self.doubt = self.doubt or f"it may have called a server through '{min(clients)}'"
