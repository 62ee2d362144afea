"""go test, through a `go` shim that adds `-json -count=1`."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct, convert

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart, Protection
from git_lot.rules.reports import BAD, Case, Footprint, Outcome, Report, Selection
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, is_file, is_inside, join, nearest, text, upwards
from git_lot.runners.protecting import above, around
from git_lot.runners.recordings import Recording, add_recording_shim, read_recordings, source
from git_lot.runners.results import merged
from git_lot.runners.runner import Call, Runner

IGNORE = rb"(?m)^ignore\s*(?:\([^)]*\)|.*)\n?"
PACKAGE_CLAUSE = rb"(?s)(?:\xef\xbb\xbf)?(?:\s|//[^\n]*|/\*.*?\*/)*+package\s+[\w\x80-\xff]+"
# A panic would end the whole run.
FAILURES = {"error": 't.Error("must fail")', "fatal": 't.Fatal("must fail")', "fail": "t.Fail()"}
OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "skip": Outcome.SKIPPED}


def _used_modules(workspace: str) -> list[str]:
    uses = re.findall(r"(?m)^use\s*(\([^)]*\)|.*)", re.sub(r"//.*", "", workspace))
    return [join("", path) for use in uses for path in re.findall(r'[^\s()"]+', use)]


def detect(tree: Tree, directory: str) -> Gate | None:
    # `./...` stops at a module's edge.
    if modules := [path for path in _used_modules(text(tree, join(directory, "go.work"))) if is_inside(path)]:
        return Gate(("go", "test", *(f"./{join(module, '...')}" for module in modules)))
    is_package = any(name.endswith(".go") for name in tree.listing(directory))
    if is_file(tree, join(directory, "go.mod")) or (
        is_package and nearest(tree, directory, "go.mod") is not None
    ):
        return Gate(("go", "test", "./..."))
    return None


def recognises(call: Call) -> bool:
    args = call.args[2:] if call.args[:1] == ("-C",) else call.args
    return call.program == "gotestsum" or (
        call.program == "go" and args[:1] == ("test",) and not call.has("-c", "-list")
    )


def _split_module(data: bytes) -> tuple[object, object]:
    """A go.mod hides tests by being there at all, and by `ignore`."""
    return data and ("module", re.findall(IGNORE, data)), re.sub(IGNORE, b"", data)


def _restore_module(base: bytes, candidate: bytes) -> bytes:
    if not base or not candidate:
        return base
    return b"\n".join([re.sub(IGNORE, b"", candidate), *re.findall(IGNORE, base)])


def protect(tree: Tree, call: Call) -> Protection:
    return Protection(
        tests=below(call.cwd, ("*_test.go",)),
        fixtures=below(call.cwd, ("testdata/",)),
        harness=above(call.cwd, ("go.work",)),
        partial=(ProtectedPart(around(call.cwd, ("go.mod",)), _split_module, _restore_module),),
    )


def _selected_tests(launch: Launch, selection: Selection) -> list[str]:
    """The test functions to run; none for all of the package's."""
    code = decode(source(launch, selection.file))
    # A suite's methods are started by a function that may stand in another file.
    if re.search(r"(?m)^func \(.*?\) Test", code):
        return []
    tests = re.findall(r"(?m)^func\s+((?!TestMain\b)(?:Test|Example|Fuzz)\w*)\s*\(", code)
    matches = [[test for test in tests if name in test] for name in selection.names]
    return [test for found in matches for test in found] if matches and all(matches) else tests


def _narrowing(launch: Launch) -> tuple[str, str]:
    """(a template for `go list` that prints the selected packages, a pattern for `-run`); empty for all."""
    if not launch.task.only or not all(selection.file.endswith("_test.go") for selection in launch.task.only):
        return "", ""  # data and helpers may serve any package
    directories = {
        join(root, posixpath.dirname(item.file)) for root in launch.roots for item in launch.task.only
    }
    quoted = " ".join(json.dumps(directory, ensure_ascii=False) for directory in sorted(directories))
    tests = [_selected_tests(launch, selection) for selection in launch.task.only]
    names = "|".join(test for found in tests for test in found)
    return "{{if eq .Dir " + quoted + "}}{{.ImportPath}}{{end}}", f"^({names})$" if all(tests) else ""


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    from git_lot.runners.go_footprint import FIELDS

    chooser, names = _narrowing(launch)
    add_recording_shim(launch, "go", fields=FIELDS, chooser=chooser, names=names)
    # Any value outranks `go env -w`, where a `-run` would narrow every run.
    launch.env["GOFLAGS"] = launch.env.get("GOFLAGS") or "-count=1"
    has_own = any(source(launch, join(at, "go.work")) for call in calls for at in upwards(call.cwd))
    if not has_own and any((parent / "go.work").exists() for parent in launch.root.parents):
        launch.env["GOWORK"] = "off"


