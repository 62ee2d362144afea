"""A run ends early only by its runner's own switch, and its clean-up is done.

Tests and their clean-up leave marks in a folder outside the checkout. The first test fails if there is a mark
`fail`, and waits for the stop to be asked if there is a mark `wait`.
"""

import json
from contextlib import closing
from pathlib import Path

import pytest
from runners.direct import gate_of, suite_of

from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Ending, Part, Selection, Task

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/node", "cargo", "go", "node", "npm")]

PYTHON_MARKS = """\
import os, time
def mark(name): open("MARKS/" + name, "w").close()
def has(name): return os.path.exists("MARKS/" + name)
def wait_for(name):
    while not has(name): time.sleep(0.01)
def first():
    if has("wait"):
        mark("waiting")
        wait_for("asked")
    assert not has("fail")
"""
PYTEST = {
    "marks.py": PYTHON_MARKS,
    "test_a.py": """\
import pytest
from marks import *
def cleaning(scope):
    @pytest.fixture(scope=scope, autouse=True)
    def fixture():
        yield
        mark(scope)
    return fixture
a, b, c = map(cleaning, ("session", "module", "function"))
def test_1(): first()
def test_2(): mark("later")
""",
}
UNITTEST = {
    "marks.py": PYTHON_MARKS,
    "test_a.py": """\
import unittest
from marks import *
def tearDownModule(): mark("module")
class T(unittest.TestCase):
    @classmethod
    def tearDownClass(cls): mark("class")
    def test_1(self): first()
    def test_2(self): mark("later")
""",
}
NODE_MARKS = """\
const fs = require("fs");
const mark = (name) => fs.writeFileSync(`MARKS/${name}`, "");
const has = (name) => fs.existsSync(`MARKS/${name}`);
const pause = (time) => new Promise((done) => setTimeout(done, time));
async function waitFor(name) { while (!has(name)) await pause(10); }
async function first() {
  if (has("wait")) { mark("waiting"); await waitFor("asked"); }
  require("assert").ok(!has("fail"));
}
module.exports = { first, mark, pause, waitFor };
"""
HEAD = "const { first, mark, pause, waitFor } = require('../marks.cjs');\n"
# Jest and Vitest begin with the largest file.
LARGE = "//" * 500
NODE = {
    "marks.cjs": NODE_MARKS,
    "test/a.test.js": f"{HEAD}afterAll(() => mark('file')); it('first', first); {LARGE}",
    "test/z.test.js": f"{HEAD}it('later', () => mark('later'));",
}
JEST = NODE | {
    "package.json": json.dumps({"jest": {"globalTeardown": "./down.cjs", "cacheDirectory": "MARKS/../jest"}}),
    "down.cjs": "module.exports = async () => require('./marks.cjs').mark('global');",
}
VITEST = NODE | {
    "package.json": "{}",
    "vitest.config.mjs": "export default { test: { globals: true, cache: false, globalSetup: './down.mjs' } };",
    "down.mjs": "import marks from './marks.cjs'; export const teardown = () => marks.mark('global');",
}
MOCHA = NODE | {
    "test/a.test.js": HEAD
    + "after(() => mark('root')); afterEach(() => mark('each'));"
    + "describe('a', () => { after(() => mark('suite')); it('first', first); it('next', () => mark('later')); });",
    "test/z.test.js": HEAD + "describe('z', () => { it('later', () => mark('later')); });",
    "down.cjs": "exports.mochaGlobalTeardown = () => require('./marks.cjs').mark('global');",
}
RSPEC = {
    "spec/a_spec.rb": """\
def mark(name) = File.write("MARKS/#{name}", "")
def has?(name) = File.exist?("MARKS/#{name}")
RSpec.configure { |config| config.after(:suite) { mark("suite") } }
RSpec.describe "a" do
  after(:context) { mark("context") }
  it "is first" do
    mark("waiting") if has?("wait")
    sleep 0.01 while has?("wait") && !has?("asked")
    expect(has?("fail")).to be(false)
  end
  it("is later") { mark("later") }
end
"""
}
GO = {
    "go.mod": "module calc\n\ngo 1.20\n",
    "a_test.go": """\
package calc
import ("os"; "testing")
func mark(name string) { os.WriteFile("MARKS/" + name, nil, 0o666) }
func TestMain(m *testing.M) { status := m.Run(); mark("main"); os.Exit(status) }
func TestFirst(t *testing.T) {
    t.Cleanup(func() { mark("test") })
    if _, err := os.Stat("MARKS/fail"); err == nil { t.Fail() }
}
func TestLater(t *testing.T) { mark("later") }
""",
}
CARGO = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "tests/a.rs": """\
struct Guard;
impl Drop for Guard { fn drop(&mut self) { std::fs::write("MARKS/dropped", "").unwrap() } }
#[test] fn first() { let _guard = Guard; assert!(std::fs::metadata("MARKS/fail").is_err()) }
""",
    "tests/z.rs": '#[test] fn later() { std::fs::write("MARKS/later", "").unwrap() }',
}
# The files, the command, and the marks of the clean-up.
HOOKED = {
    "pytest": (PYTEST, "python -m pytest", {"session", "module", "function"}),
    "xdist": (PYTEST, "python -m pytest -n1", {"session", "module", "function"}),
    "unittest": (UNITTEST, "python -m unittest", {"module", "class"}),
    "mocha": (MOCHA, "mocha --require ./down.cjs", {"each", "suite", "root", "global"}),
    "jest": (JEST, "jest -i", {"file", "global"}),
    "vitest": (VITEST, "vitest run --maxWorkers 1", {"file", "global"}),
    "rspec": (RSPEC, "rspec", {"context", "suite"}),
}
SUITES = HOOKED | {"go": (GO, "go test ./...", {"test", "main"}), "cargo": (CARGO, "cargo test", {"dropped"})}


