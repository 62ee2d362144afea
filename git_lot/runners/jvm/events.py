"""Reading the `TOOL-*.events` file that our code inside a Maven or Gradle build writes, a JSON array a line:

["planned", step], ["ran", step]      a module or task that may hold tests; one that never ran is a fault
["failed", step, why]                 a step failed, or the build
["case", module, class, name, outcome, detail], or ["report", module, file] for Surefire's XML
["tests-failed", module, why]         so one of the module's cases must be a failure
["error", why], ["incomplete", why]   as in `Report`
["code" | "tests" | "output", module, directory]
["end"]
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from git_lot.rules.patterns import matches
from git_lot.rules.reports import BAD, Case, Footprint, Outcome, Report
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, is_inside
from git_lot.runners.results.failure_places import first_own, located, named_in
from git_lot.runners.results.reading import in_repository, merged, parse_xml, read_bounded, whole_lines
from git_lot.runners.results.recordings import source

# All that is on the tests' class path can stand in for the code, so none of it is a mere fixture.
USUAL_TESTS = ("**/src/test/",)
SOURCES = (".java", ".kt", ".groovy", ".scala")
DECLARED_CLASS = r"\b(?:class|object)\s+(\w+)"
# What stands for a class whose set-up or tear-down failed.
NOT_TESTS = ("", "initializationError", "executionError", "classMethod")
# Such as `at app//calc.Calc.add(Calc.java:2)`; it gives the package, the file and the line.
FRAME = r"(?m)^\s+at (?:\S*/)?((?:[^.\s]+\.)*)[^.\s]+\.[^.(\n]+\(([^:()\n]+):(\d{1,9})\)"


def classes_in(launch: Launch, file: str) -> list[str]:
    return [Path(file).stem, *re.findall(DECLARED_CLASS, decode(source(launch, file)))]


def _lies_in(path: str, directory: str) -> bool:
    return not directory or f"{path}/".startswith(f"{directory}/")


def _surefire_cases(path: Path) -> Iterator[tuple[str, str, Outcome, str]]:
    """Yield each test's class, name, outcome and detail. Unlike most tools, Surefire tells failures from errors."""
    suite = parse_xml(read_bounded(path))
    if suite.findtext("failureMessage") or suite.get("timeout") == "true":
        raise ValueError(f"Failsafe did not run to its end: {suite.findtext('failureMessage')}")
    marks = {"error": Outcome.ERRORED, "failure": Outcome.FAILED, "skipped": Outcome.SKIPPED}
    for case in suite.iter("testcase"):
        mark = next((tag for tag in marks if case.find(tag) is not None), "")
        outcome = marks.get(mark, Outcome.PASSED)
        detail = case.findtext(mark, "") if outcome in BAD else ""
        yield case.get("classname", ""), case.get("name", ""), outcome, detail


