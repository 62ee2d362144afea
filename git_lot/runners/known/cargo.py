"""cargo test, through a `cargo` shim. Stable Rust reports only as text."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart, Protection, Role
from git_lot.rules.reports import Case, Footprint, Outcome, Report, Unloaded
from git_lot.rules.trees import Tree
from git_lot.runners.cargo_manifest import features_and_dev_dependencies
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import Table, content, is_file, join, lookup, nearest, parsed, upwards
from git_lot.runners.protecting import above, around, manifest_keys
from git_lot.runners.recordings import Recording, add_recording_shim, read_recordings, source
from git_lot.runners.results import merged
from git_lot.runners.runner import Call, Runner

KEYS = (
    ("test",),
    *(("lib", key) for key in ("test", "doctest", "harness")),
    *(("package", key) for key in ("autotests", "autolib", "autobins")),
    *(("workspace", key) for key in ("members", "default-members", "exclude")),
    ("profile",),  # whole, since overrides and `inherits` can turn a check off from anywhere in it
)
NEXTEST_CONFIG = ".config/nextest.toml"
CONFIGS = (".cargo/config", ".cargo/config.toml")
FAILURES = {
    "panic": 'panic!("must fail")',
    "assert": 'assert!("a".is_empty())',
    "assert_eq": "assert_eq!(1, 2)",
    "assert_ne": 'assert_ne!("a".len(), 1)',
    "debug_assert": 'debug_assert!("a".is_empty())',
    "overflow": 'let _ = "255".parse::<u8>().unwrap() + 1',
}
OUTCOMES = {"ok": Outcome.PASSED, "FAILED": Outcome.FAILED, "ignored": Outcome.SKIPPED}
TARGET = r" {2,}(?:Running (?:unittests )?(\S+) \(.*?([^/]+)-[0-9a-f]{16}\)|Doc-tests (\S+))$"
RESULT = r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored; (\d{1,9}) measured"


def is_workspace(manifest: bytes) -> bool:
    return bool(re.search(rb"(?m)^\s*\[workspace[\].]", manifest))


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
    return call.program == "cargo" and subcommand in ("test", "t") and not call.has("--no-run", "--list")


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
        harness=above(package, CONFIGS),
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


def _outside_configs(launch: Launch) -> Iterator[tuple[Path, Table]]:
    home = Path(launch.env.get("CARGO_HOME") or Path(launch.env.get("HOME", "/"), ".cargo"))
    for directory in (*(parent / ".cargo" for parent in launch.root.parents), home):
        for path in (directory / "config.toml", directory / "config"):
            if path.is_file():
                yield path, parsed("config.toml", path.read_bytes())


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    targets: list[str] = []
    filters: list[str] = []
    if launch.task.only:
        from git_lot.runners.cargo_selection import narrowing

        targets, filters = narrowing(launch)
    add_recording_shim(launch, "cargo", targets=" ".join(targets), filters=" ".join(filters))


def keep_builds_in_checkout(launch: Launch, directories: Iterable[str]) -> None:
    """For cargo run in any of these. A build directory that others share would hand the gate their binaries."""
    for variable in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"):
        launch.env.pop(variable, None)
    for directory in directories:
        around = upwards(directory)
        if not any(source(launch, join(at, "Cargo.toml")) for at in around):
            continue
        names = [join(at, name) for at in around for name in CONFIGS]
        configs = [(launch.root / name, parsed("config.toml", source(launch, name))) for name in names]
        configs += _outside_configs(launch)
        for key, variable in (("target-dir", "CARGO_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")):
            # The nearest file that sets it wins, and counts from the directory that holds its `.cargo`.
            places = [(path.parents[1], lookup(config, ("build", key))) for path, config in configs]
            start, place = next(((start, str(place)) for start, place in places if place), (launch.root, ""))
            if "{" in place or not Path(os.path.normpath(start / place)).is_relative_to(launch.root):
                launch.env.setdefault(variable, str(launch.root / workspace_of(launch, around) / "target"))


def workspace_of(launch: Launch, directories: list[str]) -> str:
    manifests = {at: manifest for at in directories if (manifest := source(launch, join(at, "Cargo.toml")))}
    return next((at for at in manifests if is_workspace(manifests[at])), next(iter(manifests), ""))


class _Target(Struct):
    name: str = ""
    file: str = ""


class _Block(Struct):
    """From `running N tests` to its `test result`."""

    planned: int
    lines: list[str] = []
    totals: list[int] = []  # passed, failed, ignored and measured; empty if the result never came


def _outcomes(lines: list[str]) -> dict[Outcome, list[str]]:
    names: dict[Outcome, list[str]] = {outcome: [] for outcome in OUTCOMES.values()}
    pending = ""
    for line in lines:
        if line == "failures:":
            break
        # A test's child process can write between a name and its outcome.
        before, dots, line = line.rpartition(" ... ")
        if dots and "test " in before:
            pending = before.partition("test ")[2]
        if pending and (found := re.search(r"^(ok|FAILED|ignored)|(ok|FAILED)$", line)):
            names[OUTCOMES[found[1] or found[2]]].append(pending.removesuffix(" - should panic"))
            pending = ""
    return names


def failure_in(launch: Launch, workspace: str, output: str) -> tuple[Outcome, str]:
    """The kind of a failure and its file. `assert!(x, "why")` prints just what `panic!("why")` does."""
    place = re.search(r"panicked at (\S+):(\d{1,9}):(\d{1,9}):\n(assertion)?", output)
    if not place:
        return Outcome.FAILED if "did not panic as expected" in output else Outcome.ERRORED, ""
    file = join(workspace, place[1])
    line = b"".join(source(launch, file).split(b"\n")[int(place[2]) - 1 : int(place[2])])
    asserted = place[4] or re.match(r"[\w:]*assert\w*!", line.decode(errors="replace")[int(place[3]) - 1 :])
    return Outcome.FAILED if asserted else Outcome.ERRORED, file if line else ""


def _captured(lines: list[str]) -> dict[str, list[str]]:
    """What each failed test printed."""
    captured: dict[str, list[str]] = defaultdict(list)
    test = ""
    for line in lines:
        if line == "failures:" or (line.startswith("---- ") and line.endswith(" stdout ----")):
            test = line[5:-12]
        elif not line.startswith("note: run with"):
            captured[test].append(line)
    return captured


def _block_report(block: _Block, target: _Target, launch: Launch, workspace: str) -> Report:
    if not block.totals:
        return Report(incomplete=f"'{target.name}' ended before it had finished its tests")
    cases, captured = [], _captured(block.lines)
    for (outcome, names), total in zip(_outcomes(block.lines).items(), block.totals, strict=False):
        # Lines beyond the total were printed by a test, before its own.
        for name in names[max(len(names) - total, 0) :]:
            kind, file, detail = outcome, "", ""
            if outcome is Outcome.FAILED:
                detail = "\n".join(captured[name])
                kind, file = failure_in(launch, workspace, detail)
            steady_name = re.sub(r" ?\(line \d+\)", "", name)
            cases.append(Case(f"{target.name}::{steady_name}", kind, file or target.file, detail))
    is_complete = len(cases) + block.totals[3] == sum(block.totals) == block.planned
    why = f"'{target.name}' was to run {block.planned} tests and reported {len(cases)}"
    return Report(tuple(cases), incomplete="" if is_complete else why)


def build_failure(lines: list[str], workspace: str) -> Report:
    blamed = re.findall(r"(?m)^error.*\n *--> (.+):\d+:\d+$", "\n".join(lines))
    unloaded = tuple(Unloaded(join(workspace, file)) for file in blamed)
    return Report((), ("\n".join(lines[:12]),), "cargo could not build the tests", unloaded)


def _sections(lines: list[str]) -> Iterator[_Block | str]:
    """Each harness's output as one block, and the lines that cargo wrote between them."""
    blocks: list[_Block] = []  # more than one while a test runs tests of its own
    for line in lines:
        if line.startswith("running ") and (found := re.fullmatch(r"running (\d{1,9}) tests?", line)):
            blocks.append(_Block(int(found[1])))
        elif not blocks:
            yield line
        elif found := re.match(RESULT, line):
            block = blocks.pop()
            block.totals = [int(count) for count in found.groups()]
            if not blocks:
                yield block
        else:
            blocks[-1].lines.append(line)
    yield from blocks[:1]


