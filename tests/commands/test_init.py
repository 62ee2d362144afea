"""`init` proposes the project's own checks, and its contract may be edited until it is committed."""

import json
import tomllib

import pytest
from runners.direct import Files, gate_of
from support import BROKEN_CALC, CALC, PYTEST_PROJECT

from git_lot.commands.context import Context
from git_lot.commands.init import init
from git_lot.judging.first_contract import needs_no_acceptance
from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.progress import Progress
from git_lot.runners.detection.proposals import checks_not_run, propose_checks, propose_suites
from git_lot.runners.detection.suites import detect_gates
from git_lot.runners.detection.whole_suite import runs_whole_suite

SUITE = '[gates.test]\nrun = "python3 -m pytest"\n'
WEAKER = '[gates.test]\nrun = "python3 -m pytest -k zero"\n'
HOOKS = """\
repos:
  - repo: https://example.com/ruff-pre-commit
    hooks:
      - id: ruff
        args: [--fix, --exit-non-zero-on-fix]
      - id: ruff-format
  - repo: https://example.com/black
    hooks:
      - id: black
"""
LOCAL_HOOKS = "repos:\n- repo: local\n  hooks:\n  - id: own\n    entry: ./own-check\n    language: system\n"


def python(files):
    return PYTEST_PROJECT | files


def node(**scripts):
    return {"package.json": json.dumps({"scripts": {"test": "jest"} | scripts})}


def proposed(files, failing=()):
    """The command lines, with `#` before those that are commented out."""
    tree = Files(files)

    def fault_of(name, gate):
        return "it fails" if gate.as_typed in failing else ""

    found = propose_suites(tree, detect_gates(tree), fault_of)
    found += propose_checks(tree, {item.name: item.gate for item in found if not item.fault}, fault_of)
    assert len({item.name for item in found}) == len(found)
    return [("#" if item.fault else "") + item.gate.as_typed for item in found]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Makefile": "test:\n\truff check\n\tpytest -q tests\nlint:\n\truff check .\n"}, ["make test"]),
        (
            {"Makefile": "check: lint types\nlint:\n\tflake8\ntypes:\n\tmypy .\ntest:\n\tpytest\n"},
            ["make test", "make check"],
        ),
        (
            {
                "Makefile": "test: deps\n\tpytest\nlint: deps\n\tflake8 calc.py\ndeps:\n\tpython -m pip install .\n"
            },
            ["python3 -m pytest", "flake8 calc.py"],
        ),
        ({"Makefile": "test:\n\tdocker compose up -d\n\tpytest\n"}, ["python3 -m pytest"]),
        ({"Makefile": "test:\n\tpytest -k zero\n"}, ["python3 -m pytest", "#make test"]),
        (
            {"Makefile": "lint:\n\truff check --fix\nformat:\n\tblack .\nstyle:\n\t./rewrite\n"},
            ["python3 -m pytest"],
        ),
        ({"Makefile": "lint:\n\t./own-check\n"}, ["python3 -m pytest", "make lint"]),
        (
            {
                "tox.ini": "[testenv]\ncommands = pytest\n[testenv:a]\ncommands =\n  black .\n  mypy {posargs:src}\n"
            },
            ["python3 -m pytest", "mypy src"],
        ),
        (
            {"noxfile.py": 'def lint(s):\n    s.install("isort")\n    s.run("isort", "--check", ".")\n'},
            ["python3 -m pytest", "isort --check ."],
        ),
        (
            {".pre-commit-config.yaml": HOOKS, "Makefile": "lint:\n\tpre-commit run -a\n"},
            ["python3 -m pytest", "ruff check .", "ruff format --check .", "black --check ."],
        ),
        ({".pre-commit-config.yaml": LOCAL_HOOKS}, ["python3 -m pytest", "pre-commit run --all-files"]),
    ],
)
def test_proposals_for_python(files, expected):
    assert proposed(python(files)) == expected


def test_proposals_for_package_scripts():
    files = node(
        pretest="eslint .",
        lint="eslint src",
        typecheck="tsc --noEmit",
        format="prettier --write .",
        types="tsc -w",
        check="npm publish --dry-run",
        **{"format:check": "prettier --check .", "lint:fix": "eslint --fix ."},
    )
    assert proposed(files) == ["npm test", "npm run typecheck", "npm run format:check"]


def test_what_passes_of_a_failing_target_is_kept():
    files = python({"Makefile": "test: lint\n\tpytest\nlint:\n\truff check\n\tmypy\n"})
    found = proposed(files, failing=("make test", "make lint", "mypy"))
    assert found == ["python3 -m pytest", "#make test", "ruff check", "#make lint", "#mypy"]


