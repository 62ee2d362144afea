"""cargo test, through a `cargo` shim. Stable Rust reports only as text."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart, Protection, Role
from git_lot.rules.reports import Case, Footprint, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import content, is_file, join, lookup, nearest, parsed, upwards
from git_lot.runners.protecting import around, lazy_part, manifest_keys
from git_lot.runners.results.recordings import (
    add_recording_shim,
    doubt_after_failure,
    follow_recordings,
    read_recordings,
    source,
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
from git_lot.runners.rust.manifest import features_and_dev_dependencies, is_workspace

if TYPE_CHECKING:
    from git_lot.runners.reach import Changed, Edit, Reach

INJECTED = Path(__file__).with_name("injected")
KEYS = (
    ("test",),
    *(("lib", key) for key in ("test", "doctest", "harness")),
    *(("package", key) for key in ("autotests", "autolib", "autobins")),
    *(("workspace", key) for key in ("members", "default-members", "exclude")),
    ("profile",),  # whole, since overrides and `inherits` can turn a check off from anywhere in it
)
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
    named = [
        join(call.cwd, f"{path}/..")
        for path in call.values("--manifest-path")
        if is_file(tree, join(call.cwd, path))
    ]
    found = nearest(tree, named[0] if named else call.cwd, "Cargo.toml")
    return call.cwd if found is None else found


def _split_included(data: bytes) -> tuple[object, object]:
    from git_lot.runners.rust.source import split_included

    return split_included(data)


def selection_variables(launch: Launch) -> dict[str, str]:
    """For `injected/cargo-selection.sh`."""
    if not launch.task.only:
        return {"targets": "", "filters": ""}
    from git_lot.runners.rust.selection import narrowing

    return {name: " ".join(words) for name, words in narrowing(launch)._asdict().items()}


def _own_harnesses(launch: Launch) -> str:
    """Which targets have one: `tested` if `cargo test` runs such a target unasked, else `other` or none."""
    found = ""
    for directory, below_it, names in os.walk(launch.checkout):
        below_it[:] = [name for name in below_it if name not in ("target", "node_modules", ".git")]
        if "Cargo.toml" not in names:
            continue
        manifest = parsed(
            "Cargo.toml", source(launch, os.path.relpath(f"{directory}/Cargo.toml", launch.checkout))
        )
        for kind in ("lib", "bin", "test", "bench", "example"):
            targets = manifest.get(kind)
            for target in targets if isinstance(targets, list) else [targets]:
                if not isinstance(target, dict) or target.get("harness", True):
                    continue
                if target.get("test", kind in ("lib", "bin", "test")):
                    return "tested"
                found = "other"
    return found


class CargoTests(Runner, KeepsBuilds, TracksReach, HasTestsInCode, AddsFailingTests):
    """What `cargo test` and nextest share."""

    features = Feature.IGNORES_FAILURES | Feature.STOPS

    def protect(self, tree: Tree, call: Call) -> Protection:
        package = _package(tree, call)
        whole = ("**/tests/**/*.rs", "tests.rs")
        return Protection(
            tests=below(package, whole),
            fixtures=below(package, ("**/tests/**", "testdata/", "*.snap", "!Cargo.toml", "!Cargo.lock")),
            harness=protected_configs(tree, call, package),
            partial=(
                manifest_keys("Cargo.toml", around(package, ("Cargo.toml",)), *KEYS),
                features_and_dev_dependencies(around(package, ("Cargo.toml",)), tree, package),
                lazy_part(
                    "rust.source", below(package, ("*.rs", *(f"!{glob}" for glob in whole))), role=Role.TEST
                ),
            ),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        variables = selection_variables(launch) | {"listing": "", "own_harnesses": ""}
        variables["go_on"] = "" if launch.stops_at_failure else "--no-fail-fast"
        if launch.task.lists_only:
            # Told to run benchmarks alone, the harness names each test as in a run, which `--list` does not.
            variables |= {"listing": "--bench", "own_harnesses": _own_harnesses(launch)}
        add_recording_shim(launch, INJECTED / "cargo-selection.sh", INJECTED / "cargo.sh", **variables)

    def build_folder(self, tree: Tree, call: Call) -> str:
        package = _package(tree, call)
        workspaces = (at for at in upwards(package) if is_workspace(content(tree, join(at, "Cargo.toml"))))
        return join(next(workspaces, package), "target")

    def changed(self, record: "Reach", edit: "Edit") -> "Changed | None":
        from git_lot.runners.rust import reach as cargo_reach

        return cargo_reach.changed(record, edit)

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
        subcommand = next((word for word in call.args if not word.startswith(("-", "+"))), "")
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
        for path, config in outside_configs(launch) if reports and not launch.task.only else ():
            targets = config.get("target")
            # A runner is harmless, as an emulator is, unless it filters the tests.
            if isinstance(targets, dict) and any(lookup(target, ("runner",)) for target in targets.values()):
                outputs = [file.read_bytes() for file in launch.result_files("cargo", "out")]
                if any(re.search(rb"; [1-9]\d* filtered out", output) for output in outputs):
                    reports.append(
                        Report(incomplete=f"tests were filtered out under the runner that '{path}' sets")
                    )
        return reports + doubt_after_failure(launch, reports)

    def follow(self, launch: Launch) -> Callable[[], Sequence[Case]]:
        from git_lot.runners.rust.output import OutputReader

        return follow_recordings("cargo", launch, lambda *place: OutputReader(*place).take)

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
