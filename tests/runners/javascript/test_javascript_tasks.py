"""What Jest, Vitest, mocha and node do for a task, and what they say of a failure."""

import json
import shlex

import pytest
from runners.direct import observed_run, outcomes, run
from runners.projects import package

from git_lot.rules.reports import BAD, Case, Outcome, Part, Task
from git_lot.runners.ecosystems import runner_named
from git_lot.runners.runner import Call

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/node", "node", "npm")]

COMMANDS = {
    "node": "node --test",
    "mocha": "mocha",
    "jest": "jest",
    "vitest": "vitest run --globals",
}
STOP_EARLY = {"node": "", "mocha": "--bail", "jest": "--bail", "vitest": "--bail 1"}
CALC = "exports.add = (a, b) => a + b;\nexports.crash = () => null.x;\n"
IGNORING = Task(ignores_failures=True)
each_runner = pytest.mark.parametrize("runner", COMMANDS)


def suite(runner, **tests):
    """Each test file has one line before the given text."""
    head = "const assert = require('assert'), calc = require('../calc.js');"
    if runner == "node":
        head += "const { it, describe, after: afterAll, beforeEach } = require('node:test');"
    if runner == "mocha":
        head += "const afterAll = after;"
    return (
        package("")
        | {"calc.js": CALC}
        | {f"test/{name}.test.js": f"{head}\n{text}" for name, text in tests.items()}
    )


def run_then(tmp_path, files, command, task):
    """The report and footprint, and whether the gate's script went on after the command."""
    mark = tmp_path / "went on"
    mark.unlink(missing_ok=True)
    script = f"{command} && touch {shlex.quote(str(mark))}"
    return *observed_run(tmp_path, files, ("sh", "-c", script), task=task), mark.exists()


def failures(report):
    return {case.id.split("::")[1]: case.detail for case in report.cases if case.outcome in BAD}


def never_ending(runner):
    wait = "() => new Promise((done) => setTimeout(done, 300))"
    forms = {"node": f"it('slow', {{ timeout: 20 }}, {wait});", "mocha": f"it('slow', {wait}).timeout(20);"}
    return forms.get(runner, f"it('slow', {wait}, 20);")


@each_runner
def test_failures_are_placed_and_can_be_ignored(tmp_path, runner):
    first = "it('wrong', () => {\n assert.strictEqual(1, 2, 'not two'); });\n"
    first += f"it('crash', () => calc.crash());\n{never_ending(runner)}"
    files = suite(runner, a=first, b="it('fine', () => {});")
    report, _, went_on = run_then(tmp_path, files, f"{COMMANDS[runner]} {STOP_EARLY[runner]}", IGNORING)
    assert went_on
    assert outcomes(report) == {"wrong": "failed", "crash": "errored", "slow": "errored", "fine": "passed"}
    details = failures(report)
    assert details["wrong"].startswith("test/a.test.js:3: ") and "not two" in details["wrong"]
    assert details["crash"].startswith("calc.js:2: TypeError: Cannot read properties of null")
    assert details["slow"].startswith("test/a.test.js:5: ")
    assert "timeout" in details["slow"].lower().replace("timed out", "timeout").splitlines()[0]
    assert report.seconds.keys() == {"test/a.test.js", "test/b.test.js"}
    assert report.seconds["test/a.test.js"] > 0


@each_runner
def test_only_failed_tests_are_ignored(tmp_path, runner):
    failing = "it('wrong', () => assert.ok(false));\n"
    assert not run_then(tmp_path, suite(runner, a=failing), COMMANDS[runner], Task())[2]
    files = suite(
        runner, a=failing + "describe('d', () => { afterAll(() => calc.crash()); it('b', () => {}); });"
    )
    report, _, went_on = run_then(tmp_path, files, COMMANDS[runner], IGNORING)
    assert not went_on
    assert [error.split(": ")[0] for error in report.errors] == ["calc.js:2"]
    report, _, went_on = run_then(
        tmp_path, suite(runner, a=failing, b="calc.crash();"), COMMANDS[runner], IGNORING
    )
    assert not went_on
    assert [error.split(": ")[0] for error in report.errors] == ["calc.js:2"]


