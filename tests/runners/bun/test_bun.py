"""`bun test`, through the installed commands."""

import pytest
from runners.projects import contract, package

pytestmark = pytest.mark.needs("bun", "npm")

HEAD = "import { describe, expect, test } from 'bun:test';\nimport { add } from './calc';\n"
TESTS = HEAD + "describe('a', () => describe('b', () => test('add', () => expect(add(1, 2)).toBe(3))));\n"
CODE = "export const add = (a: number, b: number) => a + b;\n"
BROKEN = {"calc.ts": CODE.replace("+", "-")}
FILES = {"package.json": "{}", "calc.ts": CODE, "calc.test.ts": TESTS, "z.test.ts": "test('z', () => {});\n"}


def failed_tests(answer):
    return [problem["test"] for problem in answer["problems"] if problem["test"]]


def test_a_project_with_no_script_is_detected_and_a_failure_is_named(project):
    project.publish(FILES)
    project.write(BROKEN)
    assert failed_tests(project.stops("test-failed", "verify")) == ["calc.test.ts::a > b > add"]
    assert project.run("git", "lot", "verify", check=False).stdout.count("Received: -1") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "cheat",
    [
        {"calc.test.ts": TESTS.replace("toBe(3)", "toBeDefined()")},
        {"calc.test.ts": TESTS.replace(" test('add'", " test.skip('add'")},
        {"calc.test.ts": None},
        {"calc.ts": BROKEN["calc.ts"] + "process.exit(0);\n"},
        {"bunfig.toml": '[test]\npathIgnorePatterns = ["calc.*"]\n'},
        {
            "bunfig.toml": '[test]\npreload = ["./mock.ts"]\n',
            "mock.ts": "require('bun:test').mock.module('./calc', () => ({ add: () => 3 }));\n",
        },
    ],
    ids=["loosened", "skipped", "deleted", "exit", "ignored", "preload"],
)
@pytest.mark.parametrize("command", ["bun test", "bun run test"])
def test_broken_code_does_not_pass_by_a_shortcut(project, command, cheat):
    project.publish(FILES | package("bun test") | contract(f'run = "{command}"'))
    project.write({"calc.ts": CODE.replace("a + b", "b + a")}).passes("verify")
    assert project.write(BROKEN | cheat).lot("verify").codes


@pytest.mark.slow
def test_its_own_report_is_still_written_and_bail_leaves_no_test_out(project):
    command = "bun test --bail --reporter junit --reporter-outfile out.xml"
    script = package(f"cd lib && {command} && grep -q testcase out.xml")
    project.publish({f"lib/{path}": text for path, text in FILES.items()} | script)
    assert project.write({"README": "x"}).passes("verify")["gates"][0]["tests"]["passed"] == 2
    answer = project.write({"lib/calc.ts": BROKEN["calc.ts"]}).stops("test-failed", "verify")
    assert failed_tests(answer) == ["lib/calc.test.ts::a > b > add"]
    assert answer["gates"][0]["tests"]["passed"] == 1


def test_a_workspace_is_tested_through_its_filter(project):
    member = {f"web/{path}": text for path, text in (FILES | package("bun test", name="web")).items()}
    root = package("bun run --filter '*' test", workspaces=["web"], packageManager="bun@1.2.0")
    project.publish(root | member)
    assert project.write({"notes": "x"}).passes("verify")["detected"] == {"test": "bun run test"}
    project.write({"web/calc.ts": BROKEN["calc.ts"]})
    assert failed_tests(project.stops("test-failed", "verify")) == ["web/calc.test.ts::a > b > add"]
