"""The Test Anything Protocol, from the gate's output or the files at its `report`."""

import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from git_lot.rules.reports import BAD, Case, Outcome, Report
from git_lot.runners.launch import Launch
from git_lot.runners.results.failure_places import first_own, frames_in, located
from git_lot.runners.results.journal import with_early_exits
from git_lot.runners.results.reading import file_as_test, fresh_reports, lines_of, merged, read_bounded

POINT = r"(not )?ok(?: +(\d{1,9}))?(?: +-)?(?: +(.*))?$"
CRASH = r"failureType: '(?!testCodeFailure)|name: '?\b(?!Assertion)\w*Error|Error thrown|ERR_TEST_FAILURE"
# tape and node-tap add a point for an exception, named by its message.
THROWN = r"(?m)^(operator: error|tapCaught:)"
# A frame of a stack, node's `location`, and what bats says; or node-tap's two lines.
PLACE = (
    r"([^\s('\"]+):(\d{1,9}):\d+\b|\bin (?:test )?file (.+?), line (\d{1,9})"
    r"|\bfile(?:Name)?: (.+)\nline(?:Number)?: (\d{1,9})"
)
_FRAME_LINE = r"(?m)\n.*(?::\d+:\d+\)?|\(<anonymous>\))$"
NO_TAP = (
    "no per-test results were found; in .lot/contract.toml give this gate a command that prints TAP "
    '(runner = "tap") or writes JUnit XML (runner = "junit", report = "..."), '
    'or accept its exit status alone (runner = "none")'
)


class _Point(Struct):
    title: str
    outcome: Outcome
    subtests: list["_Point"]
    notes: list[str] = []


class _Level(Struct):
    """The points of one stream, or of one test's subtests."""

    indent: int
    points: list[_Point] = []
    planned: int | None = None
    counted: int = 0


class _Reader:
    def __init__(self) -> None:
        self.levels = [_Level(0)]
        self.doubts: list[str] = []
        self.saw_tap = False
        self.last: _Point | None = None
        self.yaml_indent: int | None = None  # of the last point's YAML block, while that is open

    def take_yaml(self, indent: int, words: str) -> bool:
        """Take the line and return True if it belongs to the last point's YAML block."""
        if self.last is None:
            return False
        if self.yaml_indent is None or (words and indent < self.yaml_indent):
            self.yaml_indent = indent if words == "---" and indent else None
            return self.yaml_indent is not None
        if words == "..." and indent == self.yaml_indent:
            self.yaml_indent = None
        else:
            self.last.notes.append(words)
        return True

    def take_line(self, indent: int, words: str) -> None:
        if words.lower().startswith("bail out!"):
            self.doubts.append(words)
        elif indent % 4:
            return
        elif found := re.match(POINT, words):
            self.point(indent, bool(found[1]), found[2], found[3] or "")
        elif found := re.match(r"1\.\.(\d{1,9})\s*(#|$)", words):
            self.plan(indent, int(found[1]))
        elif words.startswith("#") and self.last and self.last.outcome in BAD:
            self.last.notes.append(words.lstrip("# "))

    def _check_plan(self, level: _Level) -> None:
        if level.planned is None and level.counted:
            self.doubts.append("the TAP stream has no plan, as when a run is cut short")
        elif level.counted != (level.planned or 0):
            self.doubts.append(f"the TAP stream planned {level.planned} tests and has {level.counted}")
        level.planned, level.counted = None, 0

    def _enter(self, indent: int) -> list[_Point]:
        """Move to this indentation, and return the subtests that end by it."""
        subtests: list[_Point] = []
        while self.levels[-1].indent > indent:
            self._check_plan(self.levels[-1])
            subtests = self.levels.pop().points + subtests
        if self.levels[-1].indent < indent:
            self.levels.append(_Level(indent))
        self.saw_tap = True
        return subtests

    def plan(self, indent: int, count: int) -> None:
        orphans, level = self._enter(indent), self.levels[-1]
        level.points += orphans
        if level.planned is not None:  # one stream follows another
            self._check_plan(level)
        level.planned = count
        if level.counted:
            self._check_plan(level)

    def point(self, indent: int, failed: bool, number: str | None, description: str) -> None:
        subtests, level = self._enter(indent), self.levels[-1]
        if number == "1" and level.counted:
            self._check_plan(level)
        level.counted += 1
        if number and int(number) != level.counted:
            self.doubts.append(f"TAP test {number} came where {level.counted} was due")
        title, *directive = re.split(r"(?i)(?<!\\)#\s*(skip|todo|time=)", description, maxsplit=1)
        word = directive[0].lower() if directive else ""
        if word == "todo":
            outcome = Outcome.TODO
        elif failed:
            outcome = Outcome.FAILED
        else:
            outcome = Outcome.SKIPPED if word == "skip" else Outcome.PASSED
        self.last = _Point(title.strip() or "unnamed", outcome, subtests)
        level.points.append(self.last)

    def finish(self) -> list[_Point]:
        if len(self.levels) > 1:
            self.doubts.append("the TAP stream ends inside a subtest")
        orphans = self._enter(0)
        self._check_plan(self.levels[0])
        return self.levels[0].points + orphans


