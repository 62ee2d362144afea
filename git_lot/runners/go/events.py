"""Reading the events of `go test -json`."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence

from msgspec import MsgspecError, Struct, json

from git_lot.rules.reports import BAD, Case, Outcome, Report
from git_lot.runners.go.modules import in_modules, modules_around
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, join
from git_lot.runners.results.failure_places import Place, declared_at, first_own, located
from git_lot.runners.results.reading import merged
from git_lot.runners.results.recordings import Recording, source

_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "skip": Outcome.SKIPPED}
_FUNCTION = r"(?m)^func (\w+)\("
_CRASH = r"(?m)^(?:panic|fatal error): "
_FRAME = r"(?m)^(?:\t| {6})(.+\.go):(\d{1,9})(?: \+0x.*)?$"
_LOGGED = r"(?m)^ {4}(\S.*?\.go):(\d{1,9}): "
_COMPILER_ERROR = r"(?m)^(?:vet: )?(\S.*?\.go):(\d{1,9}):(?:\d+:)? "
_TESTIFY_TRACE = r"(?s)^\s*Error Trace:.*?\n\s*Error:"


class _Event(Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    elapsed: float = 0


_decode_event = json.Decoder(_Event).decode


def _test_files(launch: Launch, directory: str) -> dict[str, str]:
    """Return the file of each test function in a package."""
    files = [join(directory, path.name) for path in (launch.checkout / directory).glob("*_test.go")]
    return {name: file for file in files for name in re.findall(_FUNCTION, decode(source(launch, file)))}


class _PackageRun:
    """The report of one package, built up from its events."""

    def __init__(self, package: str, modules: dict[str, str], launch: Launch) -> None:
        self.package, self.modules, self.launch = package, modules, launch
        self.directory = in_modules(modules, package)
        self.files = {} if self.directory is None else _test_files(launch, self.directory)
        self.output: dict[str, list[str]] = defaultdict(list)  # by test; the package's own is under ""
        self.subtests: dict[str, set[Outcome]] = defaultdict(set)
        self.subtest_details: dict[str, str] = {}  # by test: why the first of its subtests failed
        self.running: dict[str, None] = {}
        self.cases: list[Case] = []
        self.ending: _Event | None = None
        self.has_crashed = False

    def take(self, event: _Event) -> Sequence[Case]:
        if event.action == "output" and not event.output.lstrip().startswith(("=== ", "--- ")):
            self.output[event.test].append(event.output)
        elif event.action == "run" and not event.test.startswith("Benchmark"):
            self.running[event.test] = None
        elif event.action in _OUTCOMES and not event.test:
            self.ending = event
            return self._abandon_running()
        elif event.action in _OUTCOMES and event.test in self.running:
            return [self._finish(event.test, _OUTCOMES[event.action])]
        return ()

    def _abandon_running(self) -> list[Case]:
        return [self._finish(test, Outcome.ERRORED) for test in list(reversed(self.running))]

    def _finish(self, test: str, outcome: Outcome) -> Case:
        del self.running[test]
        inner, output = self.subtests.pop(test, None), "".join(self.output.pop(test, ()))
        # Go has no assertions, so any failure but a panic counts as one.
        if outcome is Outcome.FAILED and re.search(r"(?m)^panic: ", output):
            outcome = Outcome.ERRORED
        elif outcome is Outcome.PASSED and inner == {Outcome.SKIPPED}:
            outcome = Outcome.SKIPPED
        self.has_crashed |= outcome is Outcome.ERRORED
        parts = test.split("/")
        detail = self._detail(test, output) if outcome in BAD else ""
        for parent in ("/".join(parts[:depth]) for depth in range(1, len(parts))):
            self.subtests[parent].add(outcome)
            if detail:
                self.subtest_details.setdefault(parent, detail)
        self.cases.append(Case(f"{self.package}::{test}", outcome, self.files.get(parts[0], ""), detail))
        return self.cases[-1]

    def _first_frame(self, output: str) -> Place | None:
        # With `-trimpath`, a frame begins with its module's name.
        for goroutine in output.split("\n\ngoroutine "):
            frames = [
                (in_modules(self.modules, at) or at, line) for at, line in re.findall(_FRAME, goroutine)
            ]
            if place := first_own(self.launch, frames):
                return place
        return None

    def _detail(self, test: str, output: str) -> str:
        """Return why a test failed, headed by the likeliest place."""
        of_subtest = self.subtest_details.pop(test, "")
        if crash := re.search(_CRASH, output):
            output = output[crash.start() :]
        elif of_subtest:
            return of_subtest
        if place := self._first_frame(output):
            return located(place, output.partition("\n\ngoroutine ")[0])
        # Failures are written just as log messages are, and the last is the likeliest to be one.
        for logged in reversed(list(re.finditer(_LOGGED, output))):
            if place := first_own(self.launch, [(logged[1], logged[2])], [self.directory or ""]):
                message = re.sub(_TESTIFY_TRACE, "", output[logged.end() :])
                return located(place, message + output[: logged.start()])
        function = test.partition("/")[0]
        file, declaration = self.files.get(function, ""), rf"(?m)^func {re.escape(function)}\("
        return located(declared_at(self.launch, [file], declaration), textwrap.dedent(output))

    def _is_complete(self) -> bool:
        if not self.ending or self.has_crashed:
            return False
        # The test binary itself prints PASS or FAIL once it has run every test.
        if any(line == "FAIL\n" or line.endswith("PASS\n") for line in self.output[""]):
            return True
        has_no_tests = any(line.startswith(("?  ", f"\t{self.package}\t")) for line in self.output[""])
        return has_no_tests and not self.cases

    def report(self, build_output: str) -> Report:
        self._abandon_running()
        errors, output = [], "".join(self.output[""])
        has_failed = self.ending and self.ending.action == "fail"
        if has_failed and not any(case.outcome in BAD for case in self.cases):
            error = f"{self.package} failed outside its tests: {output}"
            if build_output and re.search(r"\[(?:build|setup) failed\]", output):
                errors.append(f"{build_output}\n{error}")
            else:
                errors.append(located(self._first_frame(output), error + build_output))
        why = "" if self._is_complete() else f"the tests of '{self.package}' did not run to their end"
        unit = self.package if self.directory is None else self.directory or "."
        seconds = {unit: self.ending.elapsed} if self.ending and self.cases else {}
        return Report(tuple(self.cases), tuple(errors), why, seconds=seconds)


class EventReader:
    """Reads the output of one `go test`, line by line."""

    def __init__(self, recording: Recording, launch: Launch) -> None:
        self._cwd, self._launch = recording.directories[0], launch
        self._modules = modules_around(recording.directories, launch)
        self._packages: dict[str, _PackageRun] = {}
        self._build: list[str] = []

    def take(self, line: str) -> Sequence[Case]:
        try:
            event = _decode_event(line)
        except (MsgspecError, ValueError, RecursionError):
            event = _Event("build-output", output=f"{line}\n")  # what go wrote to standard error
        if not event.package:
            self._build.append(event.output)
            return ()
        if event.package not in self._packages:
            self._packages[event.package] = _PackageRun(event.package, self._modules, self._launch)
        return self._packages[event.package].take(event)

    def report(self) -> Report:
        said = "".join(self._build).strip()
        error = re.search(_COMPILER_ERROR, said)
        if error and (place := first_own(self._launch, [(error[1], error[2])], [self._cwd])):
            said = located(place, said[error.end() :])
        if not self._packages:
            return Report(incomplete=f"go tested no package: {said}")
        return merged(package.report(said) for package in self._packages.values())


def parse(recording: Recording, launch: Launch) -> Report:
    if launch.task.only and not any(recording.lines):
        return Report()  # this call has none of the selected packages
    reader = EventReader(recording, launch)
    for line in recording.lines:
        reader.take(line)
    return reader.report()
