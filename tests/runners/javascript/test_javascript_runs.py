"""What the JavaScript runners say they loaded, their short runs, and the tests that are added to fail."""

import json
import os

import pytest
from needs import ROOT
from runners.direct import observed_run, outcomes
from runners.projects import package

from git_lot.rules.reports import Selection
from git_lot.runners.ecosystems import runner_named

PROGRAMS = ROOT / ".tools/node/node_modules/.bin"
pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/node", "node")]

ADD = "exports.add = (a, b) => a + b;\n"
ADD_MODULE = "export const add = (a, b) => a + b;\n"
BABEL_PLUGIN = "module.exports = () => ({ visitor: {} });\n"


@pytest.fixture(autouse=True)
def node_programs(home, monkeypatch):
    monkeypatch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)


def check_footprint(tmp_path, command, *, tests, harness, others, code_with_tests=None):
    code_with_tests = code_with_tests or {}
    report, footprint = observed_run(tmp_path, tests | harness | others | code_with_tests, command)
    assert set(outcomes(report).values()) == {"passed"}
    assert footprint.is_complete
    assert set(footprint.tests) == set(tests)
    assert set(footprint.harness) == set(harness)
    assert set(footprint.code_with_tests) == set(code_with_tests)


def test_jest_lists_its_harness_and_none_of_the_code(tmp_path):
    config = {
        "preset": "./tools/base.js",
        "testRegex": r"\.check\.js$",
        "setupFilesAfterEnv": ["<rootDir>/boot"],
        "globalSetup": "./begin.js",
        "reporters": ["default", "./tools/tell.js"],
        "moduleNameMapper": {
            "^@/(.*)$": "<rootDir>/$1",
            "^sum$": "<rootDir>/sum.js",
            "/net$": "<rootDir>/offline.js",
            r"\.css$": "<rootDir>/styleMock.js",
        },
    }
    check_footprint(
        tmp_path,
        "jest --config tools/run.mjs --rootDir . --maxWorkers 2 --no-cache",
        tests={
            "a.check.js": "require('@/calc'); require('sum'); require('./a.css');\n"
            "require('./testUtils'); require('./ab-test'); test('a', () => {});",
            "b.check.js": "/** @jest-environment ./tools/world.js */\ntest('b', () => { served.add(1, 2); });",
        },
        harness={
            "tools/run.mjs": "import config from './shared.cjs';\nexport default config;\n",
            "tools/shared.cjs": f"require('../calc'); require('./' + 'computed'); module.exports = {config};",
            "tools/computed.js": "",
            "tools/base.js": "module.exports = { snapshotSerializers: ['<rootDir>/tools/show.js'] };",
            "tools/show.js": "module.exports = { test: () => false, print: () => '' };",
            "tools/tell.js": "module.exports = class {};",
            "tools/world.js": f"module.exports = require('{PROGRAMS.parent}/jest-environment-node').default;",
            "boot/index.js": "require('./more'); require('../extra'); global.served = require('../served');",
            "boot/more.js": "",
            "extra.js": "expect.extend({});",
            "begin.js": "require('./database'); module.exports = () => {};",
            "offline.js": "",
            "styleMock.js": "",
            "testUtils.js": "exports.spy = jest.fn();",
            ".babelrc": '{"plugins": ["./tools/rewrite"]}',
            "tools/rewrite.js": BABEL_PLUGIN,
        },
        others=package("jest")
        | {
            "calc.js": "require('./net');" + ADD,
            "net.js": "",
            "sum.js": ADD,
            "served.js": f"// Tests may call jest.mock() on it.\n{ADD}",
            "database.js": "",
            "ab-test.js": ADD,
        },
    )


def test_a_project_that_is_a_transform_and_a_preset_stays_code(tmp_path):
    settings = {"preset": "./jest-preset.js", "transform": {r"\.txt$": "./text.js"}}
    check_footprint(
        tmp_path,
        "jest",
        tests={"a.test.js": "test('a', () => { expect(require('./a.txt')).toBe(1); });"},
        harness={},
        others=package("jest", name="text-preset", main="text.js", jest=settings)
        | {
            "text.js": "exports.process = require('./wrap');",
            "wrap.js": "module.exports = (text) => ({ code: `module.exports = ${text}` });",
            "jest-preset.js": "module.exports = {};",
            "a.txt": "1",
        },
    )


