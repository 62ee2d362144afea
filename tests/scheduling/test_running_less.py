"""What `verify` need not run, and what it runs first. Each test of these projects notes that it ran."""

import socket
from pathlib import Path

import pytest
from support import BROKEN_CALC, CALC, PYTEST_PROJECT

from git_lot.scheduling.cores import usable_cores

pytestmark = pytest.mark.slow

ADD = "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n"


def suite(**tests):
    conftest = f"""\
def pytest_runtest_call(item):
    with open({str(Path.home() / "ran")!r}, "a") as ran:
        ran.write(item.name + "\\n")
"""
    files = {f"tests/test_{name}.py": text for name, text in tests.items()}
    return PYTEST_PROJECT | {"tests/test_calc.py": ADD, "tests/conftest.py": conftest} | files


def ran():
    """Since the last call."""
    file = Path.home() / "ran"
    names = sorted(file.read_text().split()) if file.exists() else []
    file.unlink(missing_ok=True)
    return names


def waiting(name):
    """A test that takes long once the file `slow` exists, and else just long enough to count as slow."""
    slow = str(Path.home() / "slow")
    return f"import os, time\n\ndef test_{name}():\n    time.sleep(20 if os.path.exists({slow!r}) else 3)\n"


def slow_down():
    (Path.home() / "slow").touch()


def test_the_base_is_run_only_if_a_listed_test_no_longer_runs(project):
    skipped = "import calc, pytest\n\ndef test_maybe():\n    if calc.skip:\n        pytest.skip()\n"
    marked = "import pytest\n\n@pytest.mark.skip\ndef test_never():\n    pass\n"
    project.publish(suite(maybe=skipped, never=marked) | {"calc.py": CALC + "skip = False\n"})
    project.write({"calc.py": CALC + "skip = False  # edited\n"}).passes("verify")
    assert ran() == ["test_add", "test_maybe"]
    assert project.write({"calc.py": CALC + "skip = True\n"}).lot("verify").codes == {"test-skipped"}
    assert ran() == ["test_add", "test_add", "test_maybe", "test_maybe"]


def test_a_test_that_the_base_skips_may_be_made_to_run(project):
    skipped = "import pytest\n\n@pytest.mark.skip\ndef test_later():\n    pass\n"
    project.publish(suite(later=skipped))
    project.write({"tests/test_later.py": "def test_later():\n    pass\n"}).passes("verify")


def test_a_replay_leaves_out_what_the_change_cannot_reach(project):
    project.publish(suite(other="def test_other():\n    pass\n"))
    project.passes("verify")
    ran()
    project.write({"calc.py": CALC + "# edited\n", "tests/test_calc.py": ADD.replace("== 3", "> 0")}).passes(
        "verify"
    )
    assert ran() == ["test_add", "test_add", "test_other"]
    project.write({"calc.py": CALC.replace("a + b", "a * b")}).stops("original-test-failed", "verify")


def test_a_failure_ends_the_run_and_says_how_to_repeat_it(project, sandbox):
    project.publish(suite(z=waiting("z")))
    project.passes("verify")
    ran()
    failed = project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "done", "-m", "Work")
    assert ran() == ["test_add"]
    assert (failed["gates"][0]["why"], failed.codes) == ("stopped early", {"test-failed"})
    assert failed["problems"][0]["hint"].endswith("git lot run test -- tests/test_calc.py::test_add")


def test_a_failure_that_the_base_shares_ends_nothing(project):
    old = "def test_old():\n    assert False\n"
    project.publish(suite(a=old, b=waiting("b")))
    failed = project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")
    assert [item["test"].split("::")[1] for item in failed["problems"]] == ["test_add", "test_old"]


@pytest.mark.parametrize("gate", ["", "exclusive = true"])
def test_the_tests_that_reach_the_change_go_first(project, gate):
    contract = f'[gates.test]\nrun = "python3 -m pytest"\n{gate}\n'
    project.publish(suite(a=waiting("a")) | {".lot/contract.toml": contract})
    project.passes("verify")
    slow_down()
    failed = project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")
    assert failed["gates"][0]["why"] == "stopped early"
    assert failed["problems"][0]["message"].endswith("when run alone")


def test_a_test_that_needs_those_before_it_does_not_fail_for_going_first(project):
    first = waiting("a") + "    os.environ['READY'] = '1'\n"
    project.publish(suite(a=first))
    project.passes("verify")
    answer = project.write(
        {"tests/test_z.py": "import os\n\ndef test_z():\n    assert os.environ['READY']\n"}
    ).passes("verify")
    assert answer["flaky"] == []


