"""What Maven and Gradle share. Our code inside a build writes a `TOOL-*.events` file of JSON arrays:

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
from functools import cached_property
from pathlib import Path

from git_lot.rules.patterns import below, matches
from git_lot.rules.protection import ProtectedPart
from git_lot.rules.reports import BAD, Case, Footprint, Outcome, Report
from git_lot.rules.trees import EXECUTABLE, Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, is_inside, join, upwards
from git_lot.runners.protecting import around
from git_lot.runners.recordings import source
from git_lot.runners.results import in_repository, merged, read_bounded

# All that is on the tests' class path can stand in for the code, so none of it is a mere fixture.
USUAL_TESTS = ("**/src/test/",)
NOT_CODE = "!**/src/main/**"  # a plugin or a template holds build files as its code
VERSION_PROPERTY = rb"(?i)[\w.-]*(version\w*\s*=|\s*=\s*\d+\.\d|Url=https|Sha256Sum=)"
SOURCES = (".java", ".kt", ".groovy", ".scala")
DECLARED_CLASS = r"\b(?:class|object)\s+(\w+)"
# What stands for a class whose set-up or tear-down failed.
NOT_TESTS = ("", "initializationError", "executionError", "classMethod")
# By what a file imports: the annotation of a test, and the class with the assertions.
FRAMEWORKS = {
    "org.junit.jupiter.": ("@org.junit.jupiter.api.Test", "org.junit.jupiter.api.Assertions"),
    "org.testng.": ("@org.testng.annotations.Test", "org.testng.Assert"),
    "org.junit.": ("@org.junit.Test", "org.junit.Assert"),
    "junit.framework.": ("", "junit.framework.TestCase"),
}


def wrapper(tree: Tree, directory: str, name: str) -> str | None:
    """The command for the project's own `mvnw` or `gradlew`."""
    for depth, at in enumerate(upwards(directory)):
        entry = tree.entry(join(at, name))
        if entry and entry.mode == EXECUTABLE:
            return ("../" * depth or "./") + name
    return None


def junit_settings(directory: str) -> tuple[str, ...]:
    """Where JUnit finds extensions that no test names."""
    names = ("junit-platform.properties", "META-INF/services/org.junit.*", "META-INF/services/org.testng.*")
    return below(directory, (f"**/src/test/**/{name}" for name in names))


def _split_properties(data: bytes) -> tuple[list[bytes], list[bytes]]:
    lines = [line.strip() for line in re.sub(rb"\\\r?\n\s*", b"", data).splitlines()]
    settings = [line for line in lines if line and not line.startswith((b"#", b"!"))]
    versions = [line for line in settings if re.match(VERSION_PROPERTY, line)]
    return [line for line in settings if line not in versions], versions


def _restore_properties(base: bytes, candidate: bytes) -> bytes:
    return b"".join(line + b"\n" for line in _split_properties(base)[0] + _split_properties(candidate)[1])


def all_but_versions(directory: str, *names: str) -> ProtectedPart:
    """Protects the settings in these `.properties` files."""
    return ProtectedPart((*around(directory, names), NOT_CODE), _split_properties, _restore_properties)


def instrument(launch: Launch) -> None:
    launch.env["GIT_LOT_JVM_RESULTS"] = str(launch.results)
    launch.env.pop("GIT_LOT_JVM_CLASSES", None)
    files = [selection.file for selection in launch.task.only]
    if files and all(file.endswith(SOURCES) for file in files):
        classes = {name for file in files for name in _classes_in(launch, file)}
        launch.env["GIT_LOT_JVM_CLASSES"] = ",".join(sorted(classes))


def _classes_in(launch: Launch, file: str) -> list[str]:
    return [Path(file).stem, *re.findall(DECLARED_CLASS, decode(source(launch, file)))]


def _lies_in(path: str, directory: str) -> bool:
    return not directory or f"{path}/".startswith(f"{directory}/")


def _surefire_cases(path: Path) -> Iterator[tuple[str, str, Outcome, str]]:
    """(class, name, outcome, detail). Unlike other writers of JUnit XML, it tells failures from errors."""
    from xml.etree import ElementTree

    try:
        suite = ElementTree.fromstring(read_bounded(path))
    except ElementTree.ParseError as error:
        raise ValueError(f"a report is not well-formed XML: {error}") from None
    if suite.findtext("failureMessage") or suite.get("timeout") == "true":
        raise ValueError(f"Failsafe did not run to its end: {suite.findtext('failureMessage')}")
    marks = {"error": Outcome.ERRORED, "failure": Outcome.FAILED, "skipped": Outcome.SKIPPED}
    for case in suite.iter("testcase"):
        mark = next((tag for tag in marks if case.find(tag) is not None), "")
        outcome = marks.get(mark, Outcome.PASSED)
        detail = case.findtext(mark, "") if outcome in BAD else ""
        yield case.get("classname", ""), case.get("name", ""), outcome, detail


