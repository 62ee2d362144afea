"""Reading the text of `cargo nextest run`."""

import re
from collections import defaultdict
from collections.abc import Container

from msgspec.structs import replace

from git_lot.rules.reports import BAD, RAN, Case, Outcome, Report
from git_lot.runners.launch import Launch
from git_lot.runners.results.recordings import Recording
from git_lot.runners.rust.manifest import workspace_of
from git_lot.runners.rust.output import Message, build_failure, built_tests, failed_case, messages_of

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


def _binary_id(message: Message) -> str:
    """Return the id that nextest gives a test program."""
    kind, target = "".join(message.target.kind[:1]), message.target.name
    # A package's id ends in `DIRECTORY#VERSION` or `#NAME@VERSION`.
    place, _, version = message.package_id.rpartition("#")
    package = version.rpartition("@")[0] or place.rpartition("/")[2]
    if kind in ("bin", "bench", "example"):
        return f"{package}::{kind}/{target}"
    return f"{package}::{target}" if kind == "test" else package


def _statuses(lines: list[str]) -> dict[Test, str]:
    """Return each test's status. Of a test that was tried again, the last one counts."""
    found = filter(None, (re.fullmatch(STATUS, line) for line in lines))
    return {(line[2], line[3]): line[1] for line in found if not line[1].startswith(NO_OUTCOME)}


def _outputs(lines: list[str], tests: Container[Test]) -> dict[Test, str]:
    """Return what nextest shows for each test after its summary."""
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
    case = Case("::".join(test), OUTCOMES.get(status, Outcome.ERRORED), file)
    if case.outcome not in BAD:
        return case
    # Without what the harness writes around the test's own output.
    output = re.sub(HARNESS_LINES, "", output)
    if case.outcome is Outcome.FAILED:
        return failed_case(case, test[1], output, launch, workspace)
    return replace(failed_case(case, test[1], f"{status}\n{output}", launch, workspace), outcome=case.outcome)


def _doubt(summary: str, cases: list[Case], outputs: dict[Test, str]) -> str:
    """Return why the run may be incomplete; empty if it is whole."""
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