def test_the_own_command_is_taken_where_only_it_passes():
    files = python({"Makefile": "test:\n\tpytest -m 'not network'\n"})
    assert proposed(files, failing=("python3 -m pytest",)) == ["make test"]


def test_an_unknown_runner_is_judged_by_its_exit_status_only_if_it_prints_no_tap():
    tree = Files(node(test="uvu"))
    for unreadable, runner in (("tap", "none"), ("", "tap")):
        (found,) = propose_suites(
            tree, detect_gates(tree), lambda _, gate, bad=unreadable: gate.runner == bad
        )
        assert found.gate.runner == runner


def test_checks_that_the_detected_suite_leaves_out():
    tree = Files(python({"Makefile": "test:\n\truff check\n\tpytest\n"}))
    assert checks_not_run(tree, detect_gates(tree)) == ["ruff check"]


@pytest.mark.parametrize(
    ("command", "is_whole"),
    [
        ("pytest -q -n auto --cov calc", True),
        ("uv run pytest tests", True),
        ("make test", True),
        ("pytest tests/unit", False),
        ("pytest tests/test_calc.py", False),
        ("pytest --cov -k zero", False),
        ("pytest -p tests", False),
        ("env PYTEST_ADDOPTS=-kzero pytest", False),
        ("./pytest", False),
        ("make test ARGS=-kzero", False),
        ("make swapped", False),
        ("make new", False),
    ],
)
def test_whether_a_command_runs_the_whole_suite(command, is_whole):
    makefile = "test:\n\tpytest $(ARGS)\nswapped:\n\tcp good.py calc.py\n\tpytest\n"
    tree = Files(python({"Makefile": makefile, "tests/unit/test_a.py": "def test_a(): pass"}))
    assert runs_whole_suite(tree, gate_of(command), detect_gates(tree)["test"]) is is_whole


def test_which_first_contracts_need_acceptance(project):
    project.publish(PYTEST_PROJECT)
    repo = Repository(project.root)

    def is_accepted(text):
        base = project.git("rev-parse", "HEAD^{tree}")
        project.write({CONTRACT_PATH: text}).git("add", CONTRACT_PATH)
        return needs_no_acceptance(
            repo, base, repo.objects.tree(project.git("write-tree")).entry(CONTRACT_PATH)
        )

    assert is_accepted(f'tests = ["e2e/"]\n{SUITE}env = ["DATABASE_URL"]\n[gates.more]\nrun = "true"\n')
    for line in (
        'inputs = ["a"]',
        'runner = "none"',
        'env = ["PYTEST_ADDOPTS"]',
        'build = "make"',
        'cwd = "a"',
    ):
        assert not is_accepted(SUITE + line), line
    for line in ('tests = ["calc.py"]', "remember = 0", 'target = "other"', "not TOML"):
        assert not is_accepted(f"{line}\n{SUITE}"), line
    assert not is_accepted(WEAKER)


def test_init_tries_the_checks_and_the_contract_lands(project):
    makefile = "test:\n\truff check --no-cache\n\tpytest\ntypes:\n\tno-such-checker\nlint:\n\tsh tidy.sh\n"
    tox = "[testenv:a]\ncommands = pydocstyle\n"
    project.publish(python({"Makefile": makefile, "tox.ini": tox, "tidy.sh": "date >>calc.py\n"}))
    assert "'ruff check --no-cache'" in project.passes("verify")["notes"][0]
    text = project.passes("init")["contract"]
    assert tomllib.loads(text)["gates"] == {"test": {"run": "make test"}}
    assert "it rewrites tracked files\n# [gates.lint]" in text
    assert "'pydocstyle' is not installed" in text
    assert (project / "calc.py").read_text() == CALC
    assert project.passes("done", "-m", "Add the contract")["notes"] == []
    project.passes("land")
    project.write({"calc.py": CALC + "import os\n"})
    assert project.lot("verify")["verdict"] == "fail"


def test_edits_that_keep_the_suite_need_no_revision(project):
    project.publish(PYTEST_PROJECT)
    project.passes("init")
    project.write({CONTRACT_PATH: "not TOML"}).stops("contract-invalid", "verify")
    project.git("switch", "-qc", "contract")
    project.write({CONTRACT_PATH: SUITE + 'env = ["DATABASE_URL"]\n'}).passes(
        "done", "-m", "Add the contract"
    )
    assert project.write({CONTRACT_PATH: WEAKER}).lot("verify")["verdict"] != "pass"
    project.git("checkout", CONTRACT_PATH)
    project.passes("land")


