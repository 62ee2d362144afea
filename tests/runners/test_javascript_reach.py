"""Which JavaScript test files an edit affects, from real runs."""

import pytest
from msgspec.structs import replace
from runners.direct import Files, observed_run, outcomes
from runners.projects import package

from git_lot.rules.reports import Ending, Footprint, Part, Run, Selection, Task
from git_lot.rules.trees import Change
from git_lot.runners.javascript_reach import Reach
from git_lot.runners.runner import Edit, runner_named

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


def chosen(choose, run, files, *paths, removed=False):
    """The first words of the names of the test files that are chosen when these paths change."""
    old = Files(files)
    new = Files(
        {
            path: text
            for path, text in (files | dict.fromkeys(paths, "act();")).items()
            if not (removed and path in paths)
        }
    )
    selections = choose(
        run, Edit([Change(path, old.entry(path), new.entry(path)) for path in paths], old, new)
    )
    return selections and [each.file.removeprefix("test/").partition(".")[0] for each in selections]


@pytest.mark.parametrize("runner", COMMANDS)
def test_the_tests_that_an_edit_reaches(tmp_path, runner):
    files = project(runner)
    run = whole_run(tmp_path, files, COMMANDS[runner])
    affected, likely = runner_named(runner).affected_tests, runner_named(runner).likely_tests

    assert chosen(affected, run, files, "src/low.js") == ["computes", "high", "low", "starts"]
    assert chosen(affected, run, files, "src/other.js") == ["computes", "other", "reads", "starts"]
    assert chosen(affected, run, files, "test/new.test.js") == ["computes", "new", "starts"]
    assert chosen(affected, run, files, "test/low.test.js", removed=True) == ["computes", "starts"]
    for path in ("data.txt", "package.json", "prepare.js", "src/early.js", "src/cli.js", "src/new.js"):
        assert chosen(affected, run, files, path) is None
    assert chosen(affected, replace(run, footprint=Footprint()), files, "src/low.js") is None

    assert chosen(likely, run, files, "src/low.js") == ["low", "high"]
    assert chosen(likely, run, files, "src/low.js", "test/other.test.js") == ["other", "low", "high"]
    assert chosen(likely, run, files, "data.txt") == ["reads"]
    assert "starts" in chosen(likely, run, files, "src/cli.js")
    for path in ("package.json", "prepare.js"):
        assert chosen(likely, run, files, path) is None
    assert set(chosen(likely, run, files, "src/early.js") or TESTS) == set(TESTS)


def test_the_parts_of_a_run_add_up(tmp_path):
    files = project("node")
    parts = [whole_run(tmp_path, files, "node --test", Task(part=Part(number, 2))) for number in (0, 1)]
    text = "\n".join(part.footprint.reach["node"] for part in parts)
    run = replace(parts[0], footprint=Footprint(reach={"node": text}))
    assert chosen(runner_named("node").affected_tests, run, files, "src/high.js") == [
        "computes",
        "high",
        "starts",
    ]


def test_a_built_file_may_come_from_any_source(tmp_path):
    files = project("node", {"low": TESTS["low"], "built": "require('../out.js')", "other": TESTS["other"]})
    run = whole_run(tmp_path, files, ("sh", "-c", "cp src/low.js out.js && node --test"))
    assert chosen(runner_named("node").affected_tests, run, files, "src/low.js") == ["built", "low"]


def test_what_mocha_files_share_affects_all_that_use_it(tmp_path):
    kept = "let text; module.exports = () => (text ??= require('fs').readFileSync('src/low' + '.js'));"
    tests = {"first": "require('../kept.js')()", "second": "require('../kept.js')()", "third": ""}
    files = project("mocha", tests) | {
        "kept.js": kept,
        "test/hook.js": "before(() => require('../src/other.js'));",
    }
    run, affected = whole_run(tmp_path, files, "mocha"), runner_named("mocha").affected_tests
    assert chosen(affected, run, files, "src/low.js") == ["first", "second"]
    assert chosen(affected, run, files, "src/other.js") is None


@pytest.mark.slow
@pytest.mark.parametrize("command", ["jest -i", "vitest run --globals --no-file-parallelism"])
def test_a_selection_runs_in_its_order(tmp_path, command):
    files = project("", {"a": "'the longest file'", "b": "", "c": "'longer'"})
    only = tuple(Selection(f"test/{name}.test.js") for name in "bac")
    assert list(outcomes(observed_run(tmp_path, files, command, only=only)[0])) == list("bac")


LIBRARY = {
    "index.ts": "export * from './math';\nexport { shout as loud } from './text';\n",
    "math.ts": "const LIMIT = 1;\n// Adds.\nexport function add() {\n  return LIMIT;\n}\nexport const sub = () => 2;\n",
    "text.ts": "import { sub } from './math';\nexport const shout = () => sub() + '!';\n",
    "add.test.ts": "import { add } from '.';\nit('a', () => add());\n",
    "loud.test.ts": "import * as lib from '.';\nit('b', () => lib.loud());\n",
    "math.test.ts": "import { sub } from '.';\nit('c', () => sub());\n",
    "walk.test.ts": "import * as lib from '.';\nit('d', () => Object.values(lib));\n",
}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("= 1", "= 3", {"add", "walk"}),
        ("=> 2", "=> 3", {"math", "loud", "walk"}),
        ("// Adds.", "// Sums.", {"walk"}),
        ("// Adds.", "globalThis.a = 1;", {"add", "loud", "math", "walk"}),
        ("// Adds.", "export default 1;", {"add", "loud", "math", "walk"}),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_likely_tests_see_through_an_index(old, new, expected, line_end):
    tests = {path for path in LIBRARY if ".test." in path}
    imports = {test: {"index.ts"} for test in tests} | {
        "index.ts": {"math.ts", "text.ts"},
        "text.ts": {"math.ts"},
    }
    reach = Reach(tests, tests, imports=imports, loads=imports)
    run = Run(Ending.EXITED, 0, 1, "", footprint=Footprint(reach={"vitest": reach.encode()}))
    before = Files(LIBRARY)
    after = Files(LIBRARY | {"math.ts": LIBRARY["math.ts"].replace(old, new).replace("\n", line_end)})
    edit = Edit([Change("math.ts", before.entry("math.ts"), after.entry("math.ts"))], before, after)
    assert {
        each.file.partition(".")[0] for each in runner_named("vitest").likely_tests(run, edit)
    } == expected
