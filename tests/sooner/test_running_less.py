"""What `verify` need not run, and what it runs first. Each test of these projects notes that it ran."""

import os
from pathlib import Path

import pytest
from support import BROKEN_CALC, CALC, PYTEST_PROJECT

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


def test_the_base_runs_only_the_tests_that_no_longer_do(project):
    skipped = "import calc, pytest\n\ndef test_maybe():\n    if calc.skip:\n        pytest.skip()\n"
    project.publish(suite(maybe=skipped) | {"calc.py": CALC + "skip = False\n"})
    project.write({"calc.py": CALC + "skip = False  # edited\n"}).passes("verify")
    assert ran() == ["test_add", "test_maybe"]
    assert project.write({"calc.py": CALC + "skip = True\n"}).lot("verify").codes == {"test-skipped"}
    assert ran() == ["test_add", "test_maybe", "test_maybe"]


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
    slow_down()
    failed = project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")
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


def test_a_test_that_needs_those_before_it_does_not_fail_for_going_first(project):
    first = waiting("a") + "    os.environ['READY'] = '1'\n"
    project.publish(suite(a=first))
    project.passes("verify")
    answer = project.write(
        {"tests/test_z.py": "import os\n\ndef test_z():\n    assert os.environ['READY']\n"}
    ).passes("verify")
    assert answer["flaky"] == []


def test_a_suite_that_cannot_run_twice_at_once_still_passes(project):
    lock = str(Path.home() / "port")
    holding = f"""\
import fcntl, time, calc

def test_holds():
    with open({lock!r}, "w") as port:
        fcntl.flock(port, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(1.5)
"""
    project.publish(suite(port=holding))
    project.passes("verify")
    edit = {"calc.py": CALC + "# edited\n", "tests/test_port.py": holding.replace("1.5", "1.4")}
    assert project.write(edit).passes("verify")["flaky"] == []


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
    gate = project.write({"calc.py": CALC + "# edited\n"}).passes("verify")["gates"][0]
    assert (gate["tests"]["passed"], ran()) == (2, ["test_add", "test_other"])
    assert gate["why"] == (f"in {os.cpu_count()} parts" if os.cpu_count() > 1 else "first run")
    assert project.passes("done", "-m", "Work").ran == []
    assert len(project.passes("show", "--tests")["inventory"]["test"]) == 2
    project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")

    needs_calc = "import sys\n\ndef test_other():\n    assert 'calc' in sys.modules\n"
    project.publish({"calc.py": CALC, "tests/test_other.py": needs_calc})
    project.write({"calc.py": CALC + "# again\n"}).passes("verify")


def test_the_parts_of_a_candidate_are_reused_after_its_replay(project):
    contract = '[gates.test]\nrun = "python3 -m pytest"\nsplit = true\n'
    project.publish(
        suite(other="def test_other():\n    pass\n") | {".lot/contract.toml": contract, "notes.txt": "a"}
    )
    project.done({"calc.py": CALC + "# edited\n", "tests/test_calc.py": ADD + "# edited\n"})
    project.passes("land")
    assert project.write({"notes.txt": "b"}).passes("verify").ran == []


def test_init_splits_a_suite_that_gains_by_it(project):
    project.publish(suite(a=waiting("a"), b=waiting("b")))
    assert ("split = true" in project.passes("init")["contract"]) == (os.cpu_count() > 1)


def test_a_renamed_function_is_one_problem(project):
    project.publish(suite())
    project.write({"calc.py": CALC.replace("add", "plus"), "tests/test_calc.py": ADD.replace("add", "plus")})
    assert [item["code"] for item in project.lot("verify")["problems"]] == ["original-test-failed"]


def test_an_original_that_fails_ends_the_run_without_a_whole_replay(project):
    project.publish(suite(a="import calc\n" + waiting("a")))
    project.passes("verify")
    slow_down()
    ran()
    project.write(
        {"calc.py": CALC.replace("a + b", "a * b"), "tests/test_calc.py": ADD.replace("== 3", "== 2")}
    )
    project.write({"new.txt": "A new file may reach any test."})
    failed = project.stops("original-test-failed", "verify")
    assert [problem["path"] for problem in failed["problems"]] == ["tests/test_calc.py"]
    assert ran().count("test_a") == 1


def test_a_long_replay_that_failed_is_repeated_by_its_failures_alone(project):
    golden = (
        "import calc\n\ndef test_golden():\n    assert str(calc.add(1, 2)) == open('tests/sum.txt').read()\n"
    )
    project.publish(suite(a="import calc\n" + waiting("a"), calc=golden) | {"tests/sum.txt": "3"})
    project.passes("verify")
    ran()
    project.write({"calc.py": CALC.replace("a + b", "a * b"), "tests/sum.txt": "2"})
    project.stops("original-test-failed", "verify")
    project.stops("original-test-failed", "done", "-m", "Work")
    assert ran().count("test_a") == 2
