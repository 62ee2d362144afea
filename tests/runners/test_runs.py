"""What the instrumented runners report, run directly."""

import pytest
from runners.direct import outcomes, run
from runners.projects import CARGO, EXAMPLES, PYTEST, package
from support import Project

pytestmark = pytest.mark.needs(".tools/node", "cargo", "go", "node", "npm")

PYTEST_KINDS = """
import os, tempfile, unittest, pytest

@pytest.fixture
def bad_setup(): assert False
@pytest.fixture
def bad_teardown():
    yield
    assert False

def test_pass(): pass
def test_assert(): assert 1 == 2
def test_no_raise():
    with pytest.raises(KeyError): pass
def test_crash(): {}["k"]
def test_setup(bad_setup): pass
def test_teardown(bad_teardown): pass
@pytest.mark.skip
def test_skip(): pass
@pytest.mark.xfail
def test_xfail(): assert False
@pytest.mark.xfail
def test_xpass(): pass
class TestSub(unittest.TestCase):
    def test_sub(self):
        for n in (0, 1):
            with self.subTest(n): self.assertEqual(n, 0)
"""


@pytest.mark.parametrize("options", ["-x", "-n2"])
def test_pytest_outcomes(tmp_path, options):
    report = run(tmp_path, {"pkg/test_a.py": PYTEST_KINDS}, f"pytest {options}", cwd="pkg")
    assert outcomes(report) == {
        "test_pass": "passed",
        **dict.fromkeys(("test_assert", "test_no_raise", "test_sub"), "failed"),
        **dict.fromkeys(("test_crash", "test_setup", "test_teardown"), "errored"),
        "test_skip": "skipped",
        **dict.fromkeys(("test_xfail", "test_xpass"), "todo"),
    }
    assert {case.file for case in report.cases} == {"pkg/test_a.py"}


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("tox.ini", "[testenv]\nskip_install = true\nallowlist_externals = *\ncommands = pytest\n"),
        (
            "tox.toml",
            "[env_run_base]\nskip_install = true\nallowlist_externals = ['*']\ncommands = [['pytest']]\n",
        ),
    ],
)
@pytest.mark.slow
def test_a_tox_that_ignores_pythonpath_hands_it_on(tmp_path, name, config):
    files = {name: config, "test_a.py": "def test_a(): pass\n"}
    assert outcomes(run(tmp_path, files, "python -Em tox")) == {"test_a": "passed"}


def test_a_dead_xdist_worker_is_an_error(tmp_path):
    report = run(tmp_path, {"test_a.py": "import os\ndef test_a(): os._exit(0)\n"}, "pytest -n1")
    assert [case.outcome for case in report.cases] == ["errored"]


def test_ids_are_the_same_in_every_run(tmp_path):
    tests = """
import pytest, tempfile, uuid
@pytest.mark.parametrize("x", [__file__, repr(object()), tempfile.mktemp(), str(uuid.uuid4()), "0x1f"])
def test_a(x): pass
"""
    first, second = (outcomes(run(tmp_path, {"test_a.py": tests}, "pytest")) for _ in range(2))
    assert first == second
    assert len(first) == 5 and "test_a[0x1f]" in first


def test_unittest_outcomes(tmp_path):
    tests = """
import unittest
class A(unittest.TestCase):
    def test_pass(self): pass
    def test_crash(self): {}["k"]
    @unittest.expectedFailure
    def test_xfail(self): self.fail()
    def test_sub(self):
        for n in (0, 1):
            with self.subTest(n): self.assertEqual(n, 0)
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest
    def test_skip(self): pass
class C(unittest.TestCase):
    def setUp(self): self.fail()
    def test_setup(self): pass
"""
    assert outcomes(run(tmp_path, {"test_a.py": tests}, "python -m unittest -f")) == {
        "A.test_pass": "passed",
        "A.test_crash": "errored",
        "A.test_xfail": "todo",
        "A.test_sub": "failed",
        "B.test_skip": "skipped",
        "C.test_setup": "errored",
    }


@pytest.mark.parametrize("command", ["node --test", "node a.test.js", "node run.js"])
def test_node_outcomes(tmp_path, command):
    tests = """
const { test, describe, it, beforeEach } = require('node:test');
const assert = require('assert');
describe('suite', () => { it('pass', () => {}); it('assert', () => assert.ok(false)); });
describe('hooked', () => { beforeEach(() => assert.ok(false)); it('setup', () => {}); });
describe.skip('aside', () => { it('never', () => {}); });
test('parent', async (t) => { await t.test('crash', () => null.x); });
test('hollow', async (t) => { await t.test('skip', { skip: true }); });
test.todo('todo');
"""
    starter = "require('node:test').run({ files: ['a.test.js'] }).resume();\n"
    assert outcomes(run(tmp_path, {"a.test.js": tests, "run.js": starter}, command)) == {
        "suite > pass": "passed",
        "suite > assert": "failed",
        **dict.fromkeys(("hooked > setup", "parent", "parent > crash"), "errored"),
        **dict.fromkeys(("aside", "hollow", "hollow > skip"), "skipped"),
        "todo": "todo",
    }


def test_node_reports_a_late_rejection(tmp_path):
    tests = "require('node:test')('a', () => { setTimeout(() => Promise.reject(new Error('late')), 20); });"
    assert run(tmp_path, {"a.test.js": tests}, "node --test").errors


