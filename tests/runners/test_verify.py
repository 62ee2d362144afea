"""Each real runner and wrapper, through the installed commands."""

import json

import pytest
from runners.projects import CARGO, EXAMPLES, PYTEST, RUST, contract, package
from support import script

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/node", "bun", "cargo", "go", "node", "npm")]

each_runner = pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)


def fails_only_add(project):
    answer = project.stops("test-failed", "verify")
    (test,) = [problem["test"] for problem in answer["problems"] if problem["test"]]
    assert "add" in test.lower()


@each_runner
def test_pass_break_and_red_stage(project, sandbox, example):
    project.publish(example.files)
    answer = project.write(example.harmless).passes("verify")
    assert answer["gates"][0]["tests"]["passed"] >= 2
    fails_only_add(project.write(example.broken))

    project.write(example.files)
    project.write(example.adding(example.refuted)).passes("verify", "--expect", "red")
    project.write(example.adding(example.crashing)).stops("wrong-red", "verify", "--expect", "red")
    project.write(example.adding(example.unloadable)).stops("wrong-red", "verify", "--expect", "red")


TOX = "[tox]\nskipsdist = true\n[testenv]\nallowlist_externals = pytest\nset_env = PYTHONPATH = .\n"
WRAPPERS = {
    "make": ("pytest", "make check", {"Makefile": "PY ?= python\ncheck: unit\nunit:\n\t@$(PY) -m pytest\n"}),
    "reset-path": ("unittest", "make", {"Makefile": "test:\n\tPYTHONPATH=. python -m unittest\n"}),
    "uv": ("pytest", "uv run --no-project --offline python -m pytest", {}),
    "tox": ("pytest", "tox -e py", {"tox.ini": TOX + "commands = pytest {posargs}\n"}),
    "shell": ("go", "./ci/test.sh", {"ci/test.sh": script('cd "$(dirname "$0")/.."\ngo test ./... | cat')}),
    "python": (
        "pytest",
        "python ci/x.py",
        {
            "ci/x.py": "import subprocess, sys\n"
            "subprocess.check_call([sys.executable, '-m', 'pytest'], env={})\n"
        },
    ),
    "node": (
        "node",
        "node x.js",
        {"x.js": "require('child_process').execSync('node --test', { stdio: 'inherit' });\n"},
    ),
    "npm": ("node", "npm run all", package("NODE_OPTIONS= node --test", scripts={"all": "npm test && true"})),
    "pnpm": ("mocha", "pnpm test", package("pnpm run unit", scripts={"unit": "mocha -R dot"})),
    "yarn": ("node", "yarn test", package("NODE_OPTIONS=--no-warnings node --test --test-reporter=spec")),
    "npx": ("node", "npx -c 'node --test'", {}),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_results_come_through_a_wrapper(project, sandbox, wrapper):
    runner, command, files = WRAPPERS[wrapper]
    example = EXAMPLES[runner]
    project.publish(example.files | files | contract(f"run = {json.dumps(command)}"))
    assert project.write(example.harmless).passes("verify")["gates"][0]["tests"]["passed"] >= 2
    fails_only_add(project.write(example.broken))


@pytest.mark.parametrize(
    "tests", ["", "require('node:test').skip('later', () => {});\n"], ids=["nothing", "only-skips"]
)
def test_a_package_that_runs_no_test_fails(project, sandbox, tests):
    example = EXAMPLES["node"]._replace(others={"package.json": '{"scripts": {"test": "node --test"}}'})
    full = {f"packages/full/{path}": text for path, text in example.files.items()}
    hollow = {
        f"packages/hollow/{path}": text
        for path, text in (example.files | {example.tests_path: tests}).items()
    }
    project.publish({"package.json": '{"workspaces": ["packages/*"]}'} | full | hollow)
    answer = project.write({"README": "x"}).stops("no-tests", "verify")
    assert {problem["gate"] for problem in answer["problems"]} == {"test-packages-hollow"}


def test_an_unknown_runner_never_passes_on_its_exit_status(project):
    project.publish(package("node check.js") | {"check.js": "console.log('all good');\n"})
    answer = project.write({"README": "x"}).stops("tests-incomplete", "verify")
    assert 'runner = "none"' in answer["problems"][0]["message"]


def test_a_tracked_report_never_counts(project, sandbox):
    stale = '<testsuite><testcase name="a"/></testsuite>'
    project.publish(contract('run = "true"', 'runner = "junit"', 'report = "r.xml"') | {"r.xml": stale})
    project.write({"README": "x"}).stops("tests-incomplete", "verify")


@pytest.mark.parametrize(
    ("runner", "path", "old", "new"),
    [
        ("pytest", "pyproject.toml", '"1"', '"2"'),
        ("node", "package.json", "1.0.0", "2.0.0"),
        ("cargo", "Cargo.toml", "0.1.0", "0.2.0"),
        ("go", "go.mod", "1.21", "1.22"),
    ],
)
def test_a_new_version_is_no_protected_change(project, runner, path, old, new):
    files = EXAMPLES[runner].files
    project.publish(files)
    answer = project.write({path: files[path].replace(old, new)}).passes("verify")
    assert answer["tests_changed"] == []


def test_renamed_and_added_tests_pass(project):
    project.publish(PYTEST.files)
    renamed = {PYTEST.tests_path: None, "tests/test_sums.py": PYTEST.tests + "def test_more(): pass\n"}
    assert ("test", "replay") in project.write(PYTEST.harmless | renamed).passes("verify").ran


def test_inline_rust_tests_are_replayed_on_the_new_code(project):
    tests = "#[cfg(test)]\nmod tests {\n    #[test] fn adds() { assert_eq!(super::add(1, 2), 3); }\n}\n"
    project.publish(
        EXAMPLES["cargo"].files | {"tests/calc.rs": "", "Cargo.toml": CARGO, "src/lib.rs": RUST + tests}
    )
    honest = RUST.replace("a + b", "b + a") + tests.replace("(1, 2)", "(2, 1)")
    assert ("test", "replay") in project.write({"src/lib.rs": honest}).passes("verify").ran
    weakened = RUST.replace("a + b", "a - b") + tests.replace(", 3)", ", -1)")
    project.write({"src/lib.rs": weakened}).stops("original-test-failed", "verify")


def test_moving_to_another_runner_takes_one_revision(project):
    project.publish(EXAMPLES["mocha"].files)
    answer = project.write(EXAMPLES["node"].files).stops("tests-incomplete", "verify")
    assert any("git lot revise" in note for note in answer["notes"])
    project.revise()
    project.passes("verify")