@pytest.mark.parametrize(
    ("runner", "options", "text"),
    [
        ("node", "", "it('late', () => { setTimeout(() => calc.crash(), 20); });"),
        ("node", "", "it('status', () => { process.exitCode = 1; });"),
        ("node", "", "afterAll(() => calc.crash());"),
        ("mocha", "--check-leaks", "it('leak', () => { globalThis.leaked = 1; });"),
        (
            "vitest",
            "",
            "it('stray', async () => { Promise.reject(1); await new Promise((r) => setTimeout(r, 20)); });",
        ),
        ("jest", "--coverage --coverageThreshold " + shlex.quote('{"global": {"functions": 100}}'), ""),
    ],
)
def test_another_fault_beside_a_failed_test_keeps_the_status(tmp_path, runner, options, text):
    files = suite(runner, a=f"it('wrong', () => assert.ok(false));\n{text}")
    report, _, went_on = run_then(tmp_path, files, f"{COMMANDS[runner]} {options}", IGNORING)
    assert failures(report).keys() == {"wrong"} and not went_on


@pytest.mark.parametrize(
    ("runner", "declaration"),
    [
        ("jest", "jest.retryTimes(1); it('again', BODY);"),
        ("vitest", "it('again', { retry: 1 }, BODY);"),
        ("mocha", "it('again', BODY).retries(1);"),
    ],
)
def test_a_failure_that_a_retry_clears_is_not_reported(tmp_path, runner, declaration):
    files = suite(runner, a="let count = 0;" + declaration.replace("BODY", "() => assert.ok(count++)"))
    assert outcomes(run(tmp_path, files, COMMANDS[runner])) == {"again": "passed"}


@each_runner
def test_a_failure_can_be_followed_while_its_file_still_runs(tmp_path, runner):
    # Vitest may hold a result back until it has another, over 100 ms later.
    waiting = f"""it('first', () => assert.ok(false));
    it('pause', () => new Promise((r) => setTimeout(r, 300)));
    it('second', async () => {{
      const search = ['-rq', '--include=*.journal', 'first', {json.dumps(str(tmp_path))}];
      while (require('child_process').spawnSync('grep', search).status) await new Promise((r) => setTimeout(r, 20));
    }}{", { timeout: 5000 }" * (runner == "node")});"""
    assert outcomes(run(tmp_path, suite(runner, a=waiting), COMMANDS[runner])) == {
        "first": "failed",
        "pause": "passed",
        "second": "passed",
    }


@each_runner
def test_the_arguments_for_a_test_repeat_it(tmp_path, runner):
    tests = "describe('g', () => { it('a > b (1)', () => assert.ok(false)); }); it('other', () => {});"
    files = {f"pkg/{path}": text for path, text in suite(runner, a=tests).items()}
    name = "g a > b (1)" if runner == "mocha" else "g > a > b (1)"
    case = Case(f"pkg/test/a.test.js::{name}", Outcome.FAILED, "pkg/test/a.test.js")
    program, *args = COMMANDS[runner].split()
    added = runner_named(runner).arguments_for(case, Call(program, tuple(args), "pkg"))
    report = run(tmp_path, files, (program, *args, *added), cwd="pkg")
    assert [each.id for each in report.cases if each.outcome != "skipped"] == [case.id]


def test_node_takes_no_arguments_after_the_files_that_it_names():
    case, arguments_for = Case("a.js::b", Outcome.FAILED, "a.js"), runner_named("node").arguments_for
    assert arguments_for(case, Call("node", ("--test", "test/"), "")) == ()
    assert arguments_for(case, Call("node", ("--import", "tsx", "--test"), ""))[-1] == "a.js"


def test_lines_are_those_of_the_source(tmp_path):
    source = "type Unused = {\n  a: number;\n};\nit('crash', () => {\n  (null as any).x;\n});\n"
    report = run(tmp_path, package("") | {"a.test.ts": source}, COMMANDS["vitest"])
    assert failures(report)["crash"].startswith("a.test.ts:5: TypeError")
    files = package("") | {"a.ts": source + "declare const it: any;\n"}
    report = run(tmp_path, files, ("sh", "-c", "tsc --sourceMap --outDir out a.ts && mocha out"))
    assert failures(report)["crash"].startswith("a.ts:5: TypeError")


VARIED = {
    "a": "for (const n of [1, 1, 2]) it('case ' + n, () => {});\nit.skip('aside', () => {});",
    "b": "describe('g', () => { beforeEach(() => {}); it('inner', () => {}); });",
    "c": "it('last', () => {});",
}


def ids(*reports):
    assert not any(report.incomplete or report.errors for report in reports)
    return sorted(case.id for report in reports for case in report.cases)


