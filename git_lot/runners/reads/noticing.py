"""Notices which runners a gate starts, where its command can't be read.

Injected code appends to `notice/PID.started`: a directory, a newline, words that each end in NUL, and `\\x1e`.

One that gets none of the gate's variables is missed. So are `./gradlew`, `./mvnw`, and a shimmed program that is
called by its path.
"""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from git_lot.rules.reports import StartedRunner
from git_lot.runners.ecosystems import ecosystems, parts, runners_of
from git_lot.runners.launch import SHARED_SCRIPTS, Launch
from git_lot.runners.results.reading import in_repository
from git_lot.runners.runner import Call

_MOST_CALLS = 10  # of one runner in one directory


@contextmanager
def around_hooks(launch: Launch, scripts: tuple[str, ...]) -> Iterator[None]:
    """Set up noticing, around the block that gives the runners their hooks. `scripts` seem to start a runner."""
    (launch.scratch / "notice").mkdir()
    with ExitStack() as stack:
        for watching in parts("watching"):
            stack.enter_context(watching.notice_runners(launch, scripts))
        yield
    add_shims(
        launch, [name for ecosystem in ecosystems().values() for name in ecosystem.noticed_programs.split()]
    )


def add_shims(launch: Launch, programs: Sequence[str]) -> None:
    # Resolved, as node resolves the path of its preload.
    apart = replace(launch, scratch=launch.scratch.resolve() / "notice")
    entries = launch.env["PATH"].split(os.pathsep)
    path = os.pathsep.join(entry for entry in entries if not entry.startswith(str(launch.scratch)))
    body = f"notes={shlex.quote(str(apart.scratch))}\n{(SHARED_SCRIPTS / 'notice.sh').read_text()}"
    for program in programs:
        if found := shutil.which(program, path=path):
            apart.add_shim(program, f"found={shlex.quote(found)}\n{body}")


def read(launch: Launch) -> tuple[StartedRunner, ...]:
    """Return the runners that started in the checkout."""
    found: dict[tuple[str, str], set[StartedRunner]] = {}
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
                found.setdefault((runner, cwd), set()).add(StartedRunner(runner, call.program, args, cwd))
    return tuple(call for key in sorted(found) for call in sorted(found[key])[:_MOST_CALLS])
