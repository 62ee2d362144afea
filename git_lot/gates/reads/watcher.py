"""Watching one run for what access times don't show: the sizes and times that it asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from git_lot.gates.reads import compiled, makefiles
from git_lot.gates.reads.known_programs import PLAIN
from git_lot.gates.reads.lookups import Lookups
from git_lot.gates.reads.programs import TEXT_BYTES, Programs, Unobserved, may_be_run
from git_lot.gates.reads.record import Reads
from git_lot.repo.access_times import can_tell_copies, can_tell_reads, paths_of_inodes
from git_lot.repo.checkout import Checkout
from git_lot.repo.tracing import traced
from git_lot.rules.trees import EXECUTABLE, FILE, Tree
from git_lot.runners import requests
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, upwards

_GO_MANIFESTS = ("go.mod", "go.work")


class ReadWatcher:
    """Make it just before the gate runs, call `stop` just after, and `reads` once the checkout is swept."""

    def __init__(self, launch: Launch, checkout: Checkout, tree: Tree, copied: list[str]) -> None:
        """`copied` are the tree's folders that we copy for the gate, which need not open their files."""
        self._launch, self._checkout, self._tree = launch, checkout, tree
        self._argv, self._path = list(launch.argv), launch.env["PATH"].split(os.pathsep)
        self._lookups = Lookups(launch, checkout.home / "lookups")
        self._programs: Programs | None = None  # unless the run is known to be unobserved
        self._files: set[str] = set()
        self._patterns = {join(folder, "*") for folder in copied}
        self._knows_lookups = self._knows_copies = False
        # Its cache goes by size and time, and a project may keep it outside the checkout.
        launch.env["RUFF_NO_CACHE"] = "true"
        self._has_go = any(
            tree.entry(join(at, name)) for at in upwards(launch.gate.cwd) for name in _GO_MANIFESTS
        )
        if self._has_go:
            compiled.watch_go(launch)
        self._lookups.start()
        requests.instrument(launch, always=True)

    def stop(self) -> None:
        launch = self._launch
        with _giving_up("find the programs that the gate ran"):
            # A kept product stands for the programs that made it.
            looked_up = self._lookups.finish(forgets=not self._checkout.keeps_products)
            if not can_tell_reads(launch.checkout / ".git"):
                raise Unobserved("the cache's file system keeps no access times")
            self._knows_copies = can_tell_copies(launch.checkout / ".git")
            programs, told = Programs(launch, self._path), requests.read_activity(launch)
            for argv in (*launch.gate.build_commands, self._argv):
                programs.add_program(argv[0])
                programs.commands.append(" ".join(argv))
            for name in looked_up or ():
                programs.add_program(name)
            for program, command, has_our_variables in told.started:
                name = programs.add_program(program)
                programs.commands.append(command)
                if not has_our_variables and name not in (*PLAIN, "git", "esbuild"):
                    raise Unobserved(f"it ran '{name}' without the gate's variables")
            if silent := programs.names & {"python", "node"} - told.interpreters:
                raise Unobserved(f"{min(silent)} ran without our hook")
            programs.names |= told.interpreters
            self._files = paths_of_inodes(launch.checkout, self._tree, told.inodes)
            self._programs, self._knows_lookups = programs, looked_up is not None

    def reads(self) -> Reads | None:
        """None if the run may have used the tree in a way that we can't see."""
        if programs := self._programs:
            with _giving_up("find the files that the gate read"):
                self._add_scripts_and_sources(programs)
                programs.add_named_programs(anywhere_on_path=not self._knows_lookups)
                programs.check(knows_copies=self._knows_copies)
                files, patterns = self._files | self._checkout.read_files, self._patterns
                if "make" in programs.names:
                    patterns.update(self._compared_by_make(programs))
                if "go" in programs.names:
                    if not self._has_go:
                        raise Unobserved("it ran Go, and began outside a module")
                    patterns.update(compiled.GO_SOURCES)
                    files.update(compiled.logged_by_go(self._launch))
                if programs.names & {"go", "cargo"}:
                    patterns.update(compiled.named_in(programs.sources, self._tree))
                return Reads(frozenset(files), frozenset(patterns))
        return None

    def _add_scripts_and_sources(self, programs: Programs) -> None:
        """From the object store, since the next run would be taken to have read those in the checkout."""
        wanted = {}
        for path in self._checkout.read_files:
            entry = self._tree.entry(path)
            if entry and (entry.mode == EXECUTABLE or (entry.mode == FILE and may_be_run(path))):
                wanted[path] = entry
        contents = self._checkout.repo.objects.read_all([entry.oid for entry in wanted.values()], TEXT_BYTES)
        for path, entry in wanted.items():
            programs.add_file(path, contents.get(entry.oid), is_executable=entry.mode == EXECUTABLE)

    def _compared_by_make(self, programs: Programs) -> Iterator[str]:
        gate, worktrees = self._launch.gate, self._checkout.repo.roots
        folders = {gate.cwd, *map(os.path.dirname, programs.makefiles)}

        def may_be_file(name: str) -> bool:
            """At the start of a run: tracked, borrowed, or made before."""
            paths = [join(folder, name) for folder in folders]
            if gate.prepare or self._checkout.keeps_products or any(map(self._tree.entry, paths)):
                return True
            return any(os.path.lexists(worktree / path) for worktree in worktrees for path in paths)

        for text in programs.makefiles.values():
            yield from makefiles.compared_by_time(text, may_be_file)


@contextmanager
def _giving_up(step: str) -> Iterator[None]:
    """Leave the step when something can't be known. `GIT_LOT_TRACE` shows what."""
    try:
        with traced(step):
            yield
    except (Unobserved, OSError, ValueError) as reason:
        with traced(f"no reuse on another tree: {reason}"):
            pass
