"""JUnit XML, from the files at the gate's `report`."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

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
    read_bounded,
    remove_reports,
)
from git_lot.runners.runner import (
    Call,
    Feature,
    Observes,
    Runner,
)

# Many tools write <failure> for any exception, so the text decides.
EXCEPTION = r"\b\w*(?:Error|Exception)\b|[Tt]ime(?:d ?)?out|SystemExit|panic|hookFailed|cancelled"
ASSERTION = r"(?i)assert|expect|comparison|DID NOT RAISE|Failed: "


def _count(attributes: dict[str, str], name: str) -> int:
    value = attributes.get(name, "").strip()
    return int(value) if value.isdecimal() else 0


class _Reader:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.cases: list[Case] = []
        self.errors: list[str] = []
        self.doubts: list[str] = []
        self.bad = 0
        self.suites: list[tuple[dict[str, str], int, int]] = []  # with the cases and bad ones before each
        self.depth = 0
        self.case: dict[str, str] | None = None
        self.marks: dict[str, list[str]] = {}  # the open case's <failure>, <error> and <skipped>
        self.text: list[str] | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        if tag in ("testsuites", "testsuite"):
            self.suites.append((attributes, len(self.cases), self.bad))
        elif self.depth == 1:
            raise ValueError(f"<{tag}> does not begin a JUnit report")
        elif tag == "testcase":
            if self.case is not None:
                raise ValueError("one <testcase> lies inside another")
            self.case, self.marks = attributes, {}
        elif tag in ("failure", "error", "skipped"):
            said = [f"{attributes[key]}\n" for key in ("type", "message") if attributes.get(key)]
            if self.case is not None:
                self.text = self.marks.setdefault(tag, said)
            elif tag != "skipped":
                self.errors.append("".join(said) or "a suite failed outside its tests")

    def characters(self, text: str) -> None:
        if self.text is not None and len(self.text) < 100:
            self.text.append(text[:4000])

    def end(self, tag: str) -> None:
        self.depth -= 1
        self.text = None
        if tag == "testcase" and self.case is not None:
            self._add(self.case)
            self.case = None
        elif tag in ("testsuites", "testsuite"):
            self._check_totals(*self.suites.pop())

    def _outcome(self, case: dict[str, str]) -> tuple[Outcome, str]:
        said = {tag: "".join(text) for tag, text in self.marks.items()}
        status = (case.get("status") or case.get("result") or "").lower()
        if re.match(r"todo\n|pytest\.xfail\n", said.get("skipped", "")):
            return Outcome.TODO, ""
        if "error" in said or status == "error":
            return Outcome.ERRORED, said.get("error", "")
        if "failure" in said or status in ("fail", "failed", "failure"):
            why = said.get("failure", "")
            # A traceback quotes the test's own `assert`, so an exception's name at the start goes first.
            named = re.match(r"[\w.]*\w(Error|Exception)\b", why)
            evidence = named[0] if named else why
            crashed = re.search(EXCEPTION, evidence) and not re.search(ASSERTION, evidence)
            return Outcome.ERRORED if crashed else Outcome.FAILED, why
        skipped = "skipped" in said or status in ("notrun", "skipped", "disabled", "ignored", "pending")
        return Outcome.SKIPPED if skipped else Outcome.PASSED, ""

    def _add(self, case: dict[str, str]) -> None:
        if not case.get("name"):
            self.doubts.append("a test case has no name, as when a run is cut short")
            return
        outcome, detail = self._outcome(case)
        suite = self.suites[-1][0]
        self.bad += outcome in BAD
        # What is no test must get no id, or it would be missed once it is mended.
        if detail.startswith("collection failure"):
            self.errors.append(f"{case['name']} could not be loaded: {detail}")
            return
        if case.get("classname") in ("test", case["name"]) and (
            stand_in := file_as_test(case["name"], outcome, detail)
        ):
            self.errors += stand_in.errors
            self.doubts.append(stand_in.incomplete)
            return
        file = case.get("file") or suite.get("file") or ""
        file = file and in_repository(self.launch, join(self.launch.gate.cwd, file))
        name = "::".join(filter(None, (case.get("classname") or suite.get("name"), case["name"])))
        if outcome in BAD:
            detail = self._placed(detail, case, file)
        self.cases.append(Case(name, outcome, file, detail))

    def _placed(self, said: str, case: dict[str, str], file: str) -> str:
        """`said` begins with the failure's type, if the report gives one. PHPUnit then names the test."""
        place = named_in(self.launch, said, (self.launch.gate.cwd, ""))
        place = place or first_own(self.launch, [(file, str(_count(case, "line") or 1))])
        lines = [
            line for line in said.split("\n") if not line.startswith(f"{case.get('class')}::{case['name']}")
        ]
        if lines[1:] and re.fullmatch(r"[\w.$\\]+", lines[0]):
            kind, *lines = lines
            lines[0] = lines[0] if kind in lines[0] else f"{kind}: {lines[0]}"
        return located(place, "\n".join(lines))

    def _check_totals(self, suite: dict[str, str], cases_before: int, bad_before: int) -> None:
        name, listed = suite.get("name", ""), len(self.cases) - cases_before
        # pytest counts subtests that it does not list.
        if _count(suite, "tests") > listed and not name.startswith("pytest"):
            self.doubts.append(f"suite '{name}' counts {_count(suite, 'tests')} tests and lists {listed}")
        if _count(suite, "failures") + _count(suite, "errors") and self.bad == bad_before:
            self.doubts.append(f"suite '{name}' counts failures and lists none")


def _refuse_entities(*_: object) -> None:
    raise ValueError("a report may not declare XML entities")


def parse(data: bytes, launch: Launch) -> Report:
    from xml.parsers import expat

    reader, parser = _Reader(launch), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = reader.characters, _refuse_entities
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"not well-formed XML: {error}") from None
    return Report(tuple(reader.cases), tuple(reader.errors), reader.doubts[0] if reader.doubts else "")


def _named_test_files(launch: Launch, paths: Iterable[str]) -> tuple[str, ...]:
    """Those that exist and are named for tests. A report may also name code, as for a doctest."""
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
