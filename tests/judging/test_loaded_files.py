"""What the judge makes of the files that runs loaded."""

import pytest
from runners.projects import PYTEST

PASS_ALL = "def pytest_pyfunc_call():\n    return True\n"
CHECKS = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\npython_files = ["check_*.py"]\n',
    "calc.py": PYTEST.code,
    "check_calc.py": PYTEST.tests,
    ".lot/contract.toml": 'gates.test.run = "pytest"\n',
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
}


def test_a_test_of_any_name_is_replayed_listed_and_revised(project):
    project.publish(CHECKS)
    project.write(PYTEST.broken | {"check_calc.py": PYTEST.tests.replace("== 3", "== -1")})
    assert project.stops("original-test-failed", "verify")["tests_changed"] == ["check_calc.py"]
    assert [item["path"] for item in project.revise()["revision"]["paths"]] == ["check_calc.py"]
    project.done({})
    assert "Lot-Tests-Changed: check_calc.py" in project.git("log", "-1")


@pytest.mark.slow
def test_a_red_stage_takes_a_test_of_any_name(project):
    project.publish(CHECKS)
    project.write({"check_new.py": "def test_new():\n    assert 1 == 2\n"}).passes(
        "verify", "--expect", "red"
    )


def test_a_new_test_can_not_mend_the_code_for_the_old_ones(project):
    project.publish(PYTEST.files)
    new = {"tests/test_aaa.py": "import calc\ndef test_new(): pass\n"}
    assert ("test", "replay") not in project.write(new).passes("verify").ran
    assert ("test", "replay") in project.write(PYTEST.harmless).passes("verify").ran
    mending = {"tests/test_aaa.py": "import calc\ncalc.add = lambda a, b: a + b\ndef test_new(): pass\n"}
    project.write(PYTEST.broken | mending).stops("original-test-failed", "verify")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tests", "code"),
    [
        ("def test_add():\n    assert pytest.importorskip('calc').add(1, 2) == 3\n", "test-skipped"),
        (
            "calc = pytest.importorskip('calc')\ndef test_add():\n    assert calc.add(1, 2) == 3\n",
            "test-missing",
        ),
    ],
)
def test_a_new_test_can_not_keep_an_old_one_from_being_skipped(project, tests, code):
    other = {"tests/test_other.py": "def test_other(): pass\n"}
    project.publish(PYTEST.files | other | {PYTEST.tests_path: "import pytest\n" + tests})
    stub = "import sys\nsys.modules['absent'] = sys\ndef test_new(): pass\n"
    project.write({"calc.py": "import absent\n" + PYTEST.code, "tests/test_aaa.py": stub})
    assert "without the new 'tests/test_aaa.py'" in project.stops(code, "verify")["problems"][0]["message"]
    project.revise("tests/test_aaa.py")
    project.passes("verify")


@pytest.mark.slow
def test_a_changed_harness_must_still_report_a_failure(project):
    project.publish(PYTEST.files)
    project.write({"tests/conftest.py": PASS_ALL}).stops("tests-incomplete", "verify")
    project.done({"tests/conftest.py": "import pytest\n@pytest.fixture\ndef one():\n    return 1\n"})
    assert project.passes("land").ran == []


@pytest.mark.slow
def test_an_old_module_that_becomes_harness_is_put_back(project):
    project.publish(PYTEST.files | {"conftest.py": "from given import *\n", "given.py": "X = 1\n"})
    project.write(PYTEST.broken | {"given.py": PASS_ALL}).stops("original-test-failed", "verify")


@pytest.mark.slow
def test_broken_code_can_not_be_passed_off_as_harness(project):
    project.publish(PYTEST.files)
    naming = {"conftest.py": "pytest_plugins = ['calc']\n"}
    project.write(PYTEST.broken | PYTEST.editing("== 3", "!= 9") | naming).stops(
        "original-test-failed", "verify"
    )


@pytest.mark.slow
def test_code_that_is_named_like_a_test_is_not_put_back(project):
    config = '[tool.pytest.ini_options]\npythonpath = ["."]\ntestpaths = ["tests"]\n'
    tests = PYTEST.tests.replace("from calc", "from kit.test_tools")
    files = {"pyproject.toml": config, "kit/__init__.py": "", "kit/test_tools.py": PYTEST.code}
    project.publish(PYTEST.files | files | {PYTEST.tests_path: tests})
    project.write(
        {"kit/test_tools.py": PYTEST.broken["calc.py"], PYTEST.tests_path: tests.replace("== 3", "!= 9")}
    )
    project.stops("original-test-failed", "verify")


@pytest.mark.slow
def test_config_counts_in_any_spelling(project):
    project.publish(PYTEST.files)
    assert project.write({"Pytest.ini": "[pytest]\n"}).passes("verify")["tests_changed"] == ["Pytest.ini"]


@pytest.mark.slow
def test_a_base_that_crashed_is_not_kept_as_the_baseline(project, tmp_path):
    crashing = (
        f"import os\nREADY = True\nif os.path.exists({str(tmp_path / 'unlucky')!r}):\n    os._exit(1)\n"
    )
    tests = "import calc, pytest\ndef test_any(): pass\n"
    tests += "@pytest.mark.skipif(not calc.READY, reason='')\ndef test_ready(): pass\n"
    project.publish(PYTEST.files | {"calc.py": crashing, PYTEST.tests_path: tests})
    (tmp_path / "unlucky").touch()
    project.write({"calc.py": "READY = 1\n"}).lot("verify")
    (tmp_path / "unlucky").unlink()
    project.write({"calc.py": "READY = 0\n"}).stops("test-skipped", "verify")