class _Build:
    def __init__(self, launch: Launch, path: Path) -> None:
        self.launch = launch
        self.events: dict[str, list[list[str]]] = defaultdict(list)
        # What follows the last newline was cut off.
        for line in read_bounded(path).split(b"\n")[:-1]:
            match json.loads(line):
                case [str(kind), *fields] if all(isinstance(field, str) for field in fields):
                    self.events[kind].append(fields)
                case _:
                    raise ValueError("its list of events is damaged")

    def _directories(self, kind: str) -> list[tuple[str, str]]:
        found = [(module, in_repository(self.launch, path)) for module, path in self.events[kind]]
        return [(module, path) for module, path in found if is_inside(path)]

    def _files_below(self, directory: str) -> list[str]:
        checkout = self.launch.checkout
        paths = [path for path in (checkout / directory).rglob("*") if path.is_file()]
        files = sorted(path.relative_to(checkout).as_posix() for path in paths)
        outputs = [path for _, path in self._directories("output")]
        return [file for file in files if not any(_lies_in(file, output) for output in outputs)]

    @cached_property
    def _sources(self) -> dict[str, dict[str, list[str]]]:
        """For each module, the files of its test sources by the names of the classes that they declare."""
        sources: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for module, directory in self._directories("tests"):
            for file in self._files_below(directory):
                for name in _classes_in(self.launch, file) if file.endswith(SOURCES) else ():
                    sources[module][name].append(file)
        return sources

    def _file_of(self, module: str, class_name: str) -> str:
        package, _, name = class_name.partition("$")[0].rpartition(".")
        files = self._sources[module][name]
        folder = package.replace(".", "/")

        def likeness(file: str) -> tuple[bool, bool]:
            return posixpath.dirname(file).endswith(folder), Path(file).stem == name

        return max(files, key=likeness, default="")

    def _results(self) -> Iterator[tuple[str, str, str, Outcome, str]]:
        for module, class_name, name, outcome, detail in self.events["case"]:
            yield module, class_name, name, Outcome(outcome), detail
        for module, file in self.events["report"]:
            for result in _surefire_cases(self.launch.results / file):
                yield module, *result

    def _tests(self) -> Report:
        cases, errors, failing_modules = [], [], set()
        for module, class_name, name, outcome, detail in self._results():
            if outcome in BAD:
                failing_modules.add(module)
            if name not in (*NOT_TESTS, class_name):
                file = self._file_of(module, class_name)
                cases.append(Case(f"{class_name}::{name}", outcome, file, detail))
            elif outcome in BAD:
                errors.append(f"{class_name} failed outside its tests: {detail}")
        errors += [why for module, why in self.events["tests-failed"] if module not in failing_modules]
        return Report(tuple(cases), tuple(errors))

    def _faults(self, tool: str) -> Iterator[Report]:
        yield Report(errors=tuple(why for (why,) in self.events["error"]))
        for (why,) in self.events["incomplete"]:
            yield Report(incomplete=why)
        if not self.events["end"]:
            yield Report(incomplete=f"{tool} was stopped before the end of its run")
        planned, ran = ({step for (step,) in self.events[kind]} for kind in ("planned", "ran"))
        # What fails after the tests, such as a coverage threshold, is left to the exit status.
        if planned - ran or not planned:
            yield Report(errors=tuple(why for step, why in self.events["failed"] if step not in ran))
        for step in sorted(planned - ran):
            yield Report(incomplete=f"the tests of '{in_repository(self.launch, step) or '.'}' never ran")

    def report(self, tool: str) -> Report:
        return merged([self._tests(), *self._faults(tool)])

    def support_files(self) -> set[str]:
        """The files in the directories of test sources and resources, but for the code's."""
        code = [path for _, path in self._directories("code")]
        files: set[str] = set()
        for _, directory in self._directories("tests"):
            # The whole project may be a directory of test resources, for the sake of one file.
            if not any(_lies_in(path, directory) for path in code):
                files.update(self._files_below(directory))
        return files


def read(tool: str, launch: Launch) -> list[Report]:
    return [_Build(launch, path).report(tool) for path in launch.result_files(tool, "events")]


def observe(tool: str, launch: Launch) -> Footprint:
    builds = [_Build(launch, path) for path in launch.result_files(tool, "events")]
    tests = {case.file for build in builds for case in build.report(tool).cases if case.file}
    support = {file for build in builds for file in build.support_files()} - tests
    harness = sorted(file for file in support if not matches(USUAL_TESTS, file))
    is_complete = all(build.events["end"] and build.events["output"] for build in builds)
    return Footprint(tuple(sorted(tests)), tuple(harness), is_complete=is_complete)


def with_failing_tests(path: str, content: bytes, word: str) -> bytes | None:
    code = content.decode("latin-1")
    imports = "\n".join(re.findall(r"(?m)^\s*import\s.*", code))
    framework = next((found for package, found in FRAMEWORKS.items() if package in imports), None)
    opening = re.search(rf"(?m)^(?:[\w@][^\n/\"]*\s)?class\s+{re.escape(Path(path).stem)}\b[^{{]*\{{", code)
    if not (path.endswith(".java") and framework and opening):
        return None
    annotation, assertions = framework
    failures = {
        "assertion": 'throw new AssertionError("must fail");',
        "exception": 'throw new IllegalStateException("must fail");',
        "equals": f"{assertions}.assertEquals(1, 2);",
        "truth": f"{assertions}.assertTrue(false);",
    }
    tests = "".join(
        f"\n    {annotation} public void test_{word}_{name}() {{ {body} }}\n"
        for name, body in failures.items()
    )
    return content[: opening.end()] + tests.encode() + content[opening.end() :]
