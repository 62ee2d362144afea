"""Runs that could meet, and gates that fail while others run."""

from pathlib import Path

import pytest
from support import CALC, PYTEST_PROJECT, Project, script, wait_for

pytestmark = pytest.mark.slow

TEST_GATE = '[gates.test]\nrun = "python3 -m pytest"\n'


def mark(name):
    return Path.home() / name


def with_database(tests):
    """A project whose suite makes a folder outside the checkout, and fails if that is there already."""
    conftest = f"""\
import os, time, pytest

@pytest.fixture(scope="session", autouse=True)
def database():
    name = {str(mark("database"))!r} + open("name").read()
    os.mkdir(name)
    yield
    os.rmdir(name)

@pytest.fixture
def wait_for():
    def wait(name):
        while not os.path.exists({str(Path.home())!r} + "/" + name):
            time.sleep(0.01)
    return wait
"""
    return PYTEST_PROJECT | {"name": "", "tests/conftest.py": conftest, "tests/test_db.py": tests}


def read_until(process, text):
    seen = ""
    while text not in seen:
        line = process.stderr.readline()
        assert line, seen
        seen += line
    return seen


def test_a_suite_waits_for_its_run_in_another_worktree(project, sandbox, tmp_path):
    project.publish(with_database("def test_db(wait_for):\n    wait_for('go')\n"))
    project.git("worktree", "add", "-qb", "two", str(tmp_path / "two"))
    other = Project(tmp_path / "two").write({"calc.py": CALC + "# two\n"})
    first = project.write({"calc.py": CALC + "# one\n"}).spawn("verify")
    wait_for(mark("database").exists)
    second = other.spawn("verify")
    read_until(second, "is waiting for 'test'")
    mark("go").touch()
    for process in (first, second):
        assert "error" not in process.communicate()[1]
        assert process.returncode == 0


def test_a_failed_gate_is_reported_while_another_still_runs(project):
    contract = '[gates.lint]\nrun = "./lint.sh"\n[gates.slow]\nrun = "./slow.sh"\n'
    slow = script(f"until [ -e {mark('go')} ]; do sleep 0.02; done")
    project.publish(
        {".lot/contract.toml": contract, "lint.sh": script("! grep bad a"), "slow.sh": slow, "a": ""}
    )
    running = project.write({"a": "a bad line\n"}).spawn("verify")
    try:
        early = read_until(running, "✗")
    finally:
        mark("go").touch()
    assert "'lint' failed" in early
    assert "".join(filter(None, running.communicate())).count("a bad line") == 1
    assert running.returncode == 1


def test_a_failed_gate_ends_a_long_suite_after_its_clean_up(project):
    tests = """\
import time, pytest, calc

@pytest.mark.parametrize("number", range(30))
def test_db(number):
    time.sleep(0.1)
"""
    lint = script(
        f"grep -q bad calc.py || exit 0; until [ -e {mark('database')} ]; do sleep 0.02; done; exit 1"
    )
    contract = TEST_GATE + '[gates.lint]\nrun = "./lint.sh"\n'
    project.publish(with_database(tests) | {".lot/contract.toml": contract, "lint.sh": lint})
    project.passes("verify")
    failed = project.write({"calc.py": CALC + "# bad\n"}).stops("exit-status", "done", "-m", "Work")
    assert [(gate["name"], gate["outcome"]) for gate in failed["gates"]] == [
        ("test", "not-run"),
        ("lint", "fail"),
    ]
    assert failed.codes == {"exit-status"}
    assert not mark("database").exists()


@pytest.mark.needs("ssh-keygen")
def test_the_runs_behind_a_failed_lot_are_not_signalled(project, sandbox):
    # The first lot fails once the second has its database, and the second takes a while to drop it.
    tests = """\
import os, time

def test_db(wait_for):
    if open("name").read():
        time.sleep(2)
    elif os.path.exists("bad"):
        wait_for("begun")
        assert False
"""
    project.publish(with_database(tests))
    project.git("switch", "-qc", "bad")
    project.commit({"bad": ""})
    project.git("switch", "-qc", "good", "origin/main")
    project.commit({"name": "2"})
    running = project.spawn("land", "--adopt", "--jobs", "2", "bad", "good")
    wait_for(mark("database2").exists)
    mark("begun").touch()
    running.communicate()
    assert project.remote.git("show", "main:name") == "2"
    assert not list(Path.home().glob("database*"))


def test_a_landing_names_a_test_that_passed_at_its_second_attempt(project):
    luck = f"""\
import os

def test_luck():
    if os.path.exists(path := {str(mark("unlucky"))!r}):
        os.remove(path)
        assert False
"""
    project.publish(PYTEST_PROJECT | {"tests/test_luck.py": luck})
    project.commit({"calc.py": CALC + "# edited\n"})
    mark("unlucky").touch()
    landed = project.run("git", "lot", "land", "--adopt")
    assert "flaky: tests/test_luck.py::test_luck" in landed.stdout + landed.stderr