def _target(announcement: re.Match[str], recording: Recording, launch: Launch) -> _Target:
    path, name, documented = announcement.groups()
    if documented:
        return _Target(f"{documented} (doc)")
    paths = (join(at, path) for at in recording.directories)
    return _Target(f"{name} ({path})", next((at for at in paths if (launch.checkout / at).is_file()), ""))


def parse(recording: Recording, launch: Launch) -> Report:
    workspace = workspace_of(launch, recording.directories)
    reports, target, is_silent = [], _Target(), False
    for section in _sections(recording.lines):
        if isinstance(section, _Block):
            reports.append(_block_report(section, target, launch, workspace))
            is_silent = False
        elif found := re.match(TARGET, section):
            target = _target(found, recording, launch)
            is_silent = True  # as a target with a harness of its own may remain
        elif "process didn't exit successfully" in section and is_silent:
            reports.append(Report(errors=(f"'{target.name}' failed outside any test: {section.strip()}",)))
        elif not target.name and re.match(r"error(\[\w+\])?: ", section):
            return build_failure(recording.lines[recording.lines.index(section) :], workspace)
    return merged(reports) if reports else Report(incomplete="cargo ran no test harness")


def read(launch: Launch, log: Path) -> list[Report]:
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
    return reports


def observe(launch: Launch) -> Footprint:
    from git_lot.runners import cargo_footprint

    return cargo_footprint.observe(launch)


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
    observe=observe,
    # A new file stays in the replay, since the code or a manifest names it. Inline tests are split by `protect`.
    tests_in_code=ProtectedPart((), _split_included, lambda base, candidate: base or candidate, Role.TEST),
    with_failing_tests=with_failing_tests,
)
