"""PHPUnit, with the real program."""

import json
import shlex

import pytest
from runners.direct import Files, observed_run, outcomes, run
from runners.followed import followed
from support import script

from git_lot.rules.reports import Selection
from git_lot.runners.detection.suites import detect_gates
from git_lot.runners.ecosystems import runner_named

pytestmark = [pytest.mark.slow, pytest.mark.needs("composer", "phpunit")]

CALC = "<?php\nfunction add($a, $b) { return $a + $b; }\n"
BROKEN = {"src/calc.php": CALC.replace("+", "-")}
ADDS = "function testAdds() { $this->assertSame(3, add(1, 2)); }"
ZERO = "function testZero() { $this->assertSame(0, add(0, 0)); }"


def config(attributes="", bootstrap="src/calc.php", suite="<directory>tests</directory>"):
    suites = f'<testsuites><testsuite name="all">{suite}</testsuite></testsuites>'
    return {"phpunit.xml.dist": f'<phpunit bootstrap="{bootstrap}" {attributes}>{suites}</phpunit>\n'}


def case(*methods, name="CalcTest", directory="tests"):
    body = "".join(f"    {method}\n" for method in methods)
    text = (
        f"<?php\nnamespace App;\n\nfinal class {name} extends \\PHPUnit\\Framework\\TestCase\n{{\n{body}}}\n"
    )
    return {f"{directory}/{name}.php": text}


PROJECT = config() | {"src/calc.php": CALC} | case(ADDS, ZERO)


def test_detection():
    assert detect_gates(Files(PROJECT))["test"].argv == ("phpunit",)
    composed = {"composer.json": '{"require-dev": {"phpunit/phpunit": "^9"}}'}
    assert detect_gates(Files(PROJECT | composed))["test"].argv == ("vendor/bin/phpunit",)
    assert detect_gates(Files(case(ADDS) | composed))["test"].argv == ("vendor/bin/phpunit", "tests")
    assert detect_gates(Files({"composer.json": "{}"})) == {}


def test_each_outcome_is_told_though_config_and_command_stop_at_a_failure(tmp_path):
    files = PROJECT | config('stopOnFailure="true"') | case(name="EmptyTest")
    files |= case(
        "function testRefuted() { $this->fail('Error: timeout'); }",
        "function testThrows() { missing(); }",
        "function testRisky() { }",
        "function testLater() { $this->markTestSkipped(); }",
        "/** @runInSeparateProcess */ function testApart() { $this->assertTrue(true); }",
        "/**\n * @testWith [true]\n */ function testRow($value) { $this->assertTrue($value); }",
        "function testNests() { $this->assertStringContainsString('OK', `phpunit --filter Risky`); }",
    )
    assert outcomes(run(tmp_path, files, "phpunit --stop-on-error")) == {
        "testRefuted": "failed",
        "testThrows": "errored",
        "testRisky": "passed",
        "testLater": "skipped",
        "testApart": "passed",
        "testRow with data set #0": "passed",
        "testNests": "passed",
    }


@pytest.mark.parametrize(
    "change",
    [
        case(ZERO, "function testLeaves() { exit(0); }", ADDS),
        case("function testStops() { $this->getTestResultObject()->stop(); }", ADDS),
        {"src/calc.php": "<?php exit(0);\n"},
        case("function testBroken( {"),
    ],
    ids=["exit", "stop", "exit-in-bootstrap", "syntax"],
)
def test_a_run_that_leaves_tests_out_is_incomplete(tmp_path, change):
    assert run(tmp_path, PROJECT | change, "phpunit").incomplete


def test_a_class_may_skip_itself(tmp_path):
    skips = "static function setUpBeforeClass(): void { self::markTestSkipped(); }"
    report = run(tmp_path, PROJECT | case(skips, ADDS, name="LaterTest"), "phpunit")
    assert not report.incomplete
    assert [case.outcome for case in report.cases].count("passed") == 2


def test_a_class_whose_set_up_fails_is_reported(tmp_path):
    throws = "static function setUpBeforeClass(): void { throw new \\Exception('no database'); }"
    report = run(tmp_path, PROJECT | case(throws, ADDS), "phpunit")
    assert "no database" in "".join((*report.errors, *(case.detail for case in report.cases)))


def test_a_broken_data_provider_is_an_error_and_no_test(tmp_path):
    report = run(
        tmp_path, PROJECT | case(ADDS, "/** @dataProvider gone */ function testRow() { }"), "phpunit"
    )
    assert len(report.cases) == len(report.errors) == 1


def test_the_command_keeps_its_own_report(tmp_path):
    check = script("set -e\nphpunit --log-junit out/all.xml\ngrep -q testAdds out/all.xml\nphpunit")
    assert len(run(tmp_path, PROJECT | {"check.sh": check}, "./check.sh").cases) == 4