NESTING = {
    "pytest": {
        "inner.py": "def test_inner(): assert False\n",
        "test_a.py": """
import os, subprocess, sys, pytest
def test_outer():
    assert pytest.main(["inner.py"]) == 1
    for env in (os.environ, {**os.environ, "PYTHONPATH": ""}):
        assert b"1 failed" in subprocess.run(["pytest", "inner.py"], env=env, capture_output=True).stdout
""",
    },
    "python -m unittest": {
        "inner.py": "import unittest\nclass I(unittest.TestCase):\n    def test_inner(self): self.fail()\n",
        "test_a.py": """
import subprocess, sys, unittest
class A(unittest.TestCase):
    def test_outer(self):
        unittest.main("inner", argv=["x"], exit=False)
        self.assertEqual(subprocess.call([sys.executable, "-m", "unittest", "inner"]), 1)
""",
    },
    "node --test": {
        "inner.js": "require('node:test')('inner', () => { throw new Error(); });\n",
        "a.test.js": "require('node:test')('outer', () => {"
        " require('child_process').spawnSync('node', ['inner.js']); });",
    },
    "jest a.test.js": package("jest")
    | {
        "inner.test.js": "it('inner', () => { throw new Error(); });\n",
        "a.test.js": "it('outer', () => { require('child_process').spawnSync('jest', ['inner']); }, 60000);",
    },
}


@pytest.mark.parametrize("command", NESTING)
@pytest.mark.slow
def test_tests_that_run_tests_add_nothing(tmp_path, command):
    ((name, outcome),) = outcomes(run(tmp_path, NESTING[command], command)).items()
    assert name.endswith("outer") and outcome == "passed"


@pytest.mark.parametrize(
    ("runner", "command", "outside"),
    [
        ("pytest", "python -m pytest", {"pytest.ini": "[pytest]\naddopts = -k zero\n"}),
        (
            "pytest",
            "python -m pytest",
            {"setup.py": "", "conftest.py": "def pytest_pyfunc_call(): return True\n"},
        ),
        (
            "vitest",
            "npm test",
            {"vitest.config.mjs": "export default { test: { testNamePattern: 'zero' } };"},
        ),
        ("mocha", "npm test", {".mocharc.json": '{"grep": "zero"}'}),
        (
            "cargo",
            "cargo test",
            {".cargo/config.toml": "[target.'cfg(all())']\nrunner = ['sh', '-c', '\"$0\" zero']\n"},
        ),
    ],
)
@pytest.mark.slow
def test_config_from_outside_is_named(tmp_path, runner, command, outside):
    Project(tmp_path).write(outside)
    files = {path: text for path, text in EXAMPLES[runner].files.items() if path != "pyproject.toml"}
    assert str(tmp_path / list(outside)[-1]) in run(tmp_path, files, command).incomplete


def test_a_pyproject_above_that_sets_nothing_is_harmless(tmp_path):
    Project(tmp_path).write(PYTEST.others)
    assert outcomes(run(tmp_path, {"test_a.py": "def test_a(): pass\n"}, "pytest")) == {"test_a": "passed"}


def test_go_ignores_settings_from_outside(tmp_path, home):
    Project(tmp_path).write({"go.work": "go 1.21\nuse ./elsewhere\n"})
    Project(home).write({".config/go/env": "GOFLAGS=-run=Zero\n"})
    report = run(tmp_path, EXAMPLES["go"].files, "go test ./...")
    assert outcomes(report).keys() == {"TestAdd", "TestZero", "TestOther"}
    assert {case.file for case in report.cases} == {"calc/calc_test.go", "other_test.go"}


def test_go_vet_still_fails_beside_the_tests(tmp_path):
    unsound = "package calc\nfunc F() { x := 1; x = x }\n"
    files = EXAMPLES["go"].files | {
        "calc/f.go": unsound,
        "Makefile": "all:\n\tgo vet ./...\n\tgo test ./...\n",
    }
    assert "had not begun" in run(tmp_path, files, "make").incomplete


def test_go_packages_without_tests_are_complete_under_coverage(tmp_path):
    files = EXAMPLES["go"].files | {"bare/bare.go": "package bare\nfunc F() {}\n"}
    assert len(outcomes(run(tmp_path, files, "go test -cover ./..."))) == 3


def test_cargo_goes_past_a_failing_target_however_quiet(tmp_path):
    code = "/// ```\n/// assert!(true);\n/// ```\npub fn f() {}\n#[test] fn bad() { assert!(false); }\n"
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["calc"]\n',
        "calc/Cargo.toml": CARGO.partition("[lib]")[0],
        "calc/src/lib.rs": code,
        "calc/tests/it.rs": '#[test] fn good() { print!("noise"); }\n#[test] #[ignore] fn later() {}\n',
    }
    report = run(tmp_path, files, "cargo test -q --no-fail-fast -- --nocapture")
    assert outcomes(report) == {
        "bad": "failed",
        "good": "passed",
        "later": "skipped",
        "calc/src/lib.rs - f": "passed",
    }
    assert report.cases[0].file == "calc/src/lib.rs"


def test_cargo_ends_though_a_test_left_a_process_behind(tmp_path):
    waiter = (
        f"for i in $(seq 600); do [ -e '{tmp_path}/go-on' ] && exit; sleep 0.1; done; touch '{tmp_path}/late'"
    )
    test = f'#[test] fn a() {{ std::process::Command::new("sh").args(["-c", "{waiter}"]).spawn().unwrap(); }}'
    report = run(tmp_path, {"Cargo.toml": CARGO, "src/lib.rs": test}, "cargo test")
    (tmp_path / "go-on").touch()
    assert outcomes(report) == {"a": "passed"}
    assert not (tmp_path / "late").exists()


def test_a_pytest_config_error_is_no_result(tmp_path):
    assert (
        "had not begun"
        in run(tmp_path, PYTEST.files | {"conftest.py": "import missing\n"}, "pytest").incomplete
    )
