"""A base that is red already."""

import pytest
from support import BROKEN_CALC, PYTEST_PROJECT, script

pytestmark = pytest.mark.slow

OLD = "tests/test_old.py::test_old"
RED = PYTEST_PROJECT | {
    "flags.py": "old = other = False\n",
    "tests/test_old.py": "import flags\n\ndef test_old():\n    assert flags.old\n\n"
    "def test_other():\n    assert flags.other\n",
}


def waive(project, *tests):
    status = project.lot("status")
    return project.lot(
        "waive", "-m", "Red on main", "--previous", status["binding"], "--tree", status["tree"], *tests
    )


def waived_in(status):
    return [test for waiver in status["standing_waivers"] for test in waiver["tests"]["test"]]


def test_a_hotfix_lands_and_the_waiver_serves_until_its_test_passes_on_a_base(project):
    project.publish(RED)
    failed = project.write({"flags.py": "old, other = False, True\n"}).stops("test-failed", "verify")
    assert [(item["test"], item["fails_on_base"]) for item in failed["problems"]] == [(OLD, True)]
    assert "git lot waive" in failed["problems"][0]["hint"]

    assert waive(project)["revision"]["waived"] == {"test": [OLD]}
    done = project.passes("done", "-m", "Fix one of two")
    assert (done["waived"], done.ran) == ([OLD], [])
    assert "Lot-Revised: Red on main" in project.git("log", "-1", "--format=%B")
    project.stops("revision-unaccepted", "land")
    project.passes("land", "--accept-revisions")

    project.done({"calc.py": PYTEST_PROJECT["calc.py"] + "# later\n"})
    project.passes("land")
    assert waived_in(project.passes("status")) == [OLD]
    project.clone("auditor").passes("audit", "--rerun", "HEAD~1..HEAD")

    project.done({"flags.py": "old = other = True\n"})
    assert "Lot-Revised" not in project.git("log", "-1", "--format=%B")
    project.passes("land")
    assert waived_in(project.passes("status")) == []
    project.write({"flags.py": "old, other = False, True\n"}).stops("test-failed", "verify")


def test_it_covers_nothing_that_the_work_breaks(project):
    project.publish(RED)
    failed = project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")
    assert [item["fails_on_base"] for item in failed["problems"]] == [False, True, True]
    assert "passes on the base" in failed["problems"][0]["message"]
    assert waive(project, "test_add").codes == {"nothing-to-waive"}
    assert waive(project, "test_old")["revision"]["waived"] == {"test": [OLD]}
    failing = {item["test"] for item in project.stops("test-failed", "verify")["problems"]}
    assert failing == {"tests/test_calc.py::test_add", "tests/test_old.py::test_other"}


def test_the_rest_of_the_command_still_runs(project):
    contract = '[gates.test]\nrun = "./check.sh"\n'
    project.publish(
        RED | {".lot/contract.toml": contract, "check.sh": script("python3 -m pytest && test ! -e bad")}
    )
    assert waive(project).exit_code == 0
    project.write({"bad": ""}).stops("exit-status", "verify")


def test_a_waiver_does_not_hold_on_a_base_where_its_test_passes(project):
    project.publish(RED)
    assert waive(project).exit_code == 0
    project.publish({"flags.py": "old = other = True\n"})
    project.write({"flags.py": "old, other = False, True\n"}).stops("test-failed", "verify")
    assert waived_in(project.passes("status")) == []


@pytest.mark.parametrize("gate", ["strict = true", 'runner = "none"'])
def test_some_gates_honour_none(project, gate):
    project.publish(RED | {".lot/contract.toml": f'[gates.test]\nrun = "python3 -m pytest"\n{gate}\n'})
    assert waive(project).codes == {"nothing-to-waive"}


def test_a_test_that_a_lot_was_started_with_is_its_job(project):
    project.publish(RED)
    project.write({"tests/test_old.py": RED["tests/test_old.py"].replace("flags.old", "flags.old is True")})
    project.passes("start")
    assert waive(project, "test_old").codes == {"nothing-to-waive"}
    assert waive(project)["revision"]["waived"] == {"test": ["tests/test_old.py::test_other"]}