def test_vitest_lists_its_harness_and_none_of_the_code(tmp_path):
    config = """
        import shared from './shared.ts';
        import plugin from './src/plugin.js';
        import manifest from './package.json';
        export default { plugins: [plugin], test: { name: manifest.name, ...shared } };
    """
    shared = """
        const at = (name: string) => `${process.cwd()}/${name}`;
        const alias = { './net.js': at('offline.js'), sum: at('sum.js') };
        const first = { include: ['checks/*.ts'], includeSource: ['src/*.js'], setupFiles: 'boot.js', alias };
        const projects = [{ test: { name: 'a', ...first } }, './web/run/vitest.config.js'];
        export default { globalSetup: './begin.js', projects };
    """
    check_footprint(
        tmp_path,
        "vitest run",
        tests={
            "checks/a.ts": "import { it } from 'vitest'; import '../calc.js'; import 'sum'; it('a', () => {});",
            "web/run/b.js": "it('b', () => {});",
        },
        harness={
            "vitest.config.js": config,
            "shared.ts": shared,
            "tsconfig.json": '{"extends": "./strict.json"}',
            "strict.json": "{}",
            "boot.js": "import './extra.js'; import './calc.js'; import './served.js';",
            "extra.js": "import { expect } from 'vitest';",
            "begin.js": "export default () => {};",
            "offline.js": "",
            "web/run/vitest.config.js": "export default { test: { include: ['b.js'], globals: true } };",
        },
        code_with_tests={"src/own.js": "if (import.meta.vitest) { import.meta.vitest.it('own', () => {}); }"},
        others=package("vitest", type="module")
        | {"calc.js": "import './net.js';", "net.js": "", "sum.js": ADD_MODULE, "served.js": ADD_MODULE}
        | {"src/plugin.js": "export default { name: 'own' };"},
    )


@pytest.mark.parametrize("more", ["", "node-option: [import=./early.mjs]\n"], ids=["one-process", "two"])
def test_mocha_lists_its_harness_and_none_of_the_code(tmp_path, more):
    check_footprint(
        tmp_path,
        "mocha",
        tests={"checks/a.js": "it('a', () => { calc.add(1, 2); });"},
        harness={
            ".mocharc.yml": f"extends: ./common.json\nrequire: [./boot, hooks.mjs]\nspec: checks/*.js\n{more}",
            "common.json": '{"file": "first.js"}',
            "boot.js": "global.calc = require('./calc');",
            "hooks.mjs": "export * from './each.mjs';",
            "each.mjs": "export const mochaHooks = {};",
            "first.js": "",
        }
        | ({"early.mjs": ""} if more else {}),
        others={"calc.js": "require('fs').readFileSync('rates.json');" + ADD, "rates.json": "{}"},
    )


def test_a_preloaded_script_is_code_if_the_tests_reach_no_other(tmp_path):
    check_footprint(
        tmp_path,
        "mocha -r ./calc.js -r ./globals.js",
        tests={"test/a.js": "it('a', () => { assert.equal(add(1, 2), 3); });"},
        harness={"globals.js": "global.assert = require('assert');"},
        others={"calc.js": "global.add = (a, b) => a + b;"},
    )


def test_babel_config_is_seen_in_jests_threads(tmp_path):
    check_footprint(
        tmp_path,
        "jest --workerThreads --maxWorkers 2 --no-cache",
        tests=dict.fromkeys(("a.test.js", "b.test.js"), "require('./calc'); test(__filename, () => {});"),
        harness={"babel.config.json": '{"plugins": ["./rewrite"]}', "rewrite.js": BABEL_PLUGIN},
        others=package("jest") | {"calc.js": ADD},
    )


def test_node_lists_its_harness_and_none_of_the_code(tmp_path):
    flags = "-r ./boot.js --import=./early.mjs --require ./src/polyfill.js --test-reporter ./tell.mjs"
    check_footprint(
        tmp_path,
        f"node {flags} --env-file values.env --test checks/a.js checks/b.js calc.js",
        tests={
            "checks/a.js": "require('node:test')('a', () => {});",
            "checks/b.js": "require('../calc'); require('node:test')('b', () => {});",
        },
        harness={
            "boot.js": "require('./calc');",
            "early.mjs": "import './support/clock.mjs'; import { register } from 'node:module';\n"
            "register('./rewrite.mjs', import.meta.url);",
            "rewrite.mjs": "",
            "values.env": "A=1",
            "support/clock.mjs": "",
            "tell.mjs": "export default async function* (events) { for await (const _ of events); }",
        },
        others={"calc.js": ADD, "src/polyfill.js": ""},
    )


@pytest.mark.parametrize(("command", "config"), [("mocha", ".mocharc.js"), ("jest", "jest.config.js")])
def test_a_runner_that_cannot_read_its_config_gives_an_incomplete_footprint(tmp_path, command, config):
    _, footprint = observed_run(tmp_path, package(command) | {config: "missing();"}, command)
    assert not footprint.is_complete


def test_a_junit_report_gives_the_files_that_are_named_for_tests(tmp_path):
    cases = '<testcase name="a" file="checks/a.py"/><testcase name="b" file="calc.py"/>'
    cases += '<testcase name="c" classname="src/CalcTest.js"/><testcase name="d" classname="tests.absent"/>'
    files = dict.fromkeys(("checks/a.py", "calc.py", "src/CalcTest.js"), "")
    files["made.xml"] = f"<testsuite>{cases}</testsuite>"
    _, footprint = observed_run(tmp_path, files, "cp made.xml r.xml", runner="junit", report="r.xml")
    assert footprint.tests == ("checks/a.py", "src/CalcTest.js")


