"""A failure that the base shares says so, and names what the gate asked for."""

import pytest
from runners.direct import Files
from runners.projects import PYTEST
from support import gated

from git_lot.runners.detection.suites import detect_gates


def test_a_test_that_needs_an_ignored_file(project):
    tests = "def test_settings():\n    assert open('.e' + 'nv').read()\n"
    project.publish(PYTEST.files | {"tests/test_settings.py": tests, ".gitignore": ".env\n__pycache__\n"})
    answer = project.write({".env": "KEY=1", "notes": ""}).stops("test-failed", "verify")
    assert answer["notes"] == ["'test' asked for .env, which you have and gates don't get"]
    assert answer["problems"][0]["hint"].endswith("git config --global --add lot.borrow /.env")
    problems = project.write(PYTEST.broken).stops("test-failed", "verify")["problems"]
    assert ["fails on the base too" in problem["message"] for problem in problems] == [False, True]


def test_one_pasted_hint_lends_the_file_that_sets_a_missing_variable(project):
    conftest = "import os\nif not os.path.isfile('app/.e' + 'nv'):\n    raise KeyError('no SHOP_KEY')\n"
    project.publish(PYTEST.files | {"conftest.py": conftest, ".gitignore": ".env*\n__pycache__\n"})
    settings = {"app/.env": "export SHOP_KEY=hush\n", ".env": "OTHER=1", ".env.production": "SHOP_KEY=hush"}
    answer = project.write(settings | {"notes": ""}).stops("tests-incomplete", "verify")
    hint = answer["problems"][0]["hint"]
    assert "ask a person" in hint and "hush" not in str(answer)
    project.stops("tests-incomplete", "verify")
    project.run("sh", "-c", hint[hint.index("git config") :])
    project.passes("verify")


def test_a_test_that_only_the_work_has_is_not_offered_an_ignored_file(project):
    project.publish(PYTEST.files | {".gitignore": ".env\n__pycache__\n"})
    project.write({".env": "KEY=1", "tests/test_new.py": "def test_new():\n    open('.env')\n"})
    assert "lot.borrow" not in str(project.stops("test-failed", "verify"))


def test_one_pasted_hint_sets_the_variables_of_the_projects_own_script(project):
    makefile = "test:\n\tSHOP_MODE=test python3 -m pytest\n"
    project.publish(
        PYTEST.files | {"Makefile": makefile, "conftest.py": "import os\nos.environ['SHOP_MODE']\n"}
    )
    hint = project.write({"notes": ""}).stops("tests-incomplete", "verify")["problems"][0]["hint"]
    assert hint == "the project's own script sets SHOP_MODE; to set that in the gate: git lot init"
    project.passes("init")
    project.passes("verify")


def test_an_ignored_folder_that_is_only_named_like_a_cache(project):
    tests = "def test_data():\n    assert open('data_' + 'cache/a').read()\n"
    project.publish(PYTEST.files | {"tests/test_data.py": tests, ".gitignore": "data_cache/\n__pycache__\n"})
    answer = project.write({"data_cache/a": "1", "notes": ""}).stops("test-failed", "verify")
    assert answer["notes"] == ["'test' asked for data_cache/, which you have and gates don't get"]


def test_a_failure_that_the_work_caused_blames_nothing_else(project):
    project.publish(PYTEST.files)
    assert project.write(PYTEST.broken).stops("test-failed", "verify")["notes"] == []


def test_a_gate_with_no_tests(project):
    project.publish(gated("test -e good"))
    (problem,) = project.write({"notes": ""}).stops("exit-status", "verify")["problems"]
    assert problem["message"].endswith("on the base too")
    project.publish({"good": ""})
    (project.root / "good").unlink()
    assert "base" not in project.stops("exit-status", "verify")["problems"][0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [("pyvenv.cfg", "bin/python"), ("CMakeCache.txt", "CMakeFiles/a"), (".rustc_info.json", "CACHEDIR.TAG")],
)
def test_a_folder_that_a_tool_made_is_left_out_until_it_is_added(project, files):
    project.publish(gated())
    project.write({f"my own/{name}": "" for name in files} | {f"fixture/{files[0]}": ""})
    project.write({".git/info/exclude": "/my*/CMakeCache.txt\n"})
    assert "'my own/' is a virtualenv or a build folder" in project.run("git", "lot", "verify").stderr
    assert project.passes("verify")["changed"] == 1
    project.git("add", f"my own/{files[1]}")
    assert project.passes("verify")["changed"] > 1


@pytest.mark.parametrize(
    "files, command",
    [
        ({}, "python3 -m unittest discover"),
        ({"src/calc.py": ""}, "python3 -m pytest -o pythonpath=src"),
        ({"requirements.txt": "pytest"}, "python3 -m pytest"),
        ({"test_b.py": "def test_b(): pass"}, "python3 -m pytest"),
    ],
)
def test_a_project_that_has_pytest_only_in_tox(files, command):
    project = {"tox.ini": "[testenv]\ndeps = pytest\n", "test.py": "class A(TestCase): pass"}
    assert " ".join(detect_gates(Files(project | files))["test"].argv) == command


def test_a_file_that_points_to_a_virtualenv_is_left_out(project):
    project.publish(gated("echo elsewhere > .venv"))
    project.write({".venv": ".tox/py", ".venv-notes": ""})
    assert project.run("git", "lot", "done", "-m", "Notes").stderr.count("'.venv'") == 1
    assert project.git("show", "--name-only", "--format=") == ".venv-notes"
