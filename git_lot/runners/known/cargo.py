"""cargo test, through a `cargo` shim. Stable Rust reports only as text."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart, Protection, Role
from git_lot.rules.reports import Case, Footprint, Report
from git_lot.rules.trees import Tree
from git_lot.runners.cargo_config import CONFIGS, protected_configs, with_included
from git_lot.runners.cargo_manifest import features_and_dev_dependencies, is_workspace, workspace_of
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import Table, content, is_file, join, lookup, nearest, parsed, upwards
from git_lot.runners.protecting import around, manifest_keys
from git_lot.runners.recordings import (
    add_recording_shim,
    doubt_after_failure,
    follow_recordings,
    read_recordings,
    source,
)
from git_lot.runners.runner import Call, Runner

if TYPE_CHECKING:
    from git_lot.runners.reach import Changed, Edit, Reach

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


def detect(tree: Tree, directory: str) -> Gate | None:
    if not is_file(tree, manifest := join(directory, "Cargo.toml")):
        return None
    options = ("--workspace",) if is_workspace(content(tree, manifest)) else ()
    if not is_file(tree, join(directory, NEXTEST_CONFIG)):
        return Gate(("cargo", "test", *options))
    # nextest runs all but the doc-tests, of which there may be none.
    has_library = options or is_file(tree, join(directory, "src/lib.rs"))
    return Gate(("cargo", "test", "--doc", *options), runner="none") if has_library else None


def recognises(call: Call) -> bool:
    subcommand = next((word for word in call.args if not word.startswith(("-", "+"))), "")
    return subcommand in ("test", "t") and not call.has("--no-run", "--list")


def _package(tree: Tree, call: Call) -> str:
    named = [
        join(call.cwd, f"{path}/..")
        for path in call.values("--manifest-path")
        if is_file(tree, join(call.cwd, path))
    ]
    found = nearest(tree, named[0] if named else call.cwd, "Cargo.toml")
    return call.cwd if found is None else found


def caches(tree: Tree, call: Call) -> tuple[str, ...]:
    package = _package(tree, call)
    workspaces = (at for at in upwards(package) if is_workspace(content(tree, join(at, "Cargo.toml"))))
    return (join(next(workspaces, package), "target"),)


# The parser is imported only when there is Rust source to read.
def _split_source(data: bytes) -> tuple[object, object]:
    from git_lot.runners.rust_source import split_tests

    return split_tests(data)


def _restore_source(base: bytes, candidate: bytes) -> bytes:
    from git_lot.runners.rust_source import restore_tests

    return restore_tests(base, candidate)


def _split_included(data: bytes) -> tuple[object, object]:
    from git_lot.runners.rust_source import split_included

    return split_included(data)


def protect(tree: Tree, call: Call) -> Protection:
    package = _package(tree, call)
    whole = ("**/tests/**/*.rs", "tests.rs")
    return Protection(
        tests=below(package, whole),
        fixtures=below(package, ("**/tests/**", "testdata/", "*.snap", "!Cargo.toml", "!Cargo.lock")),
        harness=protected_configs(tree, call, package),
        partial=(
            manifest_keys("Cargo.toml", around(package, ("Cargo.toml",)), *KEYS),
            features_and_dev_dependencies(around(package, ("Cargo.toml",)), tree, package),
            ProtectedPart(
                below(package, ("*.rs", *(f"!{glob}" for glob in whole))),
                _split_source,
                _restore_source,
                Role.TEST,
            ),
        ),
    )


def _outside_configs(launch: Launch) -> Iterator[tuple[str, Table]]:
    home = Path(launch.env.get("CARGO_HOME") or Path(launch.env.get("HOME", "/"), ".cargo"))
    folders = (*(parent / ".cargo" for parent in launch.root.parents), home)
    paths = [str(folder / name) for folder in folders for name in ("config.toml", "config")]
    return with_included(paths, partial(_read_config, launch))


def _read_config(launch: Launch, path: str) -> bytes:
    """Return the file that the gate sees at this absolute path; empty if there is none."""
    if Path(path).is_relative_to(launch.root):
        return source(launch, os.path.relpath(path, launch.root))
    return Path(path).read_bytes() if os.path.isfile(path) else b""


def selection_variables(launch: Launch) -> dict[str, str]:
    """For `injected/cargo-selection.sh`."""
    if not launch.task.only:
        return {"targets": "", "filters": ""}
    from git_lot.runners.cargo_selection import narrowing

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


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    variables = selection_variables(launch) | {"listing": "", "own_harnesses": ""}
    variables["go_on"] = "" if launch.stops_at_failure else "--no-fail-fast"
    if launch.task.lists_only:
        # Told to run benchmarks alone, the harness names each test as in a run, which `--list` does not.
        variables |= {"listing": "--bench", "own_harnesses": _own_harnesses(launch)}
    add_recording_shim(launch, "cargo", "cargo-selection", **variables)


def keep_builds_in_checkout(launch: Launch, directories: Iterable[str]) -> None:
    """For cargo run in any of these. A build directory that others share would hand the gate their binaries."""
    for variable in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"):
        launch.env.pop(variable, None)
    for directory in directories:
        around = upwards(directory)
        if not any(source(launch, join(at, "Cargo.toml")) for at in around):
            continue
        paths = [str(launch.root / at / name) for at in around for name in CONFIGS]
        configs = [*with_included(paths, partial(_read_config, launch)), *_outside_configs(launch)]
        for key, variable in (("target-dir", "CARGO_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")):
            # The nearest file that sets it wins, and counts from the directory that holds its `.cargo`.
            places = [(Path(path).parent.parent, lookup(config, ("build", key))) for path, config in configs]
            start, place = next(((start, str(place)) for start, place in places if place), (launch.root, ""))
            if "{" in place or not Path(os.path.normpath(start / place)).is_relative_to(launch.root):
                launch.env.setdefault(variable, str(launch.root / workspace_of(launch, around) / "target"))


def read(launch: Launch, log: Path) -> list[Report]:
    from git_lot.runners.cargo_output import parse

    reports = read_recordings("cargo", launch, parse)
    for path, config in _outside_configs(launch) if reports and not launch.task.only else ():
        targets = config.get("target")
        # A runner is harmless, as an emulator is, unless it filters the tests.
        if isinstance(targets, dict) and any(lookup(target, ("runner",)) for target in targets.values()):
            outputs = [file.read_bytes() for file in launch.result_files("cargo", "out")]
            if any(re.search(rb"; [1-9]\d* filtered out", output) for output in outputs):
                reports.append(
                    Report(incomplete=f"tests were filtered out under the runner that '{path}' sets")
                )
    return reports + doubt_after_failure(launch, reports)


def follow(launch: Launch, log: Path) -> Callable[[], Sequence[Case]]:
    from git_lot.runners.cargo_output import OutputReader

    return follow_recordings("cargo", launch, lambda *place: OutputReader(*place).take)


def arguments_for(case: Case, call: Call) -> tuple[str, ...]:
    target, _, name = case.id.partition("::")
    separator = () if "--" in call.args else ("--",)
    if not target.endswith(" (doc)"):
        return (*separator, name) if call.has("--exact") else (*separator, "--exact", name)
    # rustdoc splits a filter at spaces, so it is the item in `FILE - ITEM`, or else the file.
    file, _, item = re.sub(r" - compile(?: fail)?$", "", name).partition(" -")
    option = ("--doc",) if separator and not call.has("--doc") else ()
    return (*option, *separator, (item.split() or [file])[0])


def observe(runner: str, launch: Launch) -> Footprint:
    from git_lot.runners import cargo_footprint

    return cargo_footprint.observe(runner, launch)


def changed(record: "Reach", edit: "Edit") -> "Changed | None":
    from git_lot.runners import cargo_reach

    return cargo_reach.changed(record, edit)


def with_failing_tests(path: str, content: bytes, word: str) -> bytes | None:
    if not path.endswith(".rs"):
        return None
    tests = (f"\n#[test]\nfn {word}_{name}() {{\n    {body};\n}}\n" for name, body in FAILURES.items())
    return content + "".join(tests).encode()


RUNNER = Runner(
    recognises,
    protect,
    instrument,
    read,
    detect,
    caches,
    observe=partial(observe, "cargo"),
    # A new file stays in the replay, since the code or a manifest names it. Inline tests are split by `protect`.
    tests_in_code=ProtectedPart((), _split_included, lambda base, candidate: base or candidate, Role.TEST),
    with_failing_tests=with_failing_tests,
    follow=follow,
    can_list=True,
    can_ignore_failures=True,
    can_stop=True,
    changed=changed,
    arguments_for=arguments_for,
)