def test_a_terminal_confirms_one_text_only(project):
    project.publish(PYTEST_PROJECT)
    repo = Repository(project.root)
    ledger = Ledger.of(repo, Progress())
    assert not init(Context(repo, ledger, Progress()), "pytest -k add", at_terminal=True).problems
    ledger.close()
    project.done({CONTRACT_PATH: WEAKER, "calc.py": BROKEN_CALC})
    project.stops("revision-unaccepted", "land")
    project.passes("land", "--accept-revisions")


def test_revise_takes_over_from_init(project):
    project.publish(PYTEST_PROJECT)
    project.passes("init")
    assert project.write({CONTRACT_PATH: SUITE + "timeout = 60\n"}).revise(".lot/").exit_code == 0
    assert project.passes("verify")["revised"] == ["On purpose"]


def test_a_contract_that_is_written_anew_replaces_the_first(project):
    project.publish(PYTEST_PROJECT)
    project.passes("init", "--test-command", "true")
    project.stops("not-actionable", "init")
    again = project.write({CONTRACT_PATH: None}).passes("init", "--test-command", "echo")
    assert "not confirmed" in again["notes"][0]
    assert project.write({CONTRACT_PATH: None}).passes("init")["notes"] == []
    assert project.passes("done", "-m", "Add the contract")["revised"] == ["a first contract"]
    project.passes("land")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"scripts/test.sh": "export A='x y'\nB=2 uv run coverage run -m pytest\n"}, "A='x y' B=2 "),
        ({"bin/test": "#!/bin/sh\nA=${A:-1}\nexport A\nOWN=2\nenv B=2 pytest\n"}, "A=1 B=2 "),
        ({"Makefile": "export A := 1\ntest: export B=2\ntest:\n\tdocker start db\n\tpytest\n"}, "A=1 B=2 "),
        ({"test.sh": "A=1 B=1 pytest unit\nA=1 B=2 pytest other\n"}, "A=1 "),
        ({"test.sh": "A=$(pwd) true\nB=$HOME PATH=bin PYTEST_ADDOPTS=-kzero pytest\n"}, ""),
        ({"test.sh": "A=1 ./migrate\npytest\n"}, ""),
    ],
)
def test_variables_come_from_the_own_script(files, expected):
    assert proposed(python(files)) == [f"{expected}python3 -m pytest"]


def test_variables_that_break_the_suite_are_left_out():
    files = python({"test.sh": "HOST=db pytest\n"})
    assert proposed(files, failing=("HOST=db python3 -m pytest",)) == ["python3 -m pytest"]


@pytest.mark.parametrize(("variable", "is_whole"), [("A=1", True), ("A=2", False), ("SKIP_SLOW=1", False)])
def test_only_the_projects_own_variables_keep_the_suite_whole(variable, is_whole):
    tree = Files(python({"test.sh": "A=1 pytest\n"}))
    gate = gate_of(f"{variable} python3 -m pytest")
    assert runs_whole_suite(tree, gate, detect_gates(tree)["test"]) == is_whole


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        ("entry: uv run mypy app\n    pass_filenames: false", "mypy app"),
        ("entry: mypy .\n    pass_filenames: false", "mypy ."),
        ("entry: mypy\n    pass_filenames: false", "mypy"),
        ("entry: mypy", "mypy ."),
        ("entry: mypy\n    files: ^tests/.*py$", "mypy tests"),
        ("entry: bash -c 'cd tests && MYPYPATH=.. mypy unit'", "cd tests && MYPYPATH=.. mypy unit"),
    ],
)
def test_a_hook_keeps_its_meaning(hook, expected):
    config = f"repos:\n- repo: local\n  hooks:\n  - id: types\n    language: python\n    {hook}\n"
    assert proposed(python({".pre-commit-config.yaml": config})) == ["python3 -m pytest", expected]


def test_init_writes_the_variables_and_says_when_the_gate_fails_without_them(project):
    needs = {"tests/conftest.py": 'import os\nos.environ["MODE"]\n', "test.sh": "MODE='a b' pytest\n"}
    project.publish(python(needs))
    (note,) = project.passes("init", "--test-command", "pytest")["notes"]
    assert note.startswith("'test' is written, but it fails")
    answer = project.write({CONTRACT_PATH: None}).passes("init")
    assert "MODE='a b' python3 -m pytest" in answer["contract"] and not answer["notes"]
    project.passes("verify")
