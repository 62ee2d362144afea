"""JUnit XML, from the files at the gate's `report`."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import BAD, Case, Footprint, Outcome, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside, join
from git_lot.runners.protecting import USUAL_TEST_DIRECTORIES, words_in
from git_lot.runners.results.failure_places import first_own, located, named_in
from git_lot.runners.results.journal import with_early_exits
from git_lot.runners.results.reading import (
    file_as_test,
    fresh_reports,
    in_repository,
    parse_xml,
    read_bounded,
    remove_reports,
)
from git_lot.runners.runner import Call, Feature, Observes, Runner

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

SUITES = ("testsuites", "testsuite")
LONGEST_MESSAGE = 400_000
# Many tools write <failure> for any exception, so the text decides.
_FRAME_LINE = r"(?m)\n(?:[ \t]+at .*|/.*:\d+)$"
EXCEPTION = r"\b\w*(?:Error|Exception)\b|[Tt]ime(?:d ?)?out|SystemExit|panic|hookFailed|cancelled"
ASSERTION = r"(?i)assert|expect|comparison|DID NOT RAISE|Failed: "


def _count(element: "Element", name: str) -> int:
    value = element.get(name, "").strip()
    return int(value) if value.isdecimal() else 0


def _heading(mark: "Element") -> str:
    return "".join(f"{mark.get(key)}\n" for key in ("type", "message") if mark.get(key))


def _said(case: "Element", tag: str) -> str | None:
    """Return the type, message and text of the case's <failure>, <error> or <skipped>; None if it has none."""
    marks = list(case.iter(tag))
    if not marks:
        return None
    text = "".join(text for mark in marks for text in mark.itertext())
    repeated = f"{marks[0].get('type')}: {marks[0].get('message')}"
    return _heading(marks[0]) + text.removeprefix(repeated)[:LONGEST_MESSAGE]


def _outcome(case: "Element") -> tuple[Outcome, str]:
    error, failure, skipped = (_said(case, tag) for tag in ("error", "failure", "skipped"))
    status = (case.get("status") or case.get("result") or "").lower()
    if re.match(r"todo\n|pytest\.xfail\n", skipped or ""):
        return Outcome.TODO, ""
    if error is not None or status == "error":
        return Outcome.ERRORED, error or ""
    if failure is not None or status in ("fail", "failed", "failure"):
        why = failure or ""
        # A traceback quotes the test's own `assert`, so an exception's name at the start goes first.
        named = re.match(r"[\w.]*\w(Error|Exception)\b", why)
        evidence = named[0] if named else why
        crashed = re.search(EXCEPTION, evidence) and not re.search(ASSERTION, evidence)
        return Outcome.ERRORED if crashed else Outcome.FAILED, why
    if skipped is not None or status in ("notrun", "skipped", "disabled", "ignored", "pending"):
        return Outcome.SKIPPED, ""
    return Outcome.PASSED, ""


class _Reader:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.cases: list[Case] = []
        self.errors: list[str] = []
        self.doubts: list[str] = []
        self.bad = 0

    def read(self, element: "Element", suite: "Element") -> None:
        """Note all that the element holds. `suite` is the nearest one around it."""
        if element.tag == "testcase":
            self._add(element, suite)
            return
        if element.tag in ("failure", "error"):
            self.errors.append(_heading(element) or "a suite failed outside its tests")
        cases_before, bad_before = len(self.cases), self.bad
        for child in element:
            self.read(child, element if element.tag in SUITES else suite)
        if element.tag in SUITES:
            self._check_totals(element, len(self.cases) - cases_before, self.bad - bad_before)

    def _add(self, case: "Element", suite: "Element") -> None:
        if len(list(case.iter("testcase"))) > 1:
            raise ValueError("one <testcase> lies inside another")
        name, class_name = case.get("name"), case.get("classname")
        if not name:
            self.doubts.append("a test case has no name, as when a run is cut short")
            return
        outcome, detail = _outcome(case)
        self.bad += outcome in BAD
        # What is no test must get no id, or it would be missed once it is mended.
        if detail.startswith("collection failure"):
            self.errors.append(f"{name} could not be loaded: {detail}")
            return
        if class_name in ("test", name) and (stand_in := file_as_test(name, outcome, detail)):
            self.errors += stand_in.errors
            self.doubts.append(stand_in.incomplete)
            return
        file = case.get("file") or suite.get("file") or ""
        file = file and in_repository(self.launch, join(self.launch.gate.cwd, file))
        if outcome in BAD:
            detail = self._placed(detail, case, file)
        test = "::".join(filter(None, (class_name or suite.get("name"), name)))
        self.cases.append(Case(test, outcome, file, detail))

    def _placed(self, said: str, case: "Element", file: str) -> str:
        """Return a failure's message, headed by its place and then its type, if the report gives one."""
        place = named_in(self.launch, said, (self.launch.gate.cwd, ""))
        said = re.sub(_FRAME_LINE, "", said) if place else said
        place = place or first_own(self.launch, [(file, str(_count(case, "line") or 1))])
        own_name = f"{case.get('class')}::{case.get('name')}"  # PHPUnit repeats it in the message.
        lines = [line for line in said.split("\n") if not line.startswith(own_name)]
        if lines[1:] and re.fullmatch(r"[\w.$\\]+", lines[0]):
            kind, *lines = lines
            lines[0] = lines[0] if kind in lines[0] else f"{kind}: {lines[0]}"
        return located(place, "\n".join(lines))

    def _check_totals(self, suite: "Element", listed: int, bad: int) -> None:
        name = suite.get("name", "")
        # pytest counts subtests that it does not list.
        if _count(suite, "tests") > listed and not name.startswith("pytest"):
            self.doubts.append(f"suite '{name}' counts {_count(suite, 'tests')} tests and lists {listed}")
        if _count(suite, "failures") + _count(suite, "errors") and not bad:
            self.doubts.append(f"suite '{name}' counts failures and lists none")


def parse(data: bytes, launch: Launch) -> Report:
    root, reader = parse_xml(data), _Reader(launch)
    if root.tag not in SUITES:
        raise ValueError(f"<{root.tag}> does not begin a JUnit report")
    reader.read(root, root)
    return Report(tuple(reader.cases), tuple(reader.errors), reader.doubts[0] if reader.doubts else "")


def _named_test_files(launch: Launch, paths: Iterable[str]) -> tuple[str, ...]:
    """Return those of the files that exist and are named for tests. A report may also name code."""
    words = {"test", "tests", "spec", "specs", "e2e", "check", "checks", "bats", "feature", "t"}
    named = {path for path in paths if words & words_in(path) and is_inside(path)}
    return tuple(sorted(path for path in named if os.path.isfile(launch.checkout / path)))


class JUnit(Runner, Observes):
    features = Feature.READS_ARE_KNOWN

    def recognises(self, call: Call) -> bool:
        return False

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        remove_reports(launch)

    def protect(self, tree: Tree, call: Call) -> Protection:
        return Protection(tests=below(call.cwd, USUAL_TEST_DIRECTORIES))

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return with_early_exits([parse(read_bounded(path), launch) for path in fresh_reports(launch)], launch)

    def observe(self, launch: Launch) -> Footprint:
        cases = [case for path in fresh_reports(launch) for case in parse(read_bounded(path), launch).cases]
        # Some tools give the file as the class name.
        files = {case.file or join(launch.gate.cwd, case.id.partition("::")[0]) for case in cases}
        return Footprint(tests=_named_test_files(launch, files))


RUNNER = JUnit()
