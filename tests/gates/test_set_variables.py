"""`run = "NAME=value program"`, and the same in `build`."""

import pytest
from support import BROKEN_CALC, PYTEST_PROJECT, script

from git_lot.rules.contract import CONTRACT_PATH

NEEDS_MODE = {
    "tests/test_mode.py": 'import os\n\ndef test_mode():\n    assert os.environ["MODE"] == "a b=c"\n'
}


def gate(*lines):
    return {CONTRACT_PATH: "\n".join(("[gates.test]", *lines))}


@pytest.mark.parametrize("run", ["\"MODE='a b=c' pytest\"", '["MODE=a b=c", "pytest"]'])
def test_the_runner_gets_them_and_is_still_known(project, monkeypatch, run):
    monkeypatch.setenv("MODE", "the user's")
    project.publish(PYTEST_PROJECT | NEEDS_MODE | gate(f"run = {run}", 'env = ["MODE"]'))
    assert project.write({"notes": "x"}).passes("verify").ran
    assert not project.passes("verify").ran
    project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")


def test_each_command_gets_only_its_own(project, sandbox, monkeypatch):
    monkeypatch.setenv("BOTH", "user")
    files = {"expect": script('[ "$RUN,$BUILD,$BOTH" = "$1" ]')}
    files |= gate(
        'run = "RUN=1 BOTH=run ./expect 1,,run"',
        'build = ["BUILD=2 ./expect ,2,user", ["BOTH=build", "./expect", ",,build"]]',
        'prepare = "./expect ,,user"',
        'env = ["BOTH"]',
    )
    project.publish(files)
    project.write({"notes": "x"}).passes("verify")


def test_the_hooks_load_beside_a_path_of_the_gate(project):
    test = (
        "import unittest, far\n\nclass T(unittest.TestCase):\n    def test_far(self):\n        assert far.X\n"
    )
    project.publish(
        {"lib/far.py": "X = 1", "test_far.py": test} | gate('run = "PYTHONPATH=lib python3 -m unittest"')
    )
    project.write({"lib/far.py": "X = 2"}).passes("verify")
    project.write({"lib/far.py": "X = 0"}).stops("test-failed", "verify")


def test_the_program_after_them_must_be_allowed(project):
    project.publish(gate('run = "A=1 sh -c true"'))
    answer = project.write({"notes": "x"}).stops("command-denied", "verify")
    assert "runs 'sh'" in answer["problems"][0]["message"]


@pytest.mark.parametrize(("name", "codes"), [("MODE", []), ("PYTHONPATH", ["command-denied"])])
def test_a_strict_list_of_programs_admits_no_variable_that_loads_code(project, name, codes):
    project.git("config", "--global", "lot.allowlistOnly", "true")
    project.git("config", "--global", "lot.command.true", "true")
    project.publish(gate(f'run = "{name}=x true"'))
    assert list(project.write({"notes": "x"}).lot("verify").codes) == codes


def test_a_file_outside_that_one_names_ends_reuse(project, tmp_path):
    (outside := tmp_path / "answer").write_text("yes")
    project.publish({"check": script('grep -q yes "$FILE"')} | gate(f'run = "FILE={outside} ./check"'))
    project.write({"notes": "x"}).passes("verify")
    outside.write_text("no")
    project.stops("exit-status", "verify")


def test_run_keeps_them_beside_its_arguments(project):
    files = {"Makefile": "test:\n\tpytest\n"} | gate("run = \"MODE='a b=c' PYTEST_ADDOPTS=-v make test\"")
    project.publish(PYTEST_PROJECT | NEEDS_MODE | files)
    output = project.run("git", "lot", "run", "test", "--", "-k", "mode").stdout
    assert "test_mode PASSED" in output and "deselected" in output
