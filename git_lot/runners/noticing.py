"""Notices which runners a gate starts, where its command can't be read.

Injected code appends to `notice/PID.started`: a directory, a newline, words that each end in NUL, and `\\x1e`.
"""

import os
import shlex
import shutil
from collections.abc import Sequence

from msgspec.structs import replace

from git_lot.rules.reports import Started
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.python import instrument_python
from git_lot.runners.results import in_repository
from git_lot.runners.runner import Call, runners_of

_SHIMMED = ("go", "cargo", "rspec", "bundle", "php", "phpunit", "ctest", "mvn", "gradle", "bats")
_MOST_CALLS = 10  # of one runner in one directory


def watch_node(launch: Launch) -> None:
    """Call it before the runners get their hooks: the last shim to run puts its preload first."""
    (launch.scratch / "notice").mkdir()
    shutil.copy(INJECTED / "notice.cjs", launch.scratch / "notice")
    _add_shims(launch, ("node",))


def watch_others(launch: Launch, scripts: tuple[str, ...]) -> None:
    """Call it after the runners have their hooks. `scripts` are the gate's, if they name a runner."""
    if any("pytest" in script or "unittest" in script for script in scripts):
        instrument_python(launch, [Call("", (), "", scripts)])  # It outlasts a reset of PYTHONPATH.
    launch.add_python_module(INJECTED / "git_lot_notice.py", at_startup=True)
    _add_shims(launch, _SHIMMED)


def _add_shims(launch: Launch, programs: Sequence[str]) -> None:
    # Resolved, as node resolves the path of its preload.
    apart = replace(launch, scratch=launch.scratch.resolve() / "notice")
    entries = launch.env["PATH"].split(os.pathsep)
    path = os.pathsep.join(entry for entry in entries if not entry.startswith(str(launch.scratch)))
    body = f"notes={shlex.quote(str(apart.scratch))}\n{(INJECTED / 'notice.sh').read_text()}"
    for program in programs:
        if found := shutil.which(program, path=path):
            apart.add_shim(program, f"found={shlex.quote(found)}\n{body}")


def read(launch: Launch) -> tuple[Started, ...]:
    """Return the runners that started in the checkout."""
    found: dict[tuple[str, str], set[Started]] = {}
    for file in launch.scratch.glob("notice/*.started"):
        for note in file.read_text(errors="replace").split("\x1e")[:-1]:
            place, _, line = note.partition("\n")
            cwd, words = in_repository(launch, place), line.split("\0")[:-1]
            if words[:2] == ["bundle", "exec"]:
                words = words[2:]
            if os.path.isabs(cwd) or not words:
                continue
            args = tuple(word.removeprefix(f"{place}/") for word in words[1:])
            call = Call(os.path.basename(words[0]), args, cwd)
            for runner in runners_of(call):
                found.setdefault((runner, cwd), set()).add(Started(runner, call.program, args, cwd))
    return tuple(call for key in sorted(found) for call in sorted(found[key])[:_MOST_CALLS])
