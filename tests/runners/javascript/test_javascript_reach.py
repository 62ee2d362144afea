"""Which JavaScript test files an edit affects, from real runs."""

from functools import partial

import pytest
from msgspec.structs import replace
from runners.direct import observed_run, outcomes
from runners.followed import selected
from runners.projects import package

from git_lot.rules.reports import Ending, Footprint, Part, Run, Selection, Task
from git_lot.runners.reach import of_files

pytestmark = pytest.mark.needs(".tools/node", "node", "npm")

COMMANDS = {
    "node": "node --test --require ./prepare.js",
    "mocha": "mocha --require ./prepare.js",
    "jest": "jest --setupFiles ./prepare.js",
    "vitest": "vitest run --globals",
}
SOURCES = {
    "prepare.js": "require('./src/early.js');",
    "vitest.config.mjs": "export default { test: { setupFiles: './prepare.js' } };",
    "src/early.js": "",
    "src/low.js": "",
    "src/high.js": "require('./low.js');",
    "src/other.js": "",
    "src/cli.js": "",
    "data.txt": "",
}
# They don't spell out what they use.
TESTS = {
    "low": "require('../src/low.js')",
    "high": "require('../src/high.js')",
    "other": "require('../src/other.js')",
    "reads": "require('fs').readFileSync('src/other' + '.js'); require('fs').readFileSync('data.txt')",
    "starts": "require('child_process').execFileSync(process.execPath, ['src/cli' + '.js'])",
    "computes": "require('../src/' + 'other')",
}


def project(runner, tests=TESTS):
    head = "const { it } = require('node:test');\n" * (runner == "node")
    files = {
        f"test/{name}.test.js": f"{head}it('{name}', () => {{ {body}; }});" for name, body in tests.items()
    }
    return package("") | SOURCES | files


def whole_run(tmp_path, files, command, task=None):
    report, footprint = observed_run(tmp_path, files, command, task=task)
    assert "failed" not in outcomes(report).values() and "errored" not in outcomes(report).values()
    return Run(Ending.EXITED, 0, 1, "", report=report, footprint=footprint)


def chosen(run, files, *paths, removed=False, **options):
    """The first words of the names of the test files that are chosen when these paths change."""
    new = files | dict.fromkeys(paths, "act();")
    found = selected(
        run, files, {path: new[path] for path in new if not (removed and path in paths)}, **options
    )
    return None if found is None else {file.removeprefix("test/").partition(".")[0] for file in found}


@pytest.mark.parametrize("runner", COMMANDS)
def test_the_tests_that_an_edit_reaches(tmp_path, runner):
    files = project(runner)
    run = whole_run(tmp_path, files, COMMANDS[runner])
    possible, likely = partial(chosen, run, files), partial(chosen, run, files, is_for_advice=True)

    assert possible("src/low.js") == {"computes", "high", "low", "starts"}
    assert possible("src/other.js") == {"computes", "other", "reads", "starts"}
    assert possible("test/new.test.js") == {"computes", "new", "starts"}
    assert possible("test/low.test.js", removed=True) == {"computes", "starts"}
    for path in ("data.txt", "package.json", "src/cli.js", "src/new.js"):
        assert possible(path) is None
    for path in ("prepare.js", "src/early.js"):
        assert possible(path) == likely(path) == set(TESTS)

    assert likely("src/low.js") == {"low", "high"}
    assert likely("src/low.js", "test/other.test.js") == {"other", "low", "high"}
    assert likely("data.txt") == {"reads"}
    assert "starts" in likely("src/cli.js")
    assert likely("package.json") is None


def test_the_parts_of_a_run_add_up(tmp_path):
    files = project("node")
    parts = [whole_run(tmp_path, files, "node --test", Task(part=Part(number, 2))) for number in (0, 1)]
    texts = [of_files(part.footprint.reach["node"], {case.file for case in part.cases}) for part in parts]
    run = replace(parts[0], footprint=Footprint(reach={"node": "\n".join(texts)}))
    assert chosen(run, files, "src/high.js") == {"computes", "high", "starts"}


@pytest.mark.parametrize("runner", COMMANDS)
def test_a_run_of_some_tests_records_what_those_reach(tmp_path, runner):
    files = project(runner)
    run = whole_run(
        tmp_path, files, COMMANDS[runner], Task(only=(Selection("test/high.test.js"),), is_for_advice=True)
    )
    text = of_files(run.footprint.reach[runner], {case.file for case in run.cases})
    run = replace(run, footprint=Footprint(reach={runner: text}))
    assert chosen(run, files, "src/low.js", is_for_advice=True) == {"high"}
    assert chosen(run, files, "src/other.js", is_for_advice=True) == set()


def test_a_built_file_may_come_from_any_source(tmp_path):
    files = project("node", {"low": TESTS["low"], "built": "require('../out.js')", "other": TESTS["other"]})
    run = whole_run(tmp_path, files, ("sh", "-c", "cp src/low.js out.js && node --test"))
    assert chosen(run, files, "src/low.js") == {"built", "low"}


def test_a_compiler_hides_only_the_processes_that_it_starts_itself(tmp_path):
    compiler = (
        "exports.load = (code) => code(); exports.compile = () => require('child_process').execSync(':');"
    )
    tests = {
        "starts": f"require('tsx').load(() => {TESTS['starts']})",
        "compiled": "require('tsx').compile()",
    }
    files = project("node", tests | {"low": TESTS["low"]}) | {"node_modules/tsx/index.js": compiler}
    assert chosen(whole_run(tmp_path, files, "node --test"), files, "src/low.js") == {"low", "starts"}


def test_what_mocha_files_share_affects_all_that_use_it(tmp_path):
    kept = "let text; module.exports = () => (text ??= require('fs').readFileSync('src/low' + '.js'));"
    tests = {"first": "require('../kept.js')()", "second": "require('../kept.js')()", "third": ""}
    files = project("mocha", tests) | {
        "kept.js": kept,
        "test/hook.js": "before(() => require('../src/other.js'));",
    }
    run = whole_run(tmp_path, files, "mocha")
    assert chosen(run, files, "src/low.js") == {"first", "second"}
    assert chosen(run, files, "src/other.js") >= set(tests)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["jest -i", "vitest run --globals --no-file-parallelism"])
def test_a_selection_runs_in_its_order(tmp_path, command):
    files = project("", {"a": "'the longest file'", "b": "", "c": "'longer'"})
    only = tuple(Selection(f"test/{name}.test.js") for name in "bac")
    assert list(outcomes(observed_run(tmp_path, files, command, only=only)[0])) == list("bac")