def _outcome(point: _Point, notes: str, subtests: Report) -> Outcome:
    """Return the point's outcome, corrected by what its notes and subtests show."""
    if point.outcome is Outcome.FAILED and re.search(CRASH, notes) and "subtestsFailed" not in notes:
        return Outcome.ERRORED
    if point.outcome is Outcome.PASSED and {case.outcome for case in subtests.cases} == {Outcome.SKIPPED}:
        return Outcome.SKIPPED
    return point.outcome


def _message_first(notes: list[str]) -> str:
    """Return the notes from where the message begins, then the rest. Node puts other fields before it."""
    at = next((at for at, note in enumerate(notes) if note.startswith("error: ")), None)
    if at is None:
        return "\n".join(notes)
    message = notes[at].partition(": ")[2]
    first = [] if re.fullmatch(r"[|>][-+]?", message) else [message.strip("'\"")]
    return "\n".join((*first, *notes[at + 1 :], *notes[:at]))


def _report(point: _Point, prefix: str) -> Report:
    name, notes = prefix + point.title, "\n".join(point.notes)
    may_be_file = "duration_ms" in notes and not point.subtests
    if may_be_file and (stand_in := file_as_test(name, point.outcome, notes)):
        return stand_in
    if point.outcome is Outcome.FAILED and re.search(THROWN, notes):
        return Report(errors=(name,))
    inner = merged(_report(subtest, f"{name} > ") for subtest in point.subtests)
    outcome = _outcome(point, notes, inner)
    if outcome is Outcome.TODO:
        inner = replace(inner, cases=tuple(replace(case, outcome=Outcome.TODO) for case in inner.cases))
    if "type: 'suite'" not in point.notes or point.outcome is Outcome.SKIPPED:
        case = Case(name, outcome, detail=_message_first(point.notes) if outcome in BAD else "")
        return replace(inner, cases=(*inner.cases, case))
    if outcome is Outcome.ERRORED:
        return replace(inner, errors=(*inner.errors, f"{name}: {notes}"))
    return inner


def _with_place(case: Case, launch: Launch) -> Case:
    """Return the case with its detail headed by the first place that it names in the repository."""
    # A stack is nearer to the fault than the place of the test or assertion, which comes before it.
    before, _, after = case.detail.partition("\nstack:")
    frames = frames_in(launch, "".join(re.findall(_FRAME_LINE, after)), PLACE)
    if place := first_own(launch, frames, [launch.gate.cwd]):
        return replace(case, detail=located(place, before + re.sub(_FRAME_LINE, "", after).lstrip(" |-")))
    place = first_own(launch, frames_in(launch, case.detail, PLACE), [launch.gate.cwd])
    return replace(case, detail=located(place, case.detail))


def _parse(data: bytes, launch: Launch) -> Report:
    reader = _Reader()
    for line in lines_of(data):
        words, indent = line.strip(), len(line) - len(line.lstrip(" "))
        if not reader.take_yaml(indent, words):
            reader.take_line(indent, words)
    if not reader.saw_tap:
        return Report(incomplete=reader.doubts[0] if reader.doubts else NO_TAP)
    report = merged(_report(point, "") for point in reader.finish())
    cases = tuple(_with_place(case, launch) if case.detail else case for case in report.cases)
    return replace(report, cases=cases, incomplete=reader.doubts[0] if reader.doubts else report.incomplete)


def read_tap(launch: Launch, log: Path) -> list[Report]:
    paths = fresh_reports(launch) if launch.gate.report else [log]
    return with_early_exits([_parse(read_bounded(path), launch) for path in paths], launch)