def test_quick_is_advice(project):
    project.publish(suite(other="def test_other():\n    pass\n"))
    project.passes("verify")
    ran()
    assert project.write({"calc.py": CALC.replace("a + b", "b + a")}).passes("verify", "--quick")["partial"]
    assert ran() == ["test_add"]
    assert project.passes("status")["last_verdict"] is None
    project.passes("done", "-m", "Work")
    assert ran() == ["test_add", "test_other"]
    project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify", "--quick")


def test_a_split_gate_runs_each_test_once_and_is_whole_where_order_matters(project):
    contract = '[gates.test]\nrun = "python3 -m pytest"\nsplit = true\n'
    project.publish(suite(other="def test_other():\n    pass\n") | {".lot/contract.toml": contract})
    assert project.passes("verify")["gates"][0]["why"] == "first run"
    ran()
    gate = project.write({"calc.py": CALC + "# edited\n"}).passes("verify")["gates"][0]
    assert (gate["tests"]["passed"], ran()) == (2, ["test_add", "test_other"])
    assert gate["why"].startswith("in 2 parts" if usable_cores() > 1 else "the tree changed")
    assert project.passes("done", "-m", "Work").ran == []
    assert len(project.passes("show", "--tests")["inventory"]["test"]) == 2
    log = project.run("git", "lot", "show", "--log", "test").stdout
    assert "test_calc.py" in log and "test_other.py" in log
    project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")

    needs_calc = "import sys\n\ndef test_other():\n    assert 'calc' in sys.modules\n"
    project.publish({"calc.py": CALC, "tests/test_other.py": needs_calc})
    project.write({"calc.py": CALC + "# again\n"}).passes("verify")


def test_the_parts_of_a_candidate_are_reused_after_its_replay(project):
    contract = '[gates.test]\nrun = "python3 -m pytest"\nsplit = true\n'
    project.publish(
        suite(other="def test_other():\n    pass\n") | {".lot/contract.toml": contract, "notes.txt": "a"}
    )
    project.passes("verify")
    project.done({"calc.py": CALC + "# edited\n", "tests/test_calc.py": ADD + "# edited\n"})
    project.passes("land")
    assert project.write({"notes.txt": "b"}).passes("verify").ran == []


def test_init_splits_a_suite_that_gains_by_it(project):
    project.publish(suite(a=waiting("a"), b=waiting("b")))
    assert ("split = true" in project.passes("init")["contract"]) == (usable_cores() > 1)


def test_init_does_not_try_the_parts_of_a_suite_that_calls_a_server(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"import socket\nsocket.create_connection({server.getsockname()}).close()\n"
        project.publish(suite(a=call + waiting("a"), b=waiting("b")))
        assert "split" not in project.passes("init")["contract"]


def test_a_renamed_function_is_one_problem(project):
    project.publish(suite())
    project.write({"calc.py": CALC.replace("add", "plus"), "tests/test_calc.py": ADD.replace("add", "plus")})
    assert [item["code"] for item in project.lot("verify")["problems"]] == ["original-test-failed"]


def test_an_original_that_fails_alone_spares_verify_every_whole_run_but_not_done(project):
    project.publish(suite(a=waiting("a")))
    project.passes("verify")
    ran()
    project.write(
        {"calc.py": CALC.replace("a + b", "a * b"), "tests/test_calc.py": ADD.replace("== 3", "== 2")}
    )
    failed = project.stops("original-test-failed", "verify")
    assert [problem["path"] for problem in failed["problems"]] == ["tests/test_calc.py"]
    assert ran() == ["test_add", "test_add"]
    project.stops("original-test-failed", "done", "-m", "Work")
    assert ran().count("test_a") == 2


def test_a_long_suite_that_leaves_cores_idle_is_told_of_split_once(project):
    sleeping = "import time, calc\n\ndef test_waits():\n    time.sleep(3)\n"
    project.publish(suite(a=sleeping, b=sleeping))
    notes = project.passes("verify")["notes"]
    assert any("'git lot init' will try 'split'" in note for note in notes) == (usable_cores() > 1)
    assert project.write({"calc.py": CALC + "# edited\n"}).passes("verify")["notes"] == []


def test_a_reformatted_test_is_no_older_version(project):
    project.publish(suite())
    project.done(
        {"tests/test_calc.py": ADD.replace("add(1, 2)", "add(\n        1,  # one\n        2,\n    )")}
    )
    answer = project.write({"calc.py": CALC + "# edited\n"}).passes("verify")
    assert answer.ran == [("test", "candidate")]
