"""What a shim kept of each run of its program."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from git_lot.rules.reports import BAD, Case, Report
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside, upwards
from git_lot.runners.results.following import follow_lines
from git_lot.runners.results.reading import in_repository, lines_of, merged, read_bounded


class Recording(NamedTuple):
    lines: list[str]
    directories: list[str]  # where it ran, then each directory above, from the repository's root
    path: Path  # with other suffixes, it names what else the shim kept


class LineReader(Protocol):
    def take(self, line: str) -> Sequence[Case]:
        """Note a line of one run's output, and return the tests that it ends."""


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
    program: str, launch: Launch, new_reader: Callable[[Recording, Launch], LineReader]
) -> Callable[[], Sequence[Case]]:
    """Return a function that gives the tests that have ended since its last call."""

    def reader_of(path: Path) -> Callable[[bytes], Sequence[Case]]:
        reader = new_reader(_recording(launch, path, []), launch)
        return lambda line: reader.take(lines_of(line + b"\n")[0])

    return follow_lines(launch, program, "live", reader_of)


def read_recordings(
    program: str, launch: Launch, parse: Callable[[Recording, Launch], Report]
) -> list[Report]:
    """Return a report for each time that the program ran."""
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
    if launch.stops_at_failure and has_failed:
        return [Report(incomplete="it was stopped at a failure")]
    return []


def steady_start(name: str) -> str:
    """Return a test's name up to where `steady` has put a placeholder such as `<tmp>` in it."""
    return re.split(r"<(?:root|tmp|address|uuid|time|server)>", name)[0]


def source(launch: Launch, path: str) -> bytes:
    """Return the content of a file of the checkout; empty if there is none."""
    try:
        return read_bounded(launch.checkout / path) if is_inside(path) else b""
    except (OSError, ValueError):
        return b""
