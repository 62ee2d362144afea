"""What a shim kept of each run of its program."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from git_lot.rules.reports import BAD, Case, Report
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside, upwards
from git_lot.runners.results.following import Tail
from git_lot.runners.results.reading import in_repository, lines_of, merged, read_bounded


class Recording(NamedTuple):
    lines: list[str]
    directories: list[str]  # where it ran, then each directory above, from the repository's root
    path: Path  # with other suffixes, it names what else the shim kept


def add_recording_shim(launch: Launch, *scripts: Path, **variables: str) -> None:
    """Put these variables and scripts in front of the program that the last script is named after."""
    variables["is_selection"] = "yes" if launch.task.only else ""
    variables["ignores_failures"] = "yes" if launch.task.ignores_failures else ""
    header = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    launch.add_shim(scripts[-1].stem, header + "".join(script.read_text() for script in scripts))


def _recording(launch: Launch, path: Path, lines: list[str]) -> Recording:
    cwd = in_repository(launch, os.fsdecode(read_bounded(path.with_suffix(".cwd"))).removesuffix("\n"))
    return Recording(lines, upwards(cwd if is_inside(cwd) else ""), path)


def follow_recordings(
    program: str, launch: Launch, new_reader: Callable[[Recording, Launch], Callable[[str], Iterable[Case]]]
) -> Callable[[], Sequence[Case]]:
    """Each run gets a reader, which is given line after line and returns the tests that each one ends."""
    tail = Tail(launch, program, "live")
    reader_of = cache(lambda path: new_reader(_recording(launch, path, []), launch))
    return lambda: [
        case for path, line in tail.new_lines() for case in reader_of(path)(lines_of(line + b"\n")[0])
    ]


def read_recordings(
    program: str, launch: Launch, parse: Callable[[Recording, Launch], Report]
) -> list[Report]:
    reports = []
    for path in launch.result_files(program, "cwd"):
        lines = lines_of(read_bounded(path.with_suffix(".out")))
        report = parse(_recording(launch, path, lines), launch)
        status = path.with_suffix(".status")
        if not status.exists() or int(read_bounded(status)) > 128:
            report = merged([report, Report(incomplete=f"{program} was stopped before the end of its run")])
        reports.append(report)
    return reports


def doubt_after_failure(launch: Launch, reports: list[Report]) -> list[Report]:
    """Return an incomplete report if a failure stopped the program, which does not say what it left out."""
    has_failed = any(case.outcome in BAD for report in reports for case in report.cases)
    return (
        [Report(incomplete="it was stopped at a failure")] if launch.stops_at_failure and has_failed else []
    )


def steady_start(name: str) -> str:
    """A test's name up to where `steady` has put a placeholder such as `<tmp>` in it."""
    return re.split(r"<(?:root|tmp|address|uuid|time|server)>", name)[0]


def source(launch: Launch, path: str) -> bytes:
    """A file of the checkout; empty if there is none."""
    try:
        return read_bounded(launch.checkout / path) if is_inside(path) else b""
    except (OSError, ValueError):
        return b""
