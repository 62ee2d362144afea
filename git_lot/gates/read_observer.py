"""Observes one run for what access times don't show: the sizes and times that it asked for, and its programs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from git_lot.repo.access_times import can_tell_copies, can_tell_reads, paths_of_inodes
from git_lot.repo.tracing import traced
from git_lot.rules.trees import EXECUTABLE, FILE
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join
from git_lot.runners.reads import requests
from git_lot.runners.reads.files import Reads, Seen, Unobserved
from git_lot.runners.reads.known_programs import HOOKED, NEED_NO_HOOK
from git_lot.runners.started_programs import Programs
from git_lot.runners.toolchain import RunStart, Toolchain

_SCRIPT = re.compile(r"(^|/)[^./]+$|\.(ba)?sh$")
_TEXT_BYTES = 5_000_000


class ReadObserver:
    """Make it just before the gate runs, call `stop` just after, and `reads` once the checkout is swept."""

    def __init__(
        self, launch: Launch, start: RunStart, toolchains: list[Toolchain], copied: list[str]
    ) -> None:
        """Instrument the launch, so that the run's reads can be observed.

        `copied` are the tree's folders that we copy for the gate, which need not open their files.
        """
        self._launch, self._checkout, self._tree = launch, start.checkout, start.tree
        self._toolchains = toolchains
        self._argv, self._path = list(launch.argv), launch.env["PATH"].split(os.pathsep)
        self._programs: Programs | None = None
        self.seen = Seen(patterns={join(folder, "*") for folder in copied})
        self._knows_copies, self._hooked = False, set[str]()
        self.why_unobserved = ""
        self.commands: list[str] = []  # the command lines and shell scripts that may have run
        for toolchain in toolchains:
            toolchain.observe_reads(start, launch)
        requests.instrument(launch)

    def stop(self, notes: requests.Notes) -> None:
        """Find the programs that ran, while the borrowed ones are still in place."""
        launch = self._launch
        with self._giving_up("find the programs that the gate ran"):
            if not can_tell_reads(launch.checkout / ".git"):
                raise Unobserved("the cache's file system keeps no access times")
            if unknown := notes.names("unknown"):
                raise Unobserved(min(unknown))
            self._knows_copies = can_tell_copies(launch.checkout / ".git")
            programs = Programs(launch, self._path)
            for argv in (*launch.gate.build_commands, self._argv):
                programs.add_command(argv[0], " ".join(argv))
            for program, line in notes.of("started"):
                programs.add_command(program, line)
            for program, line in notes.of("started bare"):
                if (name := programs.add_command(program, line)) not in NEED_NO_HOOK:
                    raise Unobserved(f"it ran '{name}' without the gate's variables")
            self._hooked = notes.names("interpreter")
            programs.names |= self._hooked
            inodes = set(map(int, notes.names("status")))
            self.seen.files = paths_of_inodes(launch.checkout, self._tree, inodes)
            self._programs = programs

    def reads(self) -> Reads | None:
        """Return what the run read, or None if we can't see all of it."""
        if programs := self._programs:
            with self._giving_up("find the files that the gate read"):
                self._add_scripts(programs)
                self.seen.paths |= programs.places
                self.commands = programs.commands
                for toolchain in self._toolchains:
                    toolchain.add_reads(self._launch, programs.names, self.seen)
                if silent := programs.names & HOOKED - self._hooked:
                    raise Unobserved(f"{min(silent)} may have run without our hook")
                programs.check(knows_copies=self._knows_copies)
                files = self.seen.files | self._checkout.read_files
                return Reads(frozenset(files), frozenset(self.seen.patterns))
        return None

    def _add_scripts(self, programs: Programs) -> None:
        """Add the scripts among the files that were read, since a shell may have run them."""
        if not programs.may_run_scripts:
            return
        entries = {path: entry for path in self._checkout.read_files if (entry := self._tree.entry(path))}
        scripts = [
            path
            for path, (mode, _) in entries.items()
            if mode == EXECUTABLE or (mode == FILE and _SCRIPT.search(path))
        ]
        # Those without an extension come last, since they count only if another names them.
        scripts.sort(key=lambda path: "." not in path)
        # From the object store, since the next run would be taken to have read those in the checkout.
        contents = self._checkout.repo.objects.read_all([entries[path].oid for path in scripts], _TEXT_BYTES)
        for path in scripts:
            mode, oid = entries[path]
            programs.add_file(path, contents.get(oid), is_executable=mode == EXECUTABLE)

    @contextmanager
    def _giving_up(self, step: str) -> Iterator[None]:
        """Leave the step when something can't be known, and keep the reason."""
        try:
            with traced(step):
                yield
        except (Unobserved, OSError, ValueError) as reason:
            self.why_unobserved = str(reason)
