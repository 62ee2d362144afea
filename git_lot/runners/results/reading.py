"""Reading result files, and making what they say the same in every checkout."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from git_lot.rules import limits
from git_lot.rules.reports import BAD, Case, Outcome, Report
from git_lot.rules.stacks import encode_stack, split_stack
from git_lot.runners.launch import Launch

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

DETAIL_LINES, DETAIL_CHARACTERS = 40, 4000
_CUT = "... cut here; the log has the rest"
VOLATILE = (
    (
        r"(?<![\w.>])(?:/private)?(?:/tmp|/var/tmp|/var/folders/[\w+-]+/[\w+-]+/T)/[\w.-]+(?:/pytest-\d+)?",
        "<tmp>",
    ),
    (r"0x[0-9a-fA-F]{9,16}\b", "<address>"),
    (r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<uuid>"),
    (r"\d{4}-\d\d-\d\d[T _]\d\d:\d\d:\d\d\.\d+", "<time>"),
    (r"(?:localhost|127\.0\.0\.1):\d{5}\b", "<server>"),
)


def read_bounded(path: Path) -> bytes:
    """Return the content of a file that the gate wrote. Raises ValueError if it is none, or too large."""
    # A pipe or a device would never end.
    if not path.is_file():
        raise ValueError(f"'{path.name}' is not a regular file")
    if path.stat().st_size > limits.REPORT_BYTES:
        raise ValueError(f"'{path.name}' is larger than the limit of {limits.REPORT_BYTES:,} bytes")
    return path.read_bytes()


def _refuse_entities(*_: object) -> None:
    raise ValueError("a report may not declare XML entities")


def parse_xml(data: bytes) -> "Element":
    """Return the root of a report. Raises ValueError if it is not well-formed, or declares entities."""
    from xml.etree.ElementTree import TreeBuilder
    from xml.parsers import expat

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, _refuse_entities
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"not well-formed XML: {error}") from None
    return builder.close()


def without_colour(output: str) -> str:
    return re.sub(r"\x1b(?:\[[0-9;]*[A-Za-z]|\(B)", "", output)


def lines_of(data: bytes) -> list[str]:
    """Return the lines of a program's output, without colour."""
    return without_colour(data.decode("utf-8-sig", "replace")).replace("\r\n", "\n").split("\n")


def whole_lines(data: bytes) -> list[bytes]:
    """Return the lines of a file that may be cut off, without what follows its last newline."""
    return data.split(b"\n")[:-1]


def in_repository(launch: Launch, path: str) -> str:
    """Return an absolute path that the gate reported as one from the repository's root, if it lies below that."""
    return next((path[len(root) + 1 :] for root in launch.roots if f"{path}/".startswith(f"{root}/")), path)


def file_as_test(name: str, outcome: Outcome, detail: str) -> Report | None:
    """Return the report for a script that is named as a test, or None if the name is no script's.

    Node's reporters name it so if it gave no tests of its own.
    """
    if not re.fullmatch(r"(?:/.*|\S*[/.-]\S*|test)\.[cm]?[jt]sx?", name):
        return None
    errors = (f"{name} failed outside its tests: {detail}",) * (outcome in BAD)
    return Report((), errors, f"'{name}' is empty, or ended before it had reported its tests")


def merged(reports: Iterable[Report]) -> Report:
    reports = list(reports)
    seconds: dict[str, float] = {}
    for unit, number in (item for report in reports for item in report.seconds.items()):
        seconds[unit] = seconds.get(unit, 0) + number
    return Report(
        tuple(case for report in reports for case in report.cases),
        tuple(error for report in reports for error in report.errors),
        next((report.incomplete for report in reports if report.incomplete), ""),
        tuple(item for report in reports for item in report.unloaded),
        any(report.misses_coverage for report in reports),
        seconds,
        tuple(unit for report in reports for unit in report.left_out),
    )


def steady(report: Report, launch: Launch) -> Report:
    """Return the report without what differs from run to run, with long messages cut and stacks last."""
    places = dict.fromkeys(launch.roots, "<root>") | {str(launch.scratch): "<tmp>"}
    places[launch.env.get("TMPDIR", "/tmp")] = "/tmp"
    volatile = re.compile("|".join(f"({pattern})" for pattern, _ in VOLATILE))

    def placeless(words: str) -> str:
        for place in sorted(places, key=len, reverse=True) if os.sep in words else ():
            words = words.replace(place, places[place])
        return words if words.isascii() else words.encode(errors="backslashreplace").decode()

    def brief(text: str) -> str:
        message, frames = split_stack(text)
        whole = placeless(without_colour(message)).replace("<root>/", "").strip()
        kept = "\n".join(whole[:DETAIL_CHARACTERS].split("\n")[:DETAIL_LINES])
        stack = placeless(encode_stack(frames)).replace("<root>/", "") if any(frames) else ""
        return "\n".join(filter(None, (kept, _CUT if kept != whole else "", stack)))

    def name(test: str) -> str:
        return volatile.sub(lambda found: VOLATILE[(found.lastindex or 1) - 1][1], placeless(test))

    cases = (
        Case(name(case.id), case.outcome, placeless(case.file), case.detail and brief(case.detail))
        for case in report.cases
    )
    errors = tuple(map(brief, report.errors))
    incomplete, _ = split_stack(brief(report.incomplete))
    return replace(report, cases=tuple(cases), errors=errors, incomplete=incomplete)


def _report_paths(launch: Launch) -> list[Path]:
    checkout, pattern = launch.checkout.resolve(), os.path.normpath(launch.gate.report or ".")
    try:
        found = [] if pattern == "." else sorted((checkout / launch.gate.cwd).glob(pattern))
    except ValueError:  # no glob, so it matches nothing
        return []
    # Through a linked directory, a pattern could reach the user's own files.
    inside = [path for path in found if path.parent.resolve().is_relative_to(checkout)]
    return [path for path in inside if path.is_symlink() or not path.is_dir()]


def remove_reports(launch: Launch) -> None:
    for path in _report_paths(launch):
        path.unlink()


def fresh_reports(launch: Launch) -> list[Path]:
    """Return the files at the gate's `report`. All that were there before it ran have been removed."""
    if paths := _report_paths(launch):
        return paths
    raise ValueError(f"the gate wrote no report at '{launch.gate.report}'")
