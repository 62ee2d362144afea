"""What our code inside a gate's processes saw being asked for: one `requests-*.asked` file for each process.

A fact is three fields, each ended by a NUL: a kind, an absolute path and a name.

    variable       the file, or `FILE::TEST`, that asked for a variable which was not set; the variable
    missing        a path in the checkout that was not there
    outside        a path elsewhere that was read
    interpreter    no path; `python` or `node`
    status         no path; the inode of a file that is marked unread, and whose size or time was used
    started        a program; its command line
    started bare   the same, if it did not get the variables by which we watch
    unknown        no path; why the process can't tell all of this
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_lot.rules.reports import Requests
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.results import in_repository, read_bounded

_SYSTEM = ("/dev/", "/etc/", "/lib/", "/nix/", "/proc/", "/run/", "/sys/", "/usr/", "/Library/", "/System/")


class Activity(NamedTuple):
    """What the Pythons and nodes of a gate did that no access time shows."""

    interpreters: set[str]  # `python` and `node`, if one of them told us
    inodes: set[int]  # of the unread files whose size or time was used
    started: list[tuple[str, str, bool]]  # a program, its command line, and whether it got our variables


def instrument(launch: Launch, *, always: bool = False) -> None:
    """Watch the Pythons and nodes of a gate that may start any. It may be called again, once runners have hooks.

    Every unset variable is noted, withheld or not: the user may have others by the time the run is reused.
    """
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
        call = f"install({launch.roots!a}, {str(launch.results)!a})"
        module.write_text(f"{(INJECTED / module.name).read_text()}\n\n{call}\n")
        launch.add_python_module(module, at_startup=True)


def _may_run_node(launch: Launch) -> bool:
    # Environments give a Python start-up module to every gate but those of programs that start no script.
    has_manifest = (launch.checkout / launch.gate.cwd / "package.json").exists()
    return launch.gate.argv[0] == "node" or (has_manifest and "GIT_LOT_PYTHON" in launch.env)


def _files(launch: Launch) -> list[Path]:
    return launch.result_files("requests", "asked")


def _facts_in(file: Path) -> Iterator[tuple[str, str, str]]:
    fields = read_bounded(file).decode(errors="replace").split("\0")[:-1]
    return zip(fields[::3], fields[1::3], fields[2::3], strict=False)


def _facts(launch: Launch) -> Iterator[tuple[str, str, str]]:
    for file in _files(launch):
        with suppress(ValueError, OSError):
            yield from _facts_in(file)


def _outside_file(launch: Launch, path: str, started: float) -> str | None:
    """As `../NAME/...` beside the repository, else absolute. None for the system's files and the run's own."""
    root = next((root for root in launch.roots if path.startswith(f"{os.path.dirname(root)}/")), None)
    apart = os.path.relpath(path, os.path.commonpath([path, root or launch.roots[0]]))
    if "/." in f"/{os.path.dirname(apart)}" or (root is None and path.startswith(_SYSTEM)):
        return None
    # Bytecode stands for a source, which is noted too.
    if "/__pycache__/" in path or not os.path.isfile(path):
        return None
    if path.startswith(launch.env.get("TMPDIR", "/tmp")) and os.stat(path).st_ctime >= started:
        return None
    return os.path.relpath(path, root) if root else os.path.realpath(path)


def read(launch: Launch) -> Requests:
    facts = sorted(set(_facts(launch)))
    if not facts:
        return Requests()
    started = min(path.lstat().st_ctime for path in launch.scratch.iterdir())
    outside = {_outside_file(launch, path, started) for kind, path, _ in facts if kind == "outside"}
    return Requests(
        variables=tuple(
            (in_repository(launch, path), name) for kind, path, name in facts if kind == "variable"
        ),
        missing_paths=tuple(in_repository(launch, path) for kind, path, _ in facts if kind == "missing"),
        outside_files=tuple(sorted(filter(None, outside))),
    )


def read_activity(launch: Launch) -> Activity:
    """Raises ValueError or OSError if any of it is lost."""
    activity = Activity(set(), set(), [])
    for kind, place, name in {fact for file in _files(launch) for fact in _facts_in(file)}:
        if kind == "interpreter":
            activity.interpreters.add(name)
        elif kind == "status":
            activity.inodes.add(int(name))
        elif kind in ("started", "started bare"):
            activity.started.append((place, name, kind == "started"))
        elif kind == "unknown":
            raise ValueError(name)
    return activity
