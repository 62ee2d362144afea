"""`bun test`, through a shim that asks for its JUnit report.

Bun does not tell what a test imports, so helpers are protected only in test folders.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Footprint, Report, Unloaded
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_file, join, setting, shallow_walk, strings_in, text
from git_lot.runners.protecting import USUAL_TEST_DIRECTORIES, around, files_among, is_code, manifest_keys
from git_lot.runners.results import junit
from git_lot.runners.results.reading import read_bounded
from git_lot.runners.results.recordings import Recording, add_recording_shim, read_recordings
from git_lot.runners.runner import AddsFailingTests, Call, Detects, Observes, Runner

_CONFIG = "bunfig.toml"
_MOST_FOLDERS = 200
_TEST_NAMES = tuple(
    f"*[._]{kind}.{extension}" for kind in ("test", "spec") for extension in ("[jt]s", "[jt]sx", "[cm][jt]s")
)
_IS_TEST = r"[._](test|spec)\.[cm]?[jt]sx?$"
# Bun reports an error outside any test, and one in a hook, as a test of this name.
_FILE_ERROR, _HOOK_ERROR = "::(unhandled error)", "::(unnamed)"
_FAILURES = {
    "throw": 'throw new Error("must fail")',
    "be": 'require("bun:test").expect(1).toBe(2)',
    "equal": 'require("bun:test").expect([1]).toEqual([2])',
}


def _report(recording: Recording, launch: Launch) -> Report:
    file = recording.path.with_suffix(".xml")
    if not file.exists():
        return Report(incomplete="bun ended before it had finished its tests")
    where_it_ran = replace(launch, gate=replace(launch.gate, cwd=recording.directories[0]))
    report = junit.parse(read_bounded(file), where_it_ran)
    tests = [
        _named_by_file(case) for case in report.cases if not case.id.endswith((_FILE_ERROR, _HOOK_ERROR))
    ]
    errors = [case for case in report.cases if case.id.endswith((_FILE_ERROR, _HOOK_ERROR))]
    unloaded = {case.file for case in errors if case.id.endswith(_FILE_ERROR)} - {case.file for case in tests}
    return replace(
        report,
        cases=tuple(tests),
        errors=(*report.errors, *(case.detail for case in errors)),
        unloaded=tuple(map(Unloaded, sorted(unloaded))),
    )


def _named_by_file(case: Case) -> Case:
    """Return the case as `FILE::OUTER > INNER > TITLE`. Bun gives the blocks inside out, or else the file."""
    blocks, _, title = case.id.partition("::")
    outer_first = [] if f"/{case.file}".endswith(f"/{blocks}") else reversed(blocks.split(" > "))
    return replace(case, id=f"{case.file}::{' > '.join([*outer_first, title])}")


class Bun(Runner, Detects, Observes, AddsFailingTests):
    def recognises(self, call: Call) -> bool:
        return call.args[:1] == ("test",) and not call.has("--help", "-h")

    def protect(self, tree: Tree, call: Call) -> Protection:
        config = join(call.cwd, _CONFIG)
        named = [setting(tree, config, "preload"), setting(tree, config, "test", "preload")]
        preloads = [*strings_in(named), *call.values("--preload", "-r")]
        return Protection(
            tests=below(call.cwd, _TEST_NAMES),
            fixtures=below(call.cwd, (*USUAL_TEST_DIRECTORIES, "__tests__/", "__snapshots__/", "__mocks__/")),
            harness=files_among(tree, call.cwd, [path for path in preloads if not is_code(path)]),
            partial=(manifest_keys(_CONFIG, around(call.cwd, (_CONFIG,)), ("test",), ("preload",)),),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        add_recording_shim(launch, Path(__file__).with_name("injected") / "bun.sh")

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return read_recordings("bun", launch, _report)

    def observe(self, launch: Launch) -> Footprint:
        reports = read_recordings("bun", launch, _report)
        files = {case.file for report in reports for case in report.cases}
        files.update(item.file for report in reports for item in report.unloaded)
        return Footprint(
            tests=tuple(sorted(files)), is_complete=not any(report.incomplete for report in reports)
        )

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        if not re.search(_IS_TEST, path):
            return None
        tests = (
            f'\n;require("bun:test").test("{word} {name}", () => {{ {body} }})\n'
            for name, body in _FAILURES.items()
        )
        return content + "".join(tests).encode()

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        if not any(is_file(tree, join(directory, name)) for name in ("package.json", _CONFIG)):
            return None
        paths = (
            join(at, name) for at in shallow_walk(tree, directory, _MOST_FOLDERS) for name in tree.listing(at)
        )
        tests = (path for path in paths if re.search(_IS_TEST, path))
        return Gate(("bun", "test")) if any("bun:test" in text(tree, path) for path in tests) else None


RUNNER = Bun()
