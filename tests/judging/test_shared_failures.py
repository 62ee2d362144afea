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
    assert answer["problems"][0]["hint"].endswith("git lot doctor test")
    problems = project.write(PYTEST.broken).stops("test-failed", "verify")["problems"]
    assert ["fails on the base too" in problem["message"] for problem in problems] == [False, True]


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
