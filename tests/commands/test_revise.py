import os
import pty
import subprocess

import pytest
from support import BROKEN_CALC, CALC_TESTS, PYTEST_PROJECT, gated, script

TESTS = "tests/test_calc.py"
NEW_BEHAVIOUR = {"calc.py": BROKEN_CALC, TESTS: CALC_TESTS.replace("== 3", "== -1")}


def at_terminal(project, reply, *args):
    ours, theirs = pty.openpty()
    os.write(ours, reply)
    running = project.spawn(*args, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL)
    os.close(theirs)
    seen = b""
    with open(ours, "rb", buffering=0) as terminal:
        try:
            while chunk := terminal.read(4096):
                seen += chunk
        except OSError:
            pass  # Linux's way to say that the other end has closed.
    return running.wait(), seen.decode()


@pytest.fixture
def calc(project):
    project.publish(PYTEST_PROJECT)
    return project.write(NEW_BEHAVIOUR)


@pytest.mark.slow
def test_at_a_terminal_it_shows_the_difference_and_asks(calc):
    status, seen = at_terminal(calc, b"n\n", "revise", "-m", "Subtract")
    assert status == 3
    assert "+    assert add(1, 2) == -1" in seen
    calc.stops("original-test-failed", "verify")
    assert at_terminal(calc, b"y\n", "revise", "-m", "Subtract")[0] == 0
    calc.passes("done", "-m", "x")
    assert "Lot-Revised: Subtract" in calc.git("log", "-1")
    (revision,) = calc.passes("show")["revisions"]
    assert revision["paths"][0]["old"][1] == calc.git("rev-parse", f"HEAD~:{TESTS}")
    calc.passes("land")


@pytest.mark.slow
def test_without_a_terminal_it_needs_current_values(calc):
    calc.stops("revision-stale", "revise", "-m", "x")
    status = calc.passes("status")
    values = ("--previous", status["binding"], "--tree", status["tree"])
    calc.write({"other": ""}).stops("revision-stale", "revise", "-m", "x", *values)
    first = calc.write({"other": None}).passes("revise", "-m", "x", *values)
    assert first["binding"] == calc.passes("status")["binding"] != status["binding"]
    assert calc.passes("revise", "-m", "x", *values)["revision"] == first["revision"]
    calc.stops("revision-stale", "revise", "-m", "another", *values)
    calc.passes("done", "-m", "x")
    calc.stops("revision-unaccepted", "land")
    calc.passes("land", "--accept-revisions")


def test_it_covers_no_later_edit(calc):
    calc.revise()
    calc.passes("verify")
    calc.write({"calc.py": "def add(a, b): return 0\n", TESTS: CALC_TESTS.replace("== 3", "== 0")})
    calc.stops("original-test-failed", "verify")
    calc.revise()
    calc.passes("verify")


@pytest.mark.slow
def test_it_survives_a_rebase_and_an_amend(calc):
    calc.revise()
    calc.passes("done", "-m", "x")
    calc.clone("other").publish({"README": "x"})
    calc.git("pull", "-q", "--rebase", "origin", "main")
    assert calc.passes("done", "--squash")["revised"] == ["On purpose"]
    assert calc.write({"more": ""}).passes("done", "--amend")["revised"] == ["On purpose"]
    assert calc.write({"next": ""}).passes("done", "-m", "y")["revised"] == []


def test_lost_tests_are_accepted_only_for_the_paths_named(project):
    two = {"tests/test_a.py": "def test_a(): pass\n", "tests/test_b.py": "def test_b(): pass\n"}
    project.publish(PYTEST_PROJECT | two)
    project.write(dict.fromkeys(two))
    assert project.revise("tests/test_a.py")["lost"] == ["tests/test_a.py::test_a"]
    project.stops("tests-decreased", "verify")
    assert project.revise()["lost"] == ["tests/test_b.py::test_b"]
    project.passes("done", "-m", "x")
    assert "test_a.py::test_a" not in project.git("notes", "--ref=lot", "show")


@pytest.mark.slow
def test_a_renamed_test_leaves_no_room_to_drop_another(calc):
    calc.write({"tests/test_a.py": "def test_a(): pass\n"}).git("add", "tests/test_a.py")
    calc.git("commit", "-qm", "x")
    calc.git("push", "-q", "origin", "main")
    calc.write({TESTS: NEW_BEHAVIOUR[TESTS].replace("test_add", "test_subtract")}).revise()
    calc.passes("verify")
    calc.write({"tests/test_a.py": None}).stops("tests-decreased", "verify")


@pytest.mark.slow
def test_the_contract_must_be_named(project):
    project.publish(gated("exit 1", contract='frozen = ["ci/"]'))
    project.write({".lot/contract.toml": 'frozen = ["ci/"]\ngates.g.run = "true"\n', "ci/x": ""})
    assert [item["path"] for item in project.revise(".")["revision"]["paths"]] == ["ci/x"]
    project.stops("frozen-path", "verify")
    project.revise(".lot")
    assert project.passes("verify").ran == [("g", "candidate")]


@pytest.mark.slow
def test_an_invalid_contract_can_be_corrected_but_not_accepted(project):
    project.publish({".lot/contract.toml": "gates.g.rnu = 1"})
    project.stops("contract-invalid", "verify")
    assert "contract-invalid" in project.write({".lot/contract.toml": "gates.g.run = 1"}).revise(".lot").codes
    project.write({".lot/contract.toml": 'gates.g.run = "true"'}).revise(".lot")
    project.passes("done", "-m", "x")
    project.passes("land", "--accept-revisions")


@pytest.mark.slow
def test_the_test_command_is_revised_only_without_a_contract(project):
    project.publish({"t.sh": script("true")})
    assert project.revise("--test-command", "./t.sh").exit_code == 0
    project.done({"a": ""})
    project.passes("land", "--accept-revisions")
    project.publish(gated("exit 1"))
    assert project.revise("--test-command", "true").exit_code == 2
    project.stops("exit-status", "verify")


def test_nothing_to_revise(project):
    project.publish(gated())
    assert project.write({"a.txt": ""}).revise().codes == {"nothing-to-revise"}
    assert project.revise("a.txt").codes == {"nothing-to-revise"}


def test_init_writes_the_detected_suite_and_lands(project):
    project.publish(PYTEST_PROJECT)
    assert "pytest" in project.passes("init")["contract"]
    project.passes("init")
    project.git("switch", "-qc", "contract")
    assert project.passes("done", "-m", "Add the contract")["detected"] == {}
    project.passes("land")
    project.stops("not-actionable", "init")


def test_init_in_a_new_repository(local):
    local.stops("no-gates", "init")
    local.write(PYTEST_PROJECT).passes("init")
    assert local.passes("done", "-m", "First")["gates"][0]["tests"]["passed"] == 2
    assert local.git("rev-list", "--count", "HEAD") == "1"
    local.passes("land")