class Build:
    """What the events of one build have said so far."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.events: dict[str, list[list[str]]] = defaultdict(list)
        self.cases: list[Case] = []
        self._errors: list[str] = []
        self._failing_modules: set[str] = set()
        self._sources = cache(self._find_sources)

    def take(self, line: bytes) -> list[Case]:
        """Note the event on this line, and return the tests that it ends."""
        known = len(self.cases)
        match json.loads(line):
            case ["case", str(module), str(class_name), str(name), str(outcome), str(detail)]:
                self._add(module, class_name, name, Outcome(outcome), detail)
            case ["report", str(module), str(file)]:
                for result in _surefire_cases(self.launch.results / file):
                    self._add(module, *result)
            case [str(kind), *fields] if all(isinstance(field, str) for field in fields):
                self.events[kind].append(fields)
            case _:
                raise ValueError("its list of events is damaged")
        return self.cases[known:]

    def _directories(self, kind: str) -> list[tuple[str, str]]:
        found = dict.fromkeys(
            (module, in_repository(self.launch, path)) for module, path in self.events[kind]
        )
        return [(module, path) for module, path in found if is_inside(path)]

    def _files_below(self, directory: str) -> list[str]:
        checkout = self.launch.checkout
        paths = [path for path in (checkout / directory).rglob("*") if path.is_file()]
        files = sorted(path.relative_to(checkout).as_posix() for path in paths)
        outputs = [path for _, path in self._directories("output")]
        return [file for file in files if not any(_lies_in(file, output) for output in outputs)]

    def _find_sources(self, module: str) -> dict[str, list[str]]:
        """Return the files of a module's test sources, by the names of the classes that they declare."""
        sources: dict[str, list[str]] = defaultdict(list)
        for directory in (path for owner, path in self._directories("tests") if owner == module):
            for file in self._files_below(directory):
                for name in classes_in(self.launch, file) if file.endswith(SOURCES) else ():
                    sources[name].append(file)
        return sources

    def _file_of(self, module: str, class_name: str) -> str:
        package, _, name = class_name.partition("$")[0].rpartition(".")
        files = self._sources(module)[name]
        folder = package.replace(".", "/")

        def likeness(file: str) -> tuple[bool, bool]:
            return posixpath.dirname(file).endswith(folder), Path(file).stem == name

        return max(files, key=likeness, default="")

    def _placed(self, module: str, trace: str) -> str:
        """Return a trace's messages without its frames, headed by the first place in the project's sources."""
        directories = self._directories("tests") + self._directories("code")
        directories.sort(key=lambda at: at[0] != module)
        frames = [(name.replace(".", "/") + file, line) for name, file, line in re.findall(FRAME, trace)]
        trace = re.sub(r"^(\S+:) *\n", r"\1 ", trace)  # Surefire starts a long message on a new line
        place = first_own(self.launch, frames, [path for _, path in directories])
        return located(place, re.sub(r"\n\s+(?:at |\.\.\. \d+ more).*", "", trace)) if place else trace

    def _add(self, module: str, class_name: str, name: str, outcome: Outcome, detail: str) -> None:
        if outcome in BAD:
            self._failing_modules.add(module)
        if name not in (*NOT_TESTS, class_name):
            detail = self._placed(module, detail) if outcome in BAD else detail
            file = self._file_of(module, class_name)
            self.cases.append(Case(f"{class_name}::{name}", outcome, file, detail))
        elif outcome in BAD:
            self._errors.append(self._placed(module, f"{class_name} failed outside its tests: {detail}"))

    def _faults(self, tool: str) -> Iterator[Report]:
        unexplained = (
            why for module, why in self.events["tests-failed"] if module not in self._failing_modules
        )
        yield Report(errors=(*self._errors, *unexplained, *(why for (why,) in self.events["error"])))
        for (why,) in self.events["incomplete"]:
            yield Report(incomplete=why)
        if not self.events["end"]:
            yield Report(incomplete=f"{tool} was stopped before the end of its run")
        planned, ran = ({step for (step,) in self.events[kind]} for kind in ("planned", "ran"))
        # What fails after the tests, such as a coverage threshold, is left to the exit status.
        if planned - ran or not planned:
            failures = (why for step, why in self.events["failed"] if step not in ran)
            yield Report(
                errors=tuple(located(named_in(self.launch, why, is_stack=False), why) for why in failures)
            )
        for step in sorted(planned - ran):
            yield Report(incomplete=f"the tests of '{in_repository(self.launch, step) or '.'}' never ran")

    def report(self, tool: str) -> Report:
        return merged([Report(tuple(self.cases)), *self._faults(tool)])

    def support_files(self) -> set[str]:
        """Return the files in the directories of test sources and resources, but for the code's."""
        code = [path for _, path in self._directories("code")]
        files: set[str] = set()
        for _, directory in self._directories("tests"):
            # The whole project may be a directory of test resources, for the sake of one file.
            if not any(_lies_in(path, directory) for path in code):
                files.update(self._files_below(directory))
        return files


def builds_of(tool: str, launch: Launch) -> Iterator[Build]:
    """Yield each build of the run that has ended."""
    for path in launch.result_files(tool, "events"):
        build = Build(launch)
        for line in whole_lines(read_bounded(path)):
            build.take(line)
        yield build


def observe(tool: str, launch: Launch) -> Footprint:
    builds = list(builds_of(tool, launch))
    tests = {case.file for build in builds for case in build.cases if case.file}
    support = {file for build in builds for file in build.support_files()} - tests
    harness = sorted(file for file in support if not matches(USUAL_TESTS, file))
    is_complete = all(build.events["end"] and build.events["output"] for build in builds)
    return Footprint(tuple(sorted(tests)), tuple(harness), is_complete=is_complete)
