"""cargo test, through a `cargo` shim. Stable Rust reports only as text."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart, Protection, Role
from git_lot.rules.reports import Case, Footprint, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import content, is_file, join, lookup, nearest, table_at, upwards
from git_lot.runners.protecting import around, lazy_part, manifest_keys
from git_lot.runners.reach import ANY_SOURCE, Changed, Edit, Reach
from git_lot.runners.results.recordings import (
    add_recording_shim,
    doubt_after_failure,
    follow_recordings,
    read_recordings,
)
from git_lot.runners.runner import (
    AddsFailingTests,
    Call,
    Detects,
    Feature,
    Follows,
    HasTestsInCode,
    KeepsBuilds,
    Observes,
    Repeats,
    Runner,
    TracksReach,
)
from git_lot.runners.rust.config import outside_configs, protected_configs
from git_lot.runners.rust.manifest import features_and_dev_dependencies, is_workspace, own_harnesses

INJECTED = Path(__file__).with_name("injected")
KEYS = (
    ("test",),
    *(("lib", key) for key in ("test", "doctest", "harness")),
    *(("package", key) for key in ("autotests", "autolib", "autobins")),
    *(("workspace", key) for key in ("members", "default-members", "exclude")),
    ("profile",),  # whole, since overrides and `inherits` can turn a check off from anywhere in it
)
# A toolchain, an option, or the value of `--color` or `--config`. `injected/cargo.sh` passes over the same.
BEFORE_SUBCOMMAND = r"[+-].*|always|never|auto|.*=.*"
NEXTEST_CONFIG = ".config/nextest.toml"
FAILURES = {
    "panic": 'panic!("must fail")',
    "assert": 'assert!("a".is_empty())',
    "assert_eq": "assert_eq!(1, 2)",
    "assert_ne": 'assert_ne!("a".len(), 1)',
    "debug_assert": 'debug_assert!("a".is_empty())',
    "overflow": 'let _ = "255".parse::<u8>().unwrap() + 1',
}


def _package(tree: Tree, call: Call) -> str:
    """Return the directory of the manifest that this call of cargo starts from."""
    named = [join(call.cwd, path) for path in call.values("--manifest-path")]
    start = next((posixpath.dirname(path) for path in named if is_file(tree, path)), call.cwd)
    found = nearest(tree, start, "Cargo.toml")
    return call.cwd if found is None else found


def _split_included(data: bytes) -> tuple[object, object]:
    from git_lot.runners.rust.source import split_included

    return split_included(data)


def selection_variables(launch: Launch) -> dict[str, str]:
    """Return the variables that `injected/cargo-selection.sh` reads."""
    from git_lot.runners.rust.selection import targets_and_filters

    targets, filters = targets_and_filters(launch)
    return {"targets": " ".join(targets), "filters": " ".join(filters)}


def _doubts_about_filters(launch: Launch) -> Iterator[Report]:
    """Yield an incomplete report if a `runner` in the user's config left tests out. An emulator is harmless."""
    for path, config in outside_configs(launch):
        if any(lookup(target, ("runner",)) for target in table_at(config, "target").values()):
            outputs = (file.read_bytes() for file in launch.result_files("cargo", "out"))
            if any(re.search(rb"; [1-9]\d* filtered out", output) for output in outputs):
                yield Report(incomplete=f"tests were filtered out under the runner that '{path}' sets")


