"""PHPUnit, through a file that PHP runs before it. That adds the options for a JUnit report and a count."""

import json
import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Footprint, Outcome, Report, Selection
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, is_file, join, table
from git_lot.runners.protecting import files_among, is_named_for_tests
from git_lot.runners.results import junit
from git_lot.runners.results.footprints import read_loaded_without_code
from git_lot.runners.results.reading import in_repository, merged, read_bounded
from git_lot.runners.results.recordings import source, steady_start
from git_lot.runners.runner import AddsFailingTests, Call, Detects, Feature, Observes, Repeats, Runner

INJECTED = Path(__file__).with_name("injected")
CONFIGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")
# PHPUnit 9 writes a risky test as an error, though it passes unless `failOnRisky` sets the exit status.
RISKY = (
    r"(?:.*:\d+: )?PHPUnit\\Framework\\(?:RiskyTestError|OutputError|UnintentionallyCoveredCodeError"
    r"|CoveredCodeNotExecutedException|MissingCoversAnnotationException)\b"
)
FAILED_CLASS = rb"testFailed name='([^']*)' message='(.*?)' .*\s+##teamcity\[testSuiteFinished name='\1'"
FAILURES = {
    "throw": "throw new \\RuntimeException('must fail')",
    "fail": "$this->fail('must fail')",
    "true": "$this->assertTrue(false)",
    "same": "$this->assertSame(1, 2)",
    "equals": "$this->assertEquals(1, 2)",
    "count": "$this->assertCount(1, [])",
    "exception": "$this->expectException(\\LogicException::class)",
}


def _own_class(path: str) -> str:
    """Return the pattern for the head of the test class that the file is named after."""
    name = re.escape(posixpath.basename(path).removesuffix(".php"))
    return rf"(?m)^(?:<\?php)?[ \t]*(?:final\s+)?class\s+({name})\s+extends\b[^{{]*\{{"


def _filter(launch: Launch, selection: Selection) -> str:
    """Return a pattern for the selected ids; empty for a helper, trait or abstract class, which any test may use."""
    text = decode(source(launch, selection.file))
    head = re.search(_own_class(selection.file), text)
    if not head:
        return ""
    tests = re.findall(r"function\s+(test\w*)", text)
    are_tests = all(any(name in test for test in tests) for name in selection.names)
    return rf"\b{head[1]}::\w*(?:{'|'.join(selection.names) if are_tests else ''})"


def _left_out(events: bytes, xml: bytes, listed: int) -> Report:
    """Return the faults that the JUnit report does not show.

    From PHPUnit 10 on, a class whose set-up fails or skips lists no test.
    """
    errors = tuple(f"{decode(name)}: {decode(why)}" for name, why in re.findall(FAILED_CLASS, events))
    plan = re.search(rb"##teamcity\[testCount count='(\d+)'", events)
    if plan and listed < int(plan[1]) and not re.search(rb'<testsuite [^>]*file="[^"]*" tests="0"', xml):
        return Report((), errors, f"PHPUnit was to run {int(plan[1])} tests and reported {listed}")
    return Report((), errors)


def _report(launch: Launch, loaded: Path) -> Report:
    results, events = loaded.with_suffix(".xml"), loaded.with_suffix(".events")
    # The report is written in one piece, after the last test.
    if not (results.exists() and results.stat().st_size):
        return Report(incomplete="PHPUnit ended before it had finished its tests")
    xml = read_bounded(results)
    report = junit.parse(xml, launch)
    # PHPUnit 9 makes up a test for a class that has none, and for one whose data provider fails.
    cases = tuple(
        Case(case.id, Outcome.PASSED, case.file) if re.match(RISKY, case.detail) else case
        for case in report.cases
        if not case.id.endswith(("::Warning", "::Error"))
    )
    errors = tuple(case.detail for case in report.cases if case.id.endswith("::Error"))
    left_out = _left_out(read_bounded(events), xml, len(report.cases))
    return merged([replace(report, cases=cases), Report(errors=errors), left_out])


class PhpUnit(Runner, Detects, Observes, Repeats, AddsFailingTests):
    features = Feature.IGNORES_FAILURES

    def recognises(self, call: Call) -> bool:
        program = call.program
        if program == "php":
            program = next((posixpath.basename(word) for word in call.args if "phpunit" in word), "")
        is_phpunit = re.fullmatch(r"phpunit[\d.-]*(?:\.phar)?", program)
        return bool(is_phpunit) and not call.has("--version", "--help", "--list-tests")

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        path = join(directory, "composer.json")
        is_required = "phpunit/phpunit" in table(tree, path, "require") | table(tree, path, "require-dev")
        program = "vendor/bin/phpunit" if is_required else "phpunit"
        if any(is_file(tree, join(directory, name)) for name in CONFIGS):
            return Gate((program,))
        if is_required and tree.entry(join(directory, "tests")):
            return Gate((program, "tests"))
        return None

    def protect(self, tree: Tree, call: Call) -> Protection:
        named = call.values("-c", "--configuration")
        directories = (call.cwd, *(join(call.cwd, path) for path in named))
        configs = [pattern for at in directories for pattern in below(at, (f"/{name}" for name in CONFIGS))]
        places = ("/tests/", "/test/", "/Tests/")
        return Protection(
            tests=below(call.cwd, (f"{place}**/*Test.php" for place in places)),
            fixtures=below(call.cwd, places),
            harness=(*configs, *files_among(tree, call.cwd, named)),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        directory = launch.scratch / "php"
        directory.mkdir()
        hook = directory / "git_lot_phpunit.php"
        hook.write_bytes((INJECTED / hook.name).read_bytes())
        (directory / "git_lot.ini").write_bytes(b"auto_prepend_file = '%s'\n" % os.fsencode(hook))
        filters = [_filter(launch, selection) for selection in launch.task.only]
        settings = {
            "is_selection": bool(filters),
            "ignores_failures": launch.task.ignores_failures,
            "filter": "|".join(filters) if all(filters) else "",
        }
        (directory / "settings.json").write_text(json.dumps(settings))
        # An empty entry stands for PHP's own directory.
        launch.env["PHP_INI_SCAN_DIR"] = f"{launch.env.get('PHP_INI_SCAN_DIR', '')}{os.pathsep}{directory}"

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return [_report(launch, path) for path in launch.result_files("phpunit", "loaded")]

    def observe(self, launch: Launch) -> Footprint:
        named = launch.result_files("phpunit", "bootstrap")
        bootstraps = {in_repository(launch, os.fsdecode(read_bounded(path))) for path in named}

        def is_set_up(path: str, text: bytes) -> bool:
            if b"PHPUnit\\" in text:
                return True
            # A small project names its code as the bootstrap, or the list of its files.
            is_code = "autoload" in path or re.search(rb"\b(?:class|function)\s+\w", text)
            return path in bootstraps and (is_named_for_tests(path) or not is_code)

        return read_loaded_without_code("phpunit", launch, is_set_up)

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        # The report writes a dot for each backslash in the class's name, which as a pattern matches it.
        class_name, _, name = case.id.partition("::")
        start = steady_start(name)
        quoted = re.sub(r"[^\w ]", lambda found: f"\\{found[0]}" if found[0].isascii() else found[0], start)
        return ("--filter", f"/^{class_name}::{quoted}{'$' * (start == name)}/")

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        head = re.search(os.fsencode(_own_class(path)), content)
        if not head:
            return None
        tests = (
            f"\npublic function test_{word}_{name}(): void {{ {body}; }}" for name, body in FAILURES.items()
        )
        return content[: head.end()] + "".join(tests).encode() + content[head.end() :]


RUNNER = PhpUnit()
