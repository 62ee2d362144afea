"""What our hooks saw a gate's Pythons and nodes ask for: one `requests-*.asked` file for each process.

A note is three fields, each ended by a NUL: a kind, an absolute path and a name.

    interpreter    its program; `python` or `node`
    read           a file that was opened or tried; the innermost file of the tree on the stack
    loaded         a module, or a place where a program was looked for
    listed         a folder outside the tree
    status         no path; the inode of a file that is marked unread, and whose size or time was used
    started        a program; its command line
    started bare   the same, if it did not get the variables by which we watch
    connected      no path; `HOST:PORT`, or a socket's path
    client         no path; one of `_NATIVE_CLIENTS`
    unknown        no path; why the process can't tell all of this

A hook that could not write a note makes the folder `lost` beside these files.
"""

import json
import os
from collections import defaultdict

from git_lot.rules.reports import Requests
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.manifests import is_inside
from git_lot.runners.results import in_repository, read_bounded

# These modules call servers from native code, where no hook sees it.
_NATIVE_CLIENTS = """
    psycopg psycopg2 MySQLdb mariadb pyodbc pymssql oracledb cx_Oracle pycurl confluent_kafka grpc zmq uvloop
"""


def instrument(launch: Launch, *, always: bool = False) -> None:
    """Watch the Pythons and nodes of a gate that may start any. It may be called again, once runners have hooks."""
    module, hook = launch.scratch / "git_lot_requests.py", launch.scratch / "requests" / "requests.hook.cjs"
    has_preload = (launch.scratch / "node").exists()
    if not hook.exists() and (always or has_preload or _may_run_node(launch)):
        launch.results.mkdir(exist_ok=True)
        hook.parent.mkdir()
        hook.write_bytes((INJECTED / hook.name).read_bytes())
        (hook.parent / "root").write_bytes(os.fsencode(launch.roots[-1]))
        launch.prepend("NODE_OPTIONS", f"--require {json.dumps(str(hook), ensure_ascii=False)}", " ")
    if has_preload:  # It requires every hook beside it, and comes back where a script resets NODE_OPTIONS.
        (launch.scratch / "node" / hook.name).write_text(f'require("../requests/{hook.name}");\n')
    if not module.exists() and "GIT_LOT_PYTHON" in launch.env:
        launch.results.mkdir(exist_ok=True)
        call = f"install({launch.roots!a}, {launch.env.get('TMPDIR', '/tmp')!a}, {_NATIVE_CLIENTS.split()!a})"
        module.write_text(f"{(INJECTED / module.name).read_text()}\n\n{call}\n")
        launch.add_python_module(module, at_startup=True)


def _may_run_node(launch: Launch) -> bool:
    # Environments give a Python start-up module to every gate but those of programs that start no script.
    has_manifest = (launch.checkout / launch.gate.cwd / "package.json").exists()
    return launch.gate.argv[0] == "node" or (has_manifest and "GIT_LOT_PYTHON" in launch.env)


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
