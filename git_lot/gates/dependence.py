"""Adds to a run's record what it depended on outside its tree: files, programs and servers."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from string import Template

from git_lot.gates import outside, servers
from git_lot.gates.job import Job
from git_lot.gates.record import Record
from git_lot.gates.slots import Slot
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.reads.known_programs import CLIENTS, PLAIN, UNHOOKED_SUFFIXES
from git_lot.runners.reads.requests import Notes

_UNSTEADY = ("/dev/", "/proc/", "/run/", "/sys/")
_ABSOLUTE = r"""(?<![\w.)}/:])/[^\s"'`;&|<>():]+"""


class Dependence:
    """Use it after the run, while the slot is still held. A state that the record already has is kept."""

    def __init__(
        self, record: Record, job: Job, slot: Slot, root: Path, env: Mapping[str, str], begun: int
    ) -> None:
        """Prepare to add to `record` what one run uses outside its tree.

        `root` is the checkout as the gate sees it, `env` has the user's own PATH, and `begun` is a file time.
        """
        self._record, self._job, self._slot, self._repo = record, job, slot, slot.checkout.repo
        self._root, self._env, self._begun = root, env, begun

    def add_notes(self, notes: Notes) -> None:
        """Add what the hooks saw."""
        for path in notes.paths("read", "loaded", "started", "started bare", "interpreter"):
            self.add_file(path)
        for path in notes.paths("listed"):
            self._add_listing(path)
        self._add_servers(notes.names("connected"), "it called")
        self._add_clients(CLIENTS.intersection(map(os.path.basename, notes.paths("started", "started bare"))))
        self._add_clients(notes.names("client"))
        if not notes.is_complete:
            self._add_doubt("a note of what it read was lost")

    def add_commands(self, observed: list[str]) -> None:
        """Add the files, servers and clients that the gate's commands name: a shell does not tell what it used."""
        job = self._job
        behind = GateCommands(job.gate, self._repo.objects.tree(job.tree)).commands
        lines = [*(" ".join(command.words) for command in job.commands), *map(" ".join, behind), *observed]
        text = Template("\n".join(lines).replace("~/", "$HOME/")).safe_substitute(self._env)
        busy = (Path.home(), Path("/tmp"), *self._repo.roots)
        for path in set(re.findall(_ABSOLUTE, text.replace('"', ""))):
            # One that it wrote is no input, and one that is not there is mostly no path.
            if 0 < outside.changed_at(path) <= self._begun:
                self.add_file(path)
                if os.path.isdir(path) and not any(place.is_relative_to(path) for place in busy):
                    self._add_listing(os.path.normpath(path))
        self._add_servers(servers.named_in([text]), "it may have called")
        self._add_clients(CLIENTS.intersection(re.findall(r"(?<![\w.-])[\w-]+(?=\s)", text)))

    def add_unobserved(self) -> None:
        """Add every program on PATH, and the servers named in variables or in sources that no hook can follow."""
        job, sources = self._job, None
        if job.gate.argv[0] in PLAIN:
            return
        for folder in self._env["PATH"].split(os.pathsep):
            if not any(map(Path(folder).is_relative_to, self._repo.roots)):  # Those are borrowed.
                self._add_listing(folder)
        for toolchain in self._slot.toolchains:
            for file in toolchain.hidden_programs(self._env):
                self.add_file(str(file))
        if job.suite.found_runners:
            paths = [f":/*{suffix}" for suffix in UNHOOKED_SUFFIXES]
            sources = self._repo.git.answer("grep", "-hoIE", "-e", servers.ADDRESS, job.tree, "--", *paths)
        self._add_servers(servers.named_in([sources or "", *self._env.values()]), "it may have called")

    def add_file(self, given: str) -> None:
        for path in self._real_paths(given):
            if os.path.isdir(path):
                continue
            if outside.changed_at(path) > self._begun:
                if self._is_beside(given):
                    self._record.states.setdefault(path, outside.UNKNOWN)
                else:
                    self._record.written.add(path)
            self._record.states.setdefault(path, outside.state_of(self._repo, path))

    def _is_beside(self, path: str) -> bool:
        """Return True for a neighbouring project's file, which someone may edit during a run."""
        parent = f"{self._root.parent}/"
        return path.startswith(parent) and "/." not in path[len(parent) - 1 :]

    def _add_listing(self, given: str) -> None:
        for path in self._real_paths(given):
            self._record.states.setdefault(f"{path}/*", outside.state_of(self._repo, f"{path}/*"))

    def _real_paths(self, given: str) -> Iterator[str]:
        """Yield the path as it can be found after the run, unless it is the tree's, the run's own or the kernel's."""
        around, path = self._slot.surroundings, Path(given)
        own = (self._root, around.root, around.temporary, self._repo.cache_root)
        if given.startswith(_UNSTEADY) or not path.is_absolute() or any(map(path.is_relative_to, own)):
            return
        if not path.is_relative_to(around.top):
            yield given
        elif self._repo.roots:  # The folders around the checkout stand for those around the worktree.
            yield os.path.normpath(self._repo.roots[0] / os.path.relpath(path, around.root))

    def _add_servers(self, addresses: set[str], verb: str) -> None:
        # A socket in the checkout is the run's own, whatever lies at that path in the worktree.
        addresses = {address for address in addresses if not address.startswith(f"{self._root}/")}
        if others := servers.in_use(addresses):
            self._record.has_server = True
            self._add_doubt(f"{verb} the server at '{others[0]}'")
        for address in filter(servers.has_fixed_port, addresses):
            self._record.states[outside.SERVER + address] = outside.ABSENT

    def _add_clients(self, clients: Collection[str]) -> None:
        if clients:
            self._record.has_server = True
            self._add_doubt(f"it may have called a server through '{min(clients)}'")

    def _add_doubt(self, why: str) -> None:
        self._record.doubt = self._record.doubt or why