class _Event(Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


def _test_files(launch: Launch, modules: dict[str, str], package: str) -> dict[str, str]:
    """The file of each test function in a package."""
    module = max((name for name in modules if f"{package}/".startswith(f"{name}/")), key=len, default=None)
    if module is None:
        return {}
    directory = join(modules[module], package[len(module) + 1 :])
    files = [join(directory, path.name) for path in (launch.checkout / directory).glob("*_test.go")]
    return {
        name: file
        for file in files
        for name in re.findall(r"(?m)^func (\w+)\(", decode(source(launch, file)))
    }


def _modules(recording: Recording, launch: Launch) -> dict[str, str]:
    """Each module's directory, by its name."""
    used = [
        join(at, path)
        for at in recording.directories
        for path in _used_modules(decode(source(launch, join(at, "go.work"))))
    ]
    return {
        found[1]: at
        for at in recording.directories + used
        if (found := re.search(r'(?m)^module\s+"?([^\s"]+)', decode(source(launch, join(at, "go.mod")))))
    }


class _PackageRun:
    """The report of one package, built up from its events."""

    def __init__(self, package: str, files: dict[str, str]) -> None:
        self.package, self.files = package, files
        self.output: dict[str, list[str]] = defaultdict(list)  # by test; the package's own is under ""
        self.subtests: dict[str, set[Outcome]] = defaultdict(set)
        self.running: dict[str, None] = {}
        self.cases: list[Case] = []
        self.ending = ""
        self.has_crashed = False

    def take(self, event: _Event) -> None:
        if event.action == "output" and not event.output.lstrip().startswith(("=== ", "--- ")):
            self.output[event.test].append(event.output)
        elif event.action == "run" and not event.test.startswith("Benchmark"):
            self.running[event.test] = None
        elif event.action in OUTCOMES and not event.test:
            self.ending = event.action
        elif event.action in OUTCOMES and event.test in self.running:
            self._finish(event.test, OUTCOMES[event.action])

    def _finish(self, test: str, outcome: Outcome) -> None:
        del self.running[test]
        inner = self.subtests.pop(test, None)
        if outcome is Outcome.FAILED and any(line.startswith("panic: ") for line in self.output[test]):
            outcome, self.has_crashed = Outcome.ERRORED, True
        elif outcome is Outcome.PASSED and inner == {Outcome.SKIPPED}:
            outcome = Outcome.SKIPPED
        parts = test.split("/")
        for depth in range(1, len(parts)):
            self.subtests["/".join(parts[:depth])].add(outcome)
        self.cases.append(self._case(test, outcome))

    def _case(self, test: str, outcome: Outcome) -> Case:
        output = "".join(self.output.pop(test, ()))
        file = self.files.get(test.partition("/")[0], "")
        return Case(f"{self.package}::{test}", outcome, file, output if outcome in BAD else "")

    def _is_complete(self) -> bool:
        if not self.ending or self.running or self.has_crashed:
            return False
        # The test binary itself prints PASS or FAIL once it has run every test.
        if any(line == "FAIL\n" or line.endswith("PASS\n") for line in self.output[""]):
            return True
        has_no_tests = any(line.startswith(("?  ", f"\t{self.package}\t")) for line in self.output[""])
        return has_no_tests and not self.cases

    def report(self) -> Report:
        cases = self.cases + [self._case(test, Outcome.ERRORED) for test in self.running]
        errors = []
        if self.ending == "fail" and not any(case.outcome in BAD for case in cases):
            errors.append(f"{self.package} failed outside its tests: {''.join(self.output[''])}")
        why = f"the tests of '{self.package}' did not run to their end"
        return Report(tuple(cases), tuple(errors), "" if self._is_complete() else why)


def parse(recording: Recording, launch: Launch) -> Report:
    if launch.task.only and not any(recording.lines):
        return Report()  # this call has none of the selected packages
    packages: dict[str, _PackageRun] = {}
    modules, build = _modules(recording, launch), []
    for line in recording.lines:
        try:
            event = convert(json.loads(line), _Event)
        except ValueError:
            event = _Event("build-output", output=f"{line}\n")  # what go wrote to standard error
        if not event.package:
            build.append(event.output)
            continue
        if event.package not in packages:
            packages[event.package] = _PackageRun(event.package, _test_files(launch, modules, event.package))
        packages[event.package].take(event)
    said = "".join(build).strip()
    report = merged(package.report() for package in packages.values())
    if not packages:
        return Report(incomplete=f"go tested no package: {said}")
    return Report(report.cases, tuple(f"{error}{said}" for error in report.errors), report.incomplete)


def observe(launch: Launch) -> Footprint:
    from git_lot.runners import go_footprint

    return go_footprint.observe(launch)


def with_failing_tests(path: str, content: bytes, word: str) -> bytes | None:
    clause = re.match(PACKAGE_CLAUSE, content)
    if not path.endswith("_test.go") or not clause:
        return None
    # The file may import `testing` under any name, or not at all.
    imported = f'\n\nimport {word}_testing "testing"'.encode()
    tests = (
        f"\nfunc Test_{word}_{name}(t *{word}_testing.T) {{ {body} }}\n" for name, body in FAILURES.items()
    )
    return content[: clause.end()] + imported + content[clause.end() :] + "".join(tests).encode()


RUNNER = Runner(
    recognises,
    protect,
    instrument,
    lambda launch, log: read_recordings("go", launch, parse),
    detect,
    observe=observe,
    with_failing_tests=with_failing_tests,
)
