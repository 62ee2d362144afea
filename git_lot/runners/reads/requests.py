"""What our hooks saw a gate's Pythons and nodes ask for: one `requests-*.asked` file for each process.

A note is three fields, each ended by a NUL: a kind, an absolute path and a name.

    interpreter    its program; `python` or `node`
    read           a file that was opened or tried; the innermost file of the tree on the stack
    loaded         a module, or a place where a program was looked for
    listed         a folder outside the tree
    status         no path; the inode of a file that is marked unread, and whose size or time was used
    started        a program; its command line
    started bare   the same, if it did not get the variables that load our hooks
    connected      no path; `HOST:PORT`, or a socket's path
    client         no path; a module that calls servers from native code
    unknown        no path; why the process can't tell all of this

A hook that could not write a note makes the folder `lost` beside these files.
"""

import os
from collections import defaultdict

from git_lot.rules.reports import Requests
from git_lot.runners.ecosystems import parts
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside
from git_lot.runners.results.reading import in_repository, read_bounded


def instrument(launch: Launch) -> None:
    """Have the gate's interpreters note their requests. It may be called again, once runners have hooks."""
    for watching in parts("watching"):
        watching.note_requests(launch)


class Notes:
    """The notes of a run that has ended."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._by_kind: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self.is_complete = not (launch.results / "lost").exists()
        for file in launch.result_files("requests", "asked"):
            try:
                *fields, rest = os.fsdecode(read_bounded(file)).split("\0")
                for kind, path, name in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
                    self._by_kind[kind].add((path and os.path.normpath(path), name))
                self.is_complete &= not rest
            except (ValueError, OSError):
                self.is_complete = False

    def of(self, kind: str) -> list[tuple[str, str]]:
        """Return the path and the name of each note of that kind."""
        return sorted(self._by_kind[kind])

    def names(self, kind: str) -> set[str]:
        return {name for _, name in self._by_kind[kind]}

    def paths(self, *kinds: str) -> set[str]:
        return {path for kind in kinds for path, _ in self._by_kind[kind] if path}

    def requests(self) -> Requests:
        """Return what is stored with the run."""
        readers: dict[str, tuple[str, ...]] = {}
        for file, reader in self.of("read"):
            path = in_repository(self._launch, file)
            if path and is_inside(path):
                readers[path] = (*readers.get(path, ()), in_repository(self._launch, reader))
        return Requests(readers)