class CargoTests(Runner, KeepsBuilds, TracksReach, HasTestsInCode, AddsFailingTests):
    """What `cargo test` and nextest share."""

    features = Feature.IGNORES_FAILURES | Feature.STOPS

    def protect(self, tree: Tree, call: Call) -> Protection:
        package = _package(tree, call)
        whole = ("**/tests/**/*.rs", "tests.rs")
        manifests, code = around(package, ("Cargo.toml",)), ("*.rs", *(f"!{glob}" for glob in whole))
        return Protection(
            tests=below(package, whole),
            fixtures=below(package, ("**/tests/**", "testdata/", "*.snap", "!Cargo.toml", "!Cargo.lock")),
            harness=protected_configs(tree, call, package),
            partial=(
                manifest_keys("Cargo.toml", manifests, *KEYS),
                features_and_dev_dependencies(manifests, tree, package),
                lazy_part("rust.source", below(package, code), role=Role.TEST),
            ),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        variables = selection_variables(launch) | {"listing": "", "own_harnesses": ""}
        variables["go_on"] = "" if launch.stops_at_failure else "--no-fail-fast"
        if launch.task.lists_only:
            # Told to run benchmarks alone, the harness names each test as in a run, which `--list` does not.
            variables |= {"listing": "--bench", "own_harnesses": own_harnesses(launch)}
        add_recording_shim(launch, INJECTED / "cargo-selection.sh", INJECTED / "cargo.sh", **variables)

    def build_folder(self, tree: Tree, call: Call) -> str:
        package = _package(tree, call)
        workspaces = (at for at in upwards(package) if is_workspace(content(tree, join(at, "Cargo.toml"))))
        return join(next(workspaces, package), "target")

    def changed(self, record: Reach, edit: Edit) -> Changed | None:
        # Only an edit within test programs narrows a run. All tests of a package link its library, and
        # leaving packages out would change the features with which the others are built.
        sources = {f"source {change.path}" for change in edit.changes}
        return Changed({ANY_SOURCE, *sources}) if sources <= record.nodes else None

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        if not path.endswith(".rs"):
            return None
        tests = (f"\n#[test]\nfn {word}_{name}() {{\n    {body};\n}}\n" for name, body in FAILURES.items())
        return content + "".join(tests).encode()

    def tests_in_code(self) -> ProtectedPart:
        # A new file stays in the replay, since the code or a manifest names it. `protect` splits inline tests.
        return ProtectedPart((), _split_included, lambda base, candidate: base or candidate, Role.TEST)


class Cargo(CargoTests, Detects, Follows, Observes, Repeats):
    features = CargoTests.features | Feature.LISTS_TESTS

    def recognises(self, call: Call) -> bool:
        subcommand = next((word for word in call.args if not re.fullmatch(BEFORE_SUBCOMMAND, word)), "")
        return subcommand in ("test", "t") and not call.has("--no-run", "--list")

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        if not is_file(tree, manifest := join(directory, "Cargo.toml")):
            return None
        options = ("--workspace",) if is_workspace(content(tree, manifest)) else ()
        if not is_file(tree, join(directory, NEXTEST_CONFIG)):
            return Gate(("cargo", "test", *options))
        # nextest runs all but the doc-tests, of which there may be none.
        has_library = options or is_file(tree, join(directory, "src/lib.rs"))
        return Gate(("cargo", "test", "--doc", *options), runner="none") if has_library else None

    def read(self, launch: Launch, log: Path) -> list[Report]:
        from git_lot.runners.rust.output import parse

        reports = read_recordings("cargo", launch, parse)
        if reports and not launch.task.only:
            reports += _doubts_about_filters(launch)
        return reports + doubt_after_failure(launch, reports)

    def follow(self, launch: Launch) -> Callable[[], Sequence[Case]]:
        from git_lot.runners.rust.output import OutputReader

        return follow_recordings("cargo", launch, OutputReader)

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        target, _, name = case.id.partition("::")
        separator = () if "--" in call.args else ("--",)
        if not target.endswith(" (doc)"):
            return (*separator, name) if call.has("--exact") else (*separator, "--exact", name)
        # rustdoc splits a filter at spaces, so it is the item in `FILE - ITEM`, or else the file.
        file, _, item = re.sub(r" - compile(?: fail)?$", "", name).partition(" -")
        option = ("--doc",) if separator and not call.has("--doc") else ()
        return (*option, *separator, (item.split() or [file])[0])

    def observe(self, launch: Launch) -> Footprint:
        from git_lot.runners.rust.footprint import observe

        return observe("cargo", launch)


RUNNER = Cargo()
