"""cargo-nextest, through a shim. It is protected and observed as `cargo test` is."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path

from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.protection import Protection
from git_lot.rules.reports import BAD, RAN, Case, Footprint, Outcome, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import Table, is_file, join
from git_lot.runners.protecting import above, files_among
from git_lot.runners.results.recordings import Recording, add_recording_shim, read_recordings
from git_lot.runners.runner import (
    Call,
    Detects,
    Observes,
    Repeats,
)
from git_lot.runners.rust import cargo
from git_lot.runners.rust.manifest import workspace_of

PROGRAM, CONFIG = "cargo-nextest", cargo.NEXTEST_CONFIG
# Such as `  TRY 2 FAIL [   0.162s] (3/6) calc::sums adds`. The counter is new in recent versions.
STATUS = r" *(?:TRY \d+ )?([A-Z][A-Z0-9 +/-]*?) \[[ \d.s]*\] (?:\([^)]*\) )?(\S+) (.+)"
HARNESS_LINES = (
    r"(?m)^(?: *std(?:out|err) ─+|─+|running 1 test|test .*\.\.\. \w*|test result: .*"
    r"|failures:(?:\n    .*)*|)\n"
)
NO_OUTCOME = ("START", "SLOW", "DELAY", "RETRY", "SETUP")
OUTCOMES = {
    "PASS": Outcome.PASSED,
    "LEAK": Outcome.PASSED,
    "TIMEOUT-PASS": Outcome.PASSED,
    "SKIP": Outcome.SKIPPED,
    "FAIL": Outcome.FAILED,
}

Test = tuple[str, str]  # the binary's id, and the test's name


def _apart(launch: Launch) -> Launch:
    """The launch with a scratch directory of its own, since the same gate may run `cargo test --doc`."""
    return replace(launch, scratch=launch.scratch / "nextest")


def _binary_id(message: Table) -> str:
    """As nextest makes it. A package's id ends in `DIRECTORY#VERSION` or `#NAME@VERSION`."""
    kind, target = message["target"]["kind"][0], message["target"]["name"]
    place, _, version = message["package_id"].rpartition("#")
    package = version.rpartition("@")[0] or place.rpartition("/")[2]
    if kind in ("bin", "bench", "example"):
        return f"{package}::{kind}/{target}"
    return f"{package}::{target}" if kind == "test" else package


def _statuses(lines: list[str]) -> dict[Test, str]:
    """A test that is tried again has several, and the last one counts."""
    found = filter(None, (re.fullmatch(STATUS, line) for line in lines))
    return {(line[2], line[3]): line[1] for line in found if not line[1].startswith(NO_OUTCOME)}


def _outputs(lines: list[str], tests: Container[Test]) -> dict[Test, str]:
    outputs: dict[Test, list[str]] = defaultdict(list)
    test = ("", "")
    for line in lines:
        status = re.fullmatch(STATUS, line)
        if status and (status[2], status[3]) in tests:
            test = (status[2], status[3])
        else:
            outputs[test].append(line.removeprefix("    "))
    return {test: "\n".join(output) for test, output in outputs.items()}


def _case(test: Test, status: str, output: str, file: str, launch: Launch, workspace: str) -> Case:
    from git_lot.runners.rust.output import failed_case

    case = Case("::".join(test), OUTCOMES.get(status, Outcome.ERRORED), file)
    if case.outcome not in BAD:
        return case
    # Without what the harness writes around the test's own output.
    output = re.sub(HARNESS_LINES, "", output)
    if case.outcome is Outcome.FAILED:
        return failed_case(case, test[1], output, launch, workspace)
    return replace(failed_case(case, test[1], f"{status}\n{output}", launch, workspace), outcome=case.outcome)


def _doubt(summary: str, cases: list[Case], outputs: dict[Test, str]) -> str:
    ran = sum(case.outcome in RAN for case in cases)
    if not re.search(rf"\] {ran} tests? run", summary):
        return f"nextest gave the outcome of {ran} tests, and sums up: {summary.partition('] ')[2]}"
    passed = {case.id for case in cases if case.outcome is Outcome.PASSED}
    for test, output in outputs.items():
        # nextest goes by the exit status of each test's process.
        if "::".join(test) in passed and "running 1 test" in output and "test result: " not in output:
            return f"'{'::'.join(test)}' ended its process before it had finished"
    return ""


def parse(recording: Recording, launch: Launch) -> Report:
    from git_lot.runners.rust.output import build_failure, built_tests, messages_of

    lines, workspace = recording.lines, workspace_of(launch, recording.directories)
    end = next((at for at, line in enumerate(lines) if re.match(r" *Summary \[", line)), None)
    if end is None:
        errors = [at for at, line in enumerate(lines) if re.match(r"error(\[\w+\])?: ", line)]
        if errors:
            return build_failure(lines[errors[0] :], launch, workspace)
        return Report(incomplete="nextest ended before it had finished its tests")
    statuses = _statuses(lines[:end])
    outputs = _outputs(lines[end:], statuses)
    files = {_binary_id(message): root for message, root in built_tests(messages_of(recording), launch)}
    cases = [
        _case(test, status, outputs.get(test, ""), files.get(test[0], ""), launch, workspace)
        for test, status in statuses.items()
    ]
    return Report(tuple(cases), incomplete=_doubt(lines[end], cases, outputs))


class Nextest(cargo.CargoTests, Detects, Observes, Repeats):
    """It can't be followed, since it shows why a test failed only after its summary."""

    def recognises(self, call: Call) -> bool:
        return "nextest" in call.args[:2] and call.has("run", "r") and not call.has("--no-run")

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        if not (is_file(tree, join(directory, CONFIG)) and is_file(tree, join(directory, "Cargo.toml"))):
            return None
        return Gate(("cargo", "nextest", "run", "--workspace"))

    def protect(self, tree: Tree, call: Call) -> Protection:
        protection = super().protect(tree, call)
        manifests = (join(call.cwd, f"{path}/..") for path in call.values("--manifest-path"))
        configs = [pattern for at in (call.cwd, *manifests) for pattern in above(at, (CONFIG,))]
        named = files_among(tree, call.cwd, call.values("--config-file"))
        return replace(protection, harness=(*protection.harness, *configs, *named))

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        super().instrument(launch, calls)
        apart = _apart(launch)
        apart.results.mkdir(parents=True)
        scripts = (cargo.INJECTED / "cargo-selection.sh", cargo.INJECTED / f"{PROGRAM}.sh")
        add_recording_shim(apart, *scripts, **cargo.selection_variables(launch))
        # Unless its own directory of programs is on PATH, cargo looks there first and would miss the shim.
        home = launch.env.get("CARGO_HOME") or os.path.join(launch.env.get("HOME", "/"), ".cargo")
        launch.env["PATH"] += f"{os.pathsep}{home}/bin"

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return read_recordings(PROGRAM, _apart(launch), parse)

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        # Both the binary's id and the test's name may hold `::`, so each way to part them is offered.
        names = case.id.split("::")
        ways = ["::".join(names[at:]) for at in (1, 2) if names[at:] and "/" not in names[at]]
        if "--" in call.args:
            return tuple(ways)
        return ("--", "--exact", *ways)

    def observe(self, launch: Launch) -> Footprint:
        from git_lot.runners.rust.footprint import observe

        return observe("nextest", _apart(launch))


RUNNER = Nextest()
