"""One small project for each runner. `add` is right; broken, it fails only the test called `add`."""

import json
from typing import NamedTuple

from support import CALC, CALC_TESTS, script

IGNORED = {".gitignore": "__pycache__/\n.pytest_cache/\nnode_modules/\ntarget/\nCargo.lock\nout/\n.tox/\n"}


class Example(NamedTuple):
    others: dict[str, str]
    code_path: str
    code: str
    tests_path: str
    tests: str
    refuted: str  # one more test, which fails on an assertion
    crashing: str  # one more, which ends in an error
    unloadable: str  # an ending with which the file can't be loaded

    @property
    def files(self):
        return IGNORED | self.others | {self.code_path: self.code, self.tests_path: self.tests}

    @property
    def broken(self):
        return {self.code_path: self.code.replace("a + b", "a - b").replace("$1 + $2", "$1 - $2")}

    @property
    def harmless(self):
        return {self.code_path: self.code.replace("a + b", "b + a").replace("$1 + $2", "$2 + $1")}

    def adding(self, text):
        return {self.tests_path: self.tests + text}

    def editing(self, old, new):
        assert old in self.tests
        return {self.tests_path: self.tests.replace(old, new)}


def package(test, **more):
    scripts = {"test": test} | more.pop("scripts", {})
    return {"package.json": json.dumps({"name": "calc", "version": "1.0.0", "scripts": scripts} | more)}


def contract(*lines):
    return {".lot/contract.toml": "\n".join(("[gates.test]", *lines, ""))}


def javascript(command, head, equal, others=None, path="test/calc.test.js"):
    def case(name, actual, expected):
        return f"it('{name}', () => {{ {equal.format(actual, expected)}; }});\n"

    is_module = "import" in head
    return Example(
        package(command) | (others or {}),
        "calc.js",
        "export const add = (a, b) => a + b;\n" if is_module else "exports.add = (a, b) => a + b;\n",
        path,
        head + case("zero", "add(0, 0)", 0) + case("add", "add(1, 2)", 3),
        case("more", "add(1, 1)", 3),
        case("more", "add.missing()", 3),
        "missing();\n",
    )


REQUIRE = "const assert = require('assert');\nconst { add } = require('../calc.js');\n"
UNITTEST = """\
import unittest

from calc import add


class Calc(unittest.TestCase):
    def test_a_zero(self):
        self.assertEqual(add(0, 0), 0)

    def test_add(self):
        self.assertEqual(add(1, 2), 3)
"""
GO_TESTS = """\
package calc

import "testing"

func TestZero(t *testing.T) { if Add(0, 0) != 0 { t.Fatal("not 0") } }

func TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fatal("not 3") } }
"""
CARGO = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
RUST = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n"
RUST_TESTS = """\
use calc::add;
#[test] fn a_zero() { assert_eq!(add(0, 0), 0); }
#[test] fn adds() { assert_eq!(add(1, 2), 3); }
"""
TAP_HARNESS = """
    n=0
    check() { n=$((n + 1)); if [ "$2" = "$3" ]; then echo "ok $n - $1"; else echo "not ok $n - $1"; fi; }
    crash() { n=$((n + 1)); printf 'not ok %s - more\\n  ---\\n  name: TypeError\\n  ...\\n' $n; }
    . ./calc.sh
    . ./t/calc.t
    echo "1..$n"
"""
PYTEST = Example(
    {"pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n'},
    "calc.py",
    CALC,
    "tests/test_calc.py",
    CALC_TESTS,
    "def test_more():\n    assert add(1, 1) == 3\n",
    "def test_more():\n    assert add.missing() == 3\n",
    "import missing\n",
)
JUNIT = contract('run = "python -m pytest --junitxml=out/r.xml"', 'runner = "junit"', 'report = "out/*.xml"')
EXAMPLES = {
    "pytest": PYTEST,
    "junit": PYTEST._replace(others=JUNIT),
    "unittest": PYTEST._replace(
        others={"tests/__init__.py": ""},
        tests=UNITTEST,
        refuted="    def test_more(self):\n        self.assertEqual(add(1, 1), 3)\n",
        crashing="    def test_more(self):\n        add.missing()\n",
    ),
    "node": javascript(
        "node --test", "const { it } = require('node:test');\n" + REQUIRE, "assert.equal({}, {})"
    ),
    "mocha": javascript("mocha", REQUIRE, "assert.equal({}, {})"),
    "jest": javascript("jest", REQUIRE, "expect({}).toBe({})"),
    "vitest": javascript("vitest --globals", "import { add } from '../calc.js';\n", "expect({}).toBe({})"),
    "bun": javascript("bun test", "import { add } from '../calc.js';\n", "expect({}).toBe({})"),
    "go": Example(
        {
            "go.mod": "module example.com/m\n\ngo 1.21\n",
            "other_test.go": 'package m\n\nimport "testing"\n\nfunc TestOther(t *testing.T) {}\n',
        },
        "calc/calc.go",
        "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
        "calc/calc_test.go",
        GO_TESTS,
        'func TestMore(t *testing.T) { if Add(1, 1) != 3 { t.Error("not 3") } }\n',
        "func TestMore(t *testing.T) { var m map[int]int; m[0] = 1 }\n",
        "func TestMore(t *testing.T) { Missing() }\n",
    ),
    "cargo": Example(
        {"Cargo.toml": CARGO},
        "src/lib.rs",
        RUST + "#[test] fn other() {}\n",
        "tests/calc.rs",
        RUST_TESTS,
        '#[test] fn more() { assert!(add(1, 1) == 3, "not 3"); }\n',
        '#[test] fn more() { None::<i32>.expect("not 3"); }\n',
        "#[test] fn more() { calc::missing(); }\n",
    ),
    "tap": Example(
        contract('run = "./check.sh"', 'runner = "tap"') | {"check.sh": script(TAP_HARNESS)},
        "calc.sh",
        "add() { echo $(($1 + $2)); }\n",
        "t/calc.t",
        'check zero "$(add 0 0)" 0\ncheck add "$(add 1 2)" 3\n',
        'check more "$(add 1 1)" 3\n',
        "crash\n",
        "exit 1\n",
    ),
}
