"""What a shim kept of each run of its program."""

import os
import shlex
from collections.abc import Callable
from typing import NamedTuple

from git_lot.rules.reports import Report
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.manifests import is_inside, upwards
from git_lot.runners.results import in_repository, lines_of, merged, read_bounded


class Recording(NamedTuple):
    lines: list[str]
    directories: list[str]  # where it ran, then each directory above, from the repository's root


def add_recording_shim(launch: Launch, program: str, **variables: str) -> None:
    """Put `injected/PROGRAM.sh` in front of the program, with these shell variables set."""
    variables["is_selection"] = "yes" if launch.task.only else ""
    header = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    launch.add_shim(program, header + (INJECTED / f"{program}.sh").read_text())


def read_recordings(
    program: str, launch: Launch, parse: Callable[[Recording, Launch], Report]
) -> list[Report]:
    reports = []
    for path in launch.result_files(program, "cwd"):
        cwd = in_repository(launch, os.fsdecode(read_bounded(path)).removesuffix("\n"))
        lines = lines_of(read_bounded(path.with_suffix(".out")))
        report = parse(Recording(lines, upwards(cwd if is_inside(cwd) else "")), launch)
        status = path.with_suffix(".status")
        if not status.exists() or int(read_bounded(status)) > 128:
            report = merged([report, Report(incomplete=f"{program} was stopped before the end of its run")])
        reports.append(report)
    return reports


def source(launch: Launch, path: str) -> bytes:
    """A file of the checkout; empty if there is none."""
    try:
        return read_bounded(launch.checkout / path) if is_inside(path) else b""
    except (OSError, ValueError):
        return b""