COMMANDS = {
    "jest": "jest --bail",
    "vitest": "vitest --globals --bail 1",
    "mocha": "mocha -b",
    "node": "node --test",
}


def head_for(runner):
    return "const { it, describe } = require('node:test');\n" if runner == "node" else ""


def ran(report):
    return {name: outcome for name, outcome in outcomes(report).items() if outcome != "skipped"}


@pytest.mark.parametrize("runner", COMMANDS)
def test_a_selection_runs_its_titles_and_no_other_file(tmp_path, runner):
    head = head_for(runner)
    files = package(COMMANDS[runner]) | {
        "test/a.test.js": head + "it('one (1)', () => { throw new Error(); }); it('two', () => {});\n"
        "describe('group', () => { it('three', () => {}); });",
        "test/b.test.js": head + "it('one (1)', () => {}); throw new Error('loaded');",
    }
    report, _ = observed_run(
        tmp_path, files, "npm test", only=(Selection("test/a.test.js", ("one (1)", "group")),)
    )
    assert {name.split()[-1]: outcome for name, outcome in ran(report).items()} == {
        "(1)": "errored",
        "three": "passed",
    }


def test_a_runner_with_none_of_the_selection_lets_the_script_go_on(tmp_path):
    files = package(
        "jest j.test && vitest run v.test && node --test n.test.js && mocha m1.js && mocha m2.js"
    ) | {
        **dict.fromkeys(("j.test.js", "v.test.js", "n.test.js", "m1.js"), "throw new Error('loaded');"),
        ".mocharc.json": '{"spec": "hooks.js"}',
        "hooks.js": "before(() => { global.ready = true; });\nit('other', () => {});",
        "m2.js": "for (const n of [1, 2]) it('case ' + n, () => { ready; });",
    }
    report, _ = observed_run(tmp_path, files, "npm test", only=(Selection("m2.js", ("helper",)),))
    assert outcomes(report) == {"case 1": "passed", "case 2": "passed"}


def test_node_reports_a_file_whose_first_test_a_pattern_leaves_out(tmp_path):
    files = {"a.test.js": head_for("node") + "it('first', () => {}); it('second', () => {});"}
    report, _ = observed_run(tmp_path, files, "node --test --test-name-pattern=second")
    assert ran(report) == {"second": "passed"}


OWN_TEST = "it('own', () => {}) // no line end"
# The test files, and set-up that makes one way of asserting pass.
SPOILED = {
    "jest": (
        {
            "test/a.test.js": OWN_TEST,
            "test/b.test.js": "const { test: t } = require('@jest/globals');\r\nt('own', () => {});",
        },
        "--setupFilesAfterEnv ./spoil.cjs",
        "expect.extend({ toBe: () => ({ pass: true }) });",
        "toBe",
    ),
    "vitest": (
        {"test/a.test.ts": "import { it, expect } from 'vitest';\r\n" + OWN_TEST, "test/b.test.js": OWN_TEST},
        "--config spoil.config.mjs",
        "expect.extend({ toBe: () => ({ pass: true }) });",
        "toBe",
    ),
    "mocha": (
        {"test/a.js": "const assert = require('assert');\n" + OWN_TEST, "test/b.mjs": OWN_TEST},
        "--require ./spoil.cjs",
        "require('assert').strictEqual = () => {};",
        "assert.strictEqual",
    ),
    "node": (
        {
            "test/a.js": head_for("node") + OWN_TEST,
            "test/b.mjs": "import check from 'node:test';\ncheck('own');",
        },
        "--require ./spoil.cjs",
        "require('assert').strictEqual = () => {};",
        "assert.strictEqual",
    ),
}


@pytest.mark.parametrize("runner", SPOILED)
def test_added_tests_fail_unless_the_harness_spoils_their_way_of_asserting(tmp_path, runner):
    tests, flags, spoiling, spoiled = SPOILED[runner]
    add = runner_named(runner).with_failing_tests
    files = {path: add(path, text.encode(), "canary").decode() for path, text in tests.items()}
    only = tuple(Selection(path, ("canary",)) for path in tests)
    config = {"test": {"setupFiles": ["./spoil.cjs"]}}
    files |= package("") | {
        "spoil.cjs": spoiling,
        "spoil.config.mjs": f"export default {json.dumps(config)};",
    }
    report, _ = observed_run(tmp_path, files, f"{COMMANDS[runner]} {flags}", only=only)
    assert (report.incomplete, report.errors) == ("", ())
    for path in tests:
        cases = [case for case in report.cases if case.file == path and case.outcome != "skipped"]
        assert len(cases) >= 20
        assert all("canary" in case.id for case in cases)
        assert {case.id.split()[-1] for case in cases if case.outcome == "passed"} == {spoiled}
