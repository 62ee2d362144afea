"""CTest, through a `ctest` shim. Its text tells a crash from a failure, which its JUnit report does not."""

import re
from collections.abc import Sequence
from pathlib import Path

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Footprint, Outcome, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, text, upwards
from git_lot.runners.protecting import lazy_part, manifest_keys
from git_lot.runners.results.failure_places import located, named_in
from git_lot.runners.results.recordings import Recording, add_recording_shim, read_recordings, steady_start
from git_lot.runners.runner import Call, Detects, Feature, Observes, Repeats, Runner

LISTS = "CMakeLists.txt"
TEST_DIRECTORIES = ("/test/**", "**/tests/**", "/unittest/**", "**/unittests/**")
ENABLES_TESTS = r"(?im)^[ \t]*(?:enable_testing\s*\(|include\s*\(\s*CTest\s*\))"
TEST_OPTION = r"(?im)^[ \t]*(?:option|if)\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?)[\s)]"
# Such as `2/8 Test #2: adds ......***Failed    0.01 sec`. A test that is run again has no `2/8`.
RESULT = r" *(?:\d+/(\d+))? +Test +#(\d+): (.+?) \.+(   Passed|[A-Za-z ]*\*\*\*.*?) +[\d.]+ sec"
ASSERTION = r"(?i)\bassert(?:ion)?\b.*\bfailed"


def _placed(detail: str, launch: Launch) -> str:
    """Return the output from the first line that names a place, as `assert` and most test libraries do."""
    lines = detail.split("\n")
    for at, line in enumerate(lines):
        if place := named_in(launch, line):
            message = line.partition(f":{place.line}: ")[2] or line
            return located(place, "\n".join((message, *lines[at + 1 :], *lines[:at])))
    return detail


def _case(launch: Launch, name: str, status: str, output: list[str]) -> Case:
    if status == "   Passed":
        return Case(name, Outcome.PASSED)
    if status.endswith(("***Skipped", "(Disabled)")):
        return Case(name, Outcome.SKIPPED)
    detail = "\n".join((status.replace("***", " ").strip(), *output))
    # C's `assert` aborts, as an uncaught exception does.
    has_asserted = "aborted" in status and re.search(ASSERTION, detail)
    is_refuted = has_asserted or (status.startswith("***Failed") and "Sanitizer" not in detail)
    return Case(name, Outcome.FAILED if is_refuted else Outcome.ERRORED, "", _placed(detail, launch))


def parse(recording: Recording, launch: Launch) -> Report:
    results: dict[str, tuple[str, str, list[str]]] = {}  # name, status and output, by the test's number
    output: list[str] = []
    planned, has_ended = 0, False
    for line in recording.lines:
        if found := re.fullmatch(RESULT, line):
            planned, output = planned or int(found[1] or 0), []
            results[found[2]] = (found[3], found[4], output)
        elif re.match(r"\d+% tests passed|No tests were found!!!", line):
            has_ended, output = True, []
        elif not re.match(r" +Start +\d+: ", line):
            output.append(line)
    cases = tuple(_case(launch, *result) for result in results.values())
    if not has_ended:
        return Report(cases, incomplete="ctest ended before it had finished its tests")
    if len(cases) != planned:
        return Report(cases, incomplete=f"ctest was to run {planned} tests and reported {len(cases)}")
    return Report(cases)


class CTest(Runner, Detects, Observes, Repeats):
    features = Feature.IGNORES_FAILURES

    def recognises(self, call: Call) -> bool:
        return not call.has("-N", "--show-only", "--version")

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        lists = text(tree, join(directory, LISTS))
        if not re.search(ENABLES_TESTS, lists):
            return None
        build = "build-tests" if tree.entry(join(directory, "build")) else "build"
        options = (f"-D{name}=ON" for name in dict.fromkeys(re.findall(TEST_OPTION, lists)))
        commands = (
            ("cmake", "-S", ".", "-B", build, *options),
            ("cmake", "--build", build, "--parallel", "4"),
        )
        return Gate(("ctest", "--test-dir", build), build=commands)

    def protect(self, tree: Tree, call: Call) -> Protection:
        # The outermost one, since a script may go into a directory of the project before it calls ctest.
        project = next((at for at in reversed(upwards(call.cwd)) if tree.entry(join(at, LISTS))), call.cwd)
        names = (LISTS, "*.cmake")
        among_tests = tuple(f"{directory}/{name}" for directory in TEST_DIRECTORIES for name in names)
        elsewhere = (*names, *(f"!{pattern}" for pattern in among_tests))
        return Protection(
            fixtures=below(project, (*TEST_DIRECTORIES, *(f"!{name}" for name in names))),
            harness=below(project, ("CTestCustom.cmake*", "CTestConfig.cmake")),
            partial=(
                lazy_part("cmake.lists", below(project, among_tests), is_among_tests=True),
                lazy_part("cmake.lists", below(project, elsewhere), is_among_tests=False),
                manifest_keys("CMakePresets.json", below(project, ("/CMakePresets.json",)), ("testPresets",)),
            ),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        add_recording_shim(launch, Path(__file__).with_name("injected") / "ctest.sh")

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return read_recordings("ctest", launch, parse)

    def observe(self, launch: Launch) -> Footprint:
        from git_lot.runners.cmake import footprint

        return footprint.observe(launch)

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        start = steady_start(case.id)
        return ("--output-on-failure", "-R", f"^{re.escape(start)}{'$' * (start == case.id)}")


RUNNER = CTest()