def test_set_up_is_told_from_the_code_under_test(tmp_path):
    loads = "".join(f"require '{path}.php';\n" for path in ("src/calc", "src/Case", "Money", "tests/help"))
    files = config(bootstrap="start.php", suite="<directory>checks</directory>") | {
        "start.php": f"<?php\n{loads}",
        "src/calc.php": CALC,
        "src/Case.php": "<?php class ShippedCase extends PHPUnit\\Framework\\TestCase { }\n",
        "Money.php": "<?php class Money { }\n",
        "tests/help.php": "<?php\n",
    }
    footprint = observed_run(tmp_path, files | case(ADDS, directory="checks"), "phpunit")[1]
    assert (footprint.tests, footprint.harness) == (("checks/CalcTest.php",), ("start.php", "tests/help.php"))
    assert footprint.is_complete
    flat = config(bootstrap="calc.php") | {"calc.php": CALC} | case(ADDS)
    assert observed_run(tmp_path, flat, "phpunit")[1].harness == ()


@pytest.mark.parametrize(
    ("selection", "count"),
    [
        (Selection("tests/CalcTest.php", ("testZero",)), 1),
        (Selection("tests/CalcTest.php", ("testZero", "helper")), 2),
        (Selection("tests/helpers.php"), 3),
    ],
)
def test_a_selection_does_not_stop_the_script(tmp_path, selection, count):
    files = PROJECT | BROKEN | case(ADDS, name="OtherCalcTest") | {"empty/.keep": ""}
    files |= {"check.sh": script("set -e\nphpunit empty\nphpunit\nphpunit")}
    report = observed_run(tmp_path, files, "./check.sh", (selection,))[0]
    assert (len(report.cases), report.errors, report.incomplete) == (2 * count, (), "")


def test_the_added_tests_all_fail(tmp_path):
    path = "tests/CalcTest.php"
    text = (PROJECT[path] + "class Helper { }").replace("\n", "\r\n")
    added = runner_named("phpunit").with_failing_tests(path, text.encode(), "w0rd").decode()
    report = observed_run(tmp_path, PROJECT | {path: added}, "phpunit", (Selection(path, ("w0rd",)),))[0]
    assert sorted(outcomes(report).values()) == ["errored"] + ["failed"] * 6


def test_a_weakened_test_is_replayed(project, sandbox):
    project.publish(PROJECT)
    honest = {"src/calc.php": CALC.replace("$a + $b", "$b + $a")} | case(ADDS.replace("1, 2", "2, 1"), ZERO)
    assert ("test", "replay") in project.write(honest).passes("verify").ran
    project.write(BROKEN | case(ADDS.replace("(3", "(-1"), ZERO)).stops("original-test-failed", "verify")


def test_composer_scripts_are_followed_and_replayed(project):
    def manifest(unit, **others):
        return {
            "composer.json": json.dumps(
                {"scripts": {"test": ["@putenv A=1", "@unit"], "unit": unit, **others}}
            )
        }

    contract = {".lot/contract.toml": '[gates.test]\nrun = "composer run-script test"\n'}
    project.publish(PROJECT | manifest("phpunit") | contract)
    answer = project.write(manifest("phpunit", docs="true")).passes("verify")
    assert (answer["gates"][0]["tests"]["passed"], answer["tests_changed"]) == (2, [])
    project.write(BROKEN | manifest("phpunit --filter Zero")).stops("original-test-failed", "verify")


def test_a_new_config_may_not_leave_tests_out(project):
    project.publish(PROJECT | case(ZERO, name="OtherTest"))
    project.write({"phpunit.xml": config('colors="true"')["phpunit.xml.dist"]}).passes("verify")
    narrow = config(suite="<file>tests/OtherTest.php</file>")["phpunit.xml.dist"]
    project.write(BROKEN | {"phpunit.xml": narrow}).stops("original-test-failed", "verify")


def test_the_red_stage_needs_a_failed_assertion(project):
    project.publish(PROJECT)
    project.write(case(ADDS, ZERO, "function testNew() { $this->assertSame(3, add(1, 1)); }"))
    project.passes("verify", "--expect", "red")
    project.write(case(ADDS, ZERO, "function testNew() { subtract(1, 1); }"))
    project.stops("wrong-red", "verify", "--expect", "red")


def test_failures_are_placed_ignored_and_repeated(tmp_path):
    files = PROJECT | case(
        "function testThrows() { add([], 1); }",
        "/**\n * @testWith [1]\n * [2]\n */ function testRow($n) { $this->assertSame(1, $n); }",
        "function testRisky() { }",
    )
    result = followed(tmp_path, files, "phpunit", ignores_failures=True)
    row = "testRow with data set #1"
    assert result.run.exit_code == 0
    assert result.details["testThrows"] == "src/calc.php:2: TypeError: Unsupported operand types: array + int"
    assert result.details[row].startswith("tests/CalcTest.php:10: ")
    assert result.details[row].endswith("Failed asserting that 2 is identical to 1.")
    again = followed(tmp_path, files, f"phpunit {shlex.join(result.arguments[row])}").run
    assert (again.exit_code, outcomes(again.report)) == (1, {row: "failed"})
    strict = files | config('failOnRisky="true"')
    assert followed(tmp_path, strict, "phpunit", ignores_failures=True).run.exit_code == 2