@pytest.mark.parametrize("runner", ["mocha", "jest", "vitest"])
def test_a_listing_has_the_ids_and_files_of_a_run(tmp_path, runner):
    whole, footprint = observed_run(tmp_path, suite(runner, **VARIED), COMMANDS[runner])
    failing = {name: text.replace("() => {}", "() => calc.crash()") for name, text in VARIED.items()}
    listing, listed, went_on = run_then(
        tmp_path, suite(runner, **failing), COMMANDS[runner], Task(lists_only=True)
    )
    assert went_on and ids(listing) == ids(whole)
    skipped = {case.id for case in whole.cases if case.outcome == "skipped" and runner == "mocha"}
    assert all(case.outcome == ("skipped" if case.id in skipped else "listed") for case in listing.cases)
    assert (listed.tests, listed.harness, listed.is_complete) == (footprint.tests, footprint.harness, True)


@pytest.mark.parametrize(
    ("runner", "options", "text"),
    [
        ("mocha", "", "before(() => { describe('late', () => { it('b', () => {}); }); });"),
        ("jest", "--globalSetup ./calc.js", ""),
    ],
)
def test_a_listing_that_could_miss_tests_is_incomplete(tmp_path, runner, options, text):
    files = suite(runner, a=f"it('a', () => {{}}); {text}")
    assert run(tmp_path, files, f"{COMMANDS[runner]} {options}", task=Task(lists_only=True)).incomplete


@each_runner
def test_parts_share_the_files(tmp_path, runner):
    # The CRC-32 of 'test/c.test.js' leaves 0 when divided by three.
    assigned = {"test/a.test.js": 1, "test/b.test.js": 1}
    files, reports = suite(runner, **VARIED), []
    for number in range(3):
        report, footprint, went_on = run_then(
            tmp_path, files, COMMANDS[runner], Task(part=Part(number, 3, assigned))
        )
        assert went_on and footprint.is_complete
        assert sorted([*report.seconds, *report.left_out]) == [f"test/{name}.test.js" for name in VARIED]
        reports.append(report)
    assert len(ids(*reports)) == 6
    assert reports[1].seconds.keys() == assigned.keys()
    assert reports[0].seconds.keys() == {"test/c.test.js"}


@pytest.mark.parametrize(
    ("runner", "text"), [("vitest", ""), ("mocha", "it.only('a', () => {}); it('b', () => {});")]
)
def test_a_part_is_no_more_lenient_than_the_whole(tmp_path, runner, text):
    assert run(tmp_path, suite(runner, a=text), COMMANDS[runner], task=Task(part=Part(0, 1))).incomplete


@pytest.mark.parametrize(
    ("command", "is_split"),
    [
        ("jest --testResultsProcessor ./check.js", False),
        ("jest --reporters default --reporters ./check.js", False),
        ("jest --reporters default --reporters summary", True),
        ("jest --coverage", False),
        ("mocha --parallel", False),
    ],
)
def test_a_part_says_why_its_suite_cannot_be_split(tmp_path, command, is_split):
    files = suite("jest", a="it('a', () => {});") | {"check.js": "module.exports = function () {};"}
    report = run(tmp_path, files, command, task=Task(part=Part(0, 1)))
    assert ("can't be split" in report.incomplete, bool(report.cases)) == (not is_split, is_split)


@pytest.mark.parametrize(
    ("notes", "start"),
    [
        (
            "  ---\n  location: 'ROOT/t/a.js:1:1'\n  error: 'no'\n  stack: |-\n"
            "    f (ROOT/node_modules/x.js:1:1)\n    g (ROOT/calc.js:2:9)\n  ...",
            "calc.js:2: no\n",
        ),
        (
            "  ---\n  operator: equal\n  at: Test.<anonymous> (URL/t/a.js:4:5)\n  ...",
            "t/a.js:4: operator: equal",
        ),
        ("  ---\n  at:\n    fileName: t/a.js\n    lineNumber: 7\n  ...", "t/a.js:7: "),
        ("# (in test file t/a.js, line 3)\n#   `false' failed", "t/a.js:3: "),
        ("  ---\n  at: /elsewhere/a.js:1:1\n  ...", "at: "),
    ],
)
def test_tap_gives_the_place_that_its_notes_name(tmp_path, notes, start):
    script = """notes = open('notes').read()
import pathlib
here = pathlib.Path.cwd()
print('1..1\\nnot ok 1 a\\n' + notes.replace('ROOT', str(here)).replace('URL', here.as_uri()))"""
    files = dict.fromkeys(("calc.js", "t/a.js", "node_modules/x.js"), "") | {"notes": notes, "say.py": script}
    (case,) = run(tmp_path, files, "python say.py", runner="tap").cases
    assert case.detail.startswith(start)
