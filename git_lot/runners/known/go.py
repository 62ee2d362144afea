"""go test, through a `go` shim that adds `-json -count=1`."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct, convert

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart, Protection
from git_lot.rules.reports import BAD, Case, Outcome, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.manifests import decode, is_file, is_inside, join, nearest, text, upwards
from git_lot.runners.protecting import above, around
from git_lot.runners.recordings import Recording, read_recordings, source
from git_lot.runners.results import merged
from git_lot.runners.runner import Call, Runner

IGNORE = rb"(?m)^ignore\s*(?:\([^)]*\)|.*)\n?"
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


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    launch.add_shim("go", (INJECTED / "go.sh").read_text())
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


def _package_report(package: str, events: list[_Event], files: dict[str, str]) -> Report:
    output: dict[str, list[str]] = defaultdict(list)
    subtests: dict[str, set[Outcome]] = defaultdict(set)
    running: dict[str, None] = {}
    cases, ending, crashed = [], "", False

    def add(test: str, outcome: Outcome) -> None:
        parts = test.split("/")
        for depth in range(1, len(parts)):
            subtests["/".join(parts[:depth])].add(outcome)
        detail = "".join(output.pop(test, ()))
        cases.append(Case(f"{package}::{test}", outcome, files.get(parts[0], ""), detail * (outcome in BAD)))

    for event in events:
        if event.action == "output" and not event.output.lstrip().startswith(("=== ", "--- ")):
            output[event.test].append(event.output)
        elif event.action == "run" and not event.test.startswith("Benchmark"):
            running[event.test] = None
        elif event.action in OUTCOMES and not event.test:
            ending = event.action
        elif event.action in OUTCOMES and event.test in running:
            del running[event.test]
            outcome, inner = OUTCOMES[event.action], subtests.pop(event.test, None)
            if outcome is Outcome.FAILED and any(line.startswith("panic: ") for line in output[event.test]):
                outcome, crashed = Outcome.ERRORED, True
            elif outcome is Outcome.PASSED and inner == {Outcome.SKIPPED}:
                outcome = Outcome.SKIPPED
            add(event.test, outcome)
    for test in running:
        add(test, Outcome.ERRORED)

    # The test binary itself prints PASS or FAIL once it has run every test.
    summed_up = any(line in ("PASS\n", "FAIL\n") or line.endswith("PASS\n") for line in output[""])
    is_empty = not cases and any(line.startswith(("?  ", f"\t{package}\t")) for line in output[""])
    is_complete = ending and not running and not crashed and (summed_up or is_empty)
    failed_outside = ending == "fail" and not any(case.outcome in BAD for case in cases)
    return Report(
        tuple(cases),
        (f"{package} failed outside its tests: {''.join(output[''])}",) * failed_outside,
        "" if is_complete else f"the tests of '{package}' did not run to their end",
    )


def parse(recording: Recording, launch: Launch) -> Report:
    packages: dict[str, list[_Event]] = defaultdict(list)
    build = []
    for line in recording.lines:
        try:
            event = convert(json.loads(line), _Event)
        except ValueError:
            event = _Event("build-output", output=f"{line}\n")  # what go wrote to standard error
        if event.package:
            packages[event.package].append(event)
        else:
            build.append(event.output)
    modules, said = _modules(recording, launch), "".join(build).strip()
    report = merged(
        _package_report(name, events, _test_files(launch, modules, name)) for name, events in packages.items()
    )
    if not packages:
        return Report(incomplete=f"go tested no package: {said}")
    return Report(report.cases, tuple(f"{error}{said}" for error in report.errors), report.incomplete)


RUNNER = Runner(
    recognises, protect, instrument, lambda launch, log: read_recordings("go", launch, parse), detect
)
