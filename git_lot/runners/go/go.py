"""go test, through a `go` shim that adds `-json -count=1`. `cache.py` may lift the latter."""

import json
import posixpath
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart, Protection
from git_lot.rules.reports import Case, Footprint, Report, Selection
from git_lot.rules.trees import Tree
from git_lot.runners.go.modules import used_modules
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, is_inside, join, nearest, text, upwards
from git_lot.runners.protecting import above, around
from git_lot.runners.reach import Changed, Edit, Reach
from git_lot.runners.results.recordings import (
    add_recording_shim,
    doubt_after_failure,
    follow_recordings,
    read_recordings,
    source,
    steady_start,
)
from git_lot.runners.runner import (
    AddsFailingTests,
    Call,
    Detects,
    Feature,
    Follows,
    Observes,
    Repeats,
    Runner,
    TracksReach,
)

INJECTED = Path(__file__).with_name("injected")
IGNORE = rb"(?m)^ignore\s*(?:\([^)]*\)|.*)\n?"
PACKAGE_CLAUSE = rb"(?s)(?:\xef\xbb\xbf)?(?:\s|//[^\n]*|/\*.*?\*/)*+package\s+[\w\x80-\xff]+"
LONGEST_ARGUMENT = 30_000
# A panic would end the whole run.
FAILURES = {"error": 't.Error("must fail")', "fatal": 't.Fatal("must fail")', "fail": "t.Fail()"}


def _split_module(data: bytes) -> tuple[object, object]:
    """Return what hides tests in a go.mod, and the rest. It hides them by being there at all, and by `ignore`."""
    return data and ("module", re.findall(IGNORE, data)), re.sub(IGNORE, b"", data)


def _restore_module(base: bytes, candidate: bytes) -> bytes:
    if not base or not candidate:
        return base
    return b"\n".join([re.sub(IGNORE, b"", candidate), *re.findall(IGNORE, base)])


def _selected_tests(launch: Launch, selection: Selection) -> list[str]:
    """Return the test functions to run; none for all of the package's."""
    code = decode(source(launch, selection.file))
    # A suite's methods are started by a function that may stand in another file.
    if re.search(r"(?m)^func \(.*?\) Test", code):
        return []
    tests = re.findall(r"(?m)^func\s+((?!TestMain\b)(?:Test|Example|Fuzz)\w*)\s*\(", code)
    # `-run` starts no benchmark, so to name one selects nothing.
    known = tests + re.findall(r"(?m)^func\s+(Benchmark\w*)\s*\(", code)
    matches = [[test for test in known if name in test] for name in selection.names]
    return [test for found in matches for test in found] if matches and all(matches) else tests


def _narrowing(launch: Launch) -> tuple[str, str]:
    """Return a template for `go list` that prints the selected packages, and a pattern for `-run`. Empty means all."""
    if not launch.task.only or not all(selection.file.endswith("_test.go") for selection in launch.task.only):
        return "", ""  # data and helpers may serve any package
    directories = {
        join(root, posixpath.dirname(item.file)) for root in launch.roots for item in launch.task.only
    }
    quoted = " ".join(json.dumps(directory, ensure_ascii=False) for directory in sorted(directories))
    folders = {(launch.checkout / item.file).parent for item in launch.task.only}
    whole_files = {launch.checkout / item.file for item in launch.task.only if not item.names}
    tests = [_selected_tests(launch, selection) for selection in launch.task.only]
    names = "|".join(test for found in tests for test in found)
    chooser = "{{if eq .Dir " + quoted + "}}{{.ImportPath}}{{end}}"
    if len(chooser) > LONGEST_ARGUMENT:
        chooser = ""
    elif all(whole_files.issuperset(folder.glob("*_test.go")) for folder in folders):
        return chooser, ""  # With no `-run`, Go's cache has the same key as in a whole run.
    return chooser, f"^({names})$" if all(tests) and len(names) <= LONGEST_ARGUMENT else ""


class Go(Runner, Detects, Follows, Observes, TracksReach, Repeats, AddsFailingTests):
    features = (
        Feature.IGNORES_FAILURES
        | Feature.STOPS
        | Feature.OBSERVES_ONLY
        | Feature.RUNS_BY_FOLDER
        | Feature.READS_ARE_KNOWN
    )

    def recognises(self, call: Call) -> bool:
        args = call.args[2:] if call.args[:1] == ("-C",) else call.args
        return call.program == "gotestsum" or (args[:1] == ("test",) and not call.has("-c", "-list"))

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        modules = list(filter(is_inside, used_modules(text(tree, join(directory, "go.work")))))
        if modules:  # `./...` stops at a module's edge.
            return Gate(("go", "test", *(f"./{join(module, '...')}" for module in modules)))
        module = nearest(tree, directory, "go.mod")
        is_package = module is not None and any(name.endswith(".go") for name in tree.listing(directory))
        return Gate(("go", "test", "./...")) if module == directory or is_package else None

    def protect(self, tree: Tree, call: Call) -> Protection:
        return Protection(
            tests=below(call.cwd, ("*_test.go",)),
            fixtures=below(call.cwd, ("testdata/",)),
            harness=above(call.cwd, ("go.work",)),
            partial=(ProtectedPart(around(call.cwd, ("go.mod",)), _split_module, _restore_module),),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        from git_lot.runners.go.footprint import FIELDS

        chooser, names = _narrowing(launch)
        failfast = "true" if launch.stops_at_failure else "false"
        add_recording_shim(
            launch, INJECTED / "go.sh", fields=FIELDS, chooser=chooser, names=names, failfast=failfast
        )
        # Any value outranks `go env -w`, where a `-run` would narrow every run.
        launch.env["GOFLAGS"] = launch.env.get("GOFLAGS") or "-count=1"
        has_own = any(source(launch, join(at, "go.work")) for call in calls for at in upwards(call.cwd))
        if not has_own and any((parent / "go.work").exists() for parent in launch.root.parents):
            launch.env["GOWORK"] = "off"

    def read(self, launch: Launch, log: Path) -> list[Report]:
        from git_lot.runners.go.events import parse

        reports = read_recordings("go", launch, parse)
        return reports + doubt_after_failure(launch, reports)

    def follow(self, launch: Launch) -> Callable[[], Sequence[Case]]:
        from git_lot.runners.go.events import EventReader

        return follow_recordings("go", launch, EventReader)

    def observe(self, launch: Launch) -> Footprint:
        from git_lot.runners.go.footprint import observe

        return observe(launch)

    def changed(self, record: Reach, edit: Edit) -> Changed | None:
        from git_lot.runners.go.reach import changed

        return changed(record, edit)

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        # Where a placeholder such as `<tmp>` stands in a subtest's name, its parent is run.
        names = takewhile(lambda name: steady_start(name) == name, case.id.partition("::")[2].split("/"))
        pattern = "/".join(f"^{re.escape(name)}$" for name in names)
        if call.program == "gotestsum" and "--" not in call.args:
            return ("--", "-run", pattern) if call.has("--packages") else ("--", "-run", pattern, "./...")
        return ("-test.run" if call.has("-args", "--args") else "-run", pattern)

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        clause = re.match(PACKAGE_CLAUSE, content)
        if not path.endswith("_test.go") or not clause:
            return None
        # The file may import `testing` under any name, or not at all.
        imported = f'\n\nimport {word}_testing "testing"'.encode()
        tests = (
            f"\nfunc Test_{word}_{name}(t *{word}_testing.T) {{ {body} }}\n"
            for name, body in FAILURES.items()
        )
        return content[: clause.end()] + imported + content[clause.end() :] + "".join(tests).encode()


RUNNER = Go()