class Bench:
    """Runs one gate through the engine."""

    def __init__(self, project, marks):
        self.project, self.marks = project, marks

    def run(self, files, command, *marks, gate_options=(), **options):
        """Return the run, and the marks that it added."""
        for name in marks:
            (self.marks / name).touch()
        files = {path: text.replace("MARKS", str(self.marks)) for path, text in files.items()}
        commit, tree = self.project.commit(files), self.project.git("rev-parse", "HEAD^{tree}")
        gate = gate_of(command, timeout=60, **dict(gate_options))
        suite = suite_of(files, command, **dict(gate_options))
        trees = {"tree": tree, "base_tree": tree, "parent": commit}
        job = Job(
            name="test", gate=gate, suite=suite, on="work", borrow=(), is_workspace=True, **trees, **options
        )
        with (
            closing(Repository(self.project.root)) as repo,
            closing(Ledger(None, self.marks.parent / "logs", Progress())) as ledger,
            closing(Engine(repo, ledger, Progress())) as engine,
        ):
            watch = self._watch() if "wait" in marks else None
            run = engine.run(job, reuse=False, before=lambda: None, listener=watch).run
        return run, {path.name for path in self.marks.iterdir()} - {*marks, "waiting", "asked"}

    def _watch(self):
        """Asks for a stop once the first test waits, and lets that test go on when it is next called."""
        has_asked = False

        def watch(cases):
            nonlocal has_asked
            if has_asked:
                (self.marks / "asked").touch()
            has_asked = (self.marks / "waiting").exists()
            return has_asked

        return watch


@pytest.fixture
def bench(local):
    marks = Path.home() / "marks"
    marks.mkdir()
    return Bench(local, marks)


@pytest.mark.needs("rspec")
@pytest.mark.parametrize("runner", SUITES)
def test_a_failure_stops_the_run_and_it_cleans_up(bench, runner):
    files, command, cleaned = SUITES[runner]
    run, marks = bench.run(files, command, "fail", stops_at_failure=True)
    assert (run.ending, len(run.cases), len(run.failures)) == (Ending.STOPPED, 1, 1)
    assert marks == cleaned


@pytest.mark.needs("rspec")
@pytest.mark.parametrize("runner", HOOKED)
def test_a_watch_stops_the_run_and_it_cleans_up(bench, runner):
    files, command, cleaned = SUITES[runner]
    run, marks = bench.run(files, command, "wait")
    assert (run.ending, [case.outcome for case in run.cases]) == (Ending.STOPPED, ["passed"])
    assert not (run.succeeded or run.is_complete or run.footprint.is_complete)
    assert marks == cleaned


@pytest.mark.needs("rspec")
@pytest.mark.parametrize("runner", SUITES)
def test_a_passing_run_is_whole(bench, runner):
    files, command, cleaned = SUITES[runner]
    run, marks = bench.run(files, command, stops_at_failure=True)
    assert run.succeeded and marks == cleaned | {"later"}


@pytest.mark.parametrize("task", [Task(only=(Selection("test_a.py"),)), Task(part=Part(0, 1))])
def test_a_selection_or_a_part_stops_too(bench, sandbox, task):
    files, command, cleaned = SUITES["pytest"]
    run, marks = bench.run(files, command, "fail", stops_at_failure=True, task=task)
    assert (run.ending, marks) == (Ending.STOPPED, cleaned)


@pytest.mark.parametrize("runner", ["pytest", "unittest", "jest", "vitest"])
@pytest.mark.parametrize("mark", ["fail", "wait"])
def test_a_stop_at_the_last_test_leaves_the_run_complete(bench, runner, mark):
    files, command, _ = SUITES[runner]
    files = {path: text.replace("test_2", "unused") for path, text in files.items() if "z.test" not in path}
    run, _ = bench.run(files, command, mark, stops_at_failure=True)
    assert (run.is_complete, run.succeeded) == (True, mark == "wait")


@pytest.mark.parametrize("options", [{}, {"runner": "junit", "report": "out.xml"}])
def test_a_run_with_no_switch_goes_on_to_its_end(bench, options):
    if options:
        files, command = PYTEST, "python -m pytest --junitxml out.xml"
    else:
        tests = {path: "const { it, after: afterAll } = require('node:test');" + NODE[path] for path in NODE}
        files, command = tests, "node --test"
    run, marks = bench.run(files, command, "fail", "wait", gate_options=options, stops_at_failure=True)
    assert run.is_complete and "later" in marks


@pytest.mark.parametrize(
    ("files", "command"),
    [(JEST, "jest --maxWorkers 2 --bail"), (VITEST, "vitest run --maxWorkers 2 --bail 1")],
)
def test_a_file_in_another_worker_ends_and_cleans_up(bench, files, command):
    failing = (
        "afterAll(() => mark('file'));"
        "it('first', async () => { await waitFor('begun'); await first(); }, 30000);"
    )
    other = (
        "afterAll(() => mark('other file'));"
        "it('other', async () => { mark('begun'); await waitFor('file'); await pause(1500); mark('ended'); }, 30000);"
    )
    tests = {
        "test/a.test.js": HEAD + failing + LARGE,
        "test/b.test.js": HEAD + other + LARGE,
        # Jest hands out the next file before it reports the one that has ended.
        "test/c.test.js": f"{HEAD}it('next', () => {{}}); {LARGE[:200]}",
    }
    run, marks = bench.run(files | tests, command, "fail", stops_at_failure=True)
    assert (run.ending, len(run.failures)) == (Ending.STOPPED, 1)
    assert marks == {"begun", "ended", "file", "other file", "global"}


def test_a_unittest_suite_that_runs_in_its_own_way_is_not_stopped(bench):
    own_suite = """\
class Suite(unittest.TestSuite):
    def run(self, result): return super().run(result)
unittest.TextTestRunner().run(Suite(unittest.defaultTestLoader.loadTestsFromTestCase(T)))
"""
    files = UNITTEST | {"test_a.py": UNITTEST["test_a.py"] + own_suite}
    options = {"gate_options": {"runner": "unittest"}, "stops_at_failure": True}
    run, marks = bench.run(files, "python test_a.py", "fail", **options)
    assert run.is_complete and "later" in marks


def test_the_other_workers_of_xdist_stop_and_clean_up(bench):
    failing = "from marks import *\ndef test_1():\n    wait_for('begun')\n    first()\n"
    other = PYTEST["test_a.py"].replace("first()", "mark('begun'); wait_for('failed'); time.sleep(1)")
    conftest = (
        "import marks\ndef pytest_runtest_logreport(report):\n    if report.failed: marks.mark('failed')\n"
    )
    files = PYTEST | {"test_a.py": failing, "test_b.py": other, "conftest.py": conftest}
    run, marks = bench.run(files, "python -m pytest -n2 --dist loadfile", "fail", stops_at_failure=True)
    assert run.ending is Ending.STOPPED
    assert marks == {"begun", "failed", "session", "module", "function"}
