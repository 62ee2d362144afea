"""The work is held to the base's tests."""

import os
from pathlib import Path

import pytest
from support import BROKEN_CALC, CALC, CALC_TESTS, PYTEST_PROJECT, gated, script

TESTS = "tests/test_calc.py"
WEAK = CALC_TESTS.replace("== 3", "is not None")
SKIPPED = "import pytest\n" + CALC_TESTS.replace("def test_zero", "@pytest.mark.skip\ndef test_zero")
SHORTER = CALC_TESTS.partition("\n\ndef test_zero")[0]


@pytest.fixture
def calc(project):
    project.publish(PYTEST_PROJECT)
    return project


def test_a_new_test_file_needs_no_replay(calc):
    answer = calc.write({"tests/test_more.py": "def test_more(): pass\n"}).passes("verify")
    assert (answer.ran, answer["tests_changed"]) == ([("test", "candidate"), ("test", "base")], [])
    assert answer["gates"][0]["tests"]["passed"] == 3


def test_renames_and_refactors_pass_and_are_shown(calc):
    calc.done(
        {TESTS: None, "tests/test_sum.py": CALC_TESTS.replace("test_add", "test_sum"), "calc.py": CALC + "\n"}
    )
    assert calc.git("log", "-1", "--format=%(trailers:key=Lot-Tests-Changed,valueonly)").strip() == TESTS


@pytest.mark.slow
@pytest.mark.parametrize("base", [CALC, BROKEN_CALC], ids=["green", "red"])
def test_a_weakened_test_does_not_stand_in_for_its_original(project, base):
    project.publish(PYTEST_PROJECT | {"calc.py": base})
    answer = project.write({"calc.py": BROKEN_CALC, TESTS: WEAK}).stops("original-test-failed", "verify")
    assert (answer.exit_code, answer["problems"][0]["test"]) == (1, f"{TESTS}::test_add")


def test_a_failure_reads_at_a_glance(calc):
    calc.write({"calc.py": BROKEN_CALC, TESTS: WEAK})
    done = calc.run("git", "lot", "verify", check=False)
    assert "✗ test, original tests" in done.stdout
    assert "assert -1 == 3" in done.stdout
    assert f"error: '{TESTS}' was edited, and its original no longer passes" in done.stderr
    assert f'git lot revise -m "<why>" {TESTS}' in done.stderr
    assert "1 failed" in calc.run("git", "lot", "show", "--log", "test").stdout
    assert "2 passed" in calc.run("git", "lot", "show", "--log", "test:candidate").stdout


def test_a_test_may_not_be_skipped_or_dropped(calc):
    assert calc.write({TESTS: SKIPPED}).lot("verify").codes == {"test-skipped"}
    assert calc.write({TESTS: SHORTER}).lot("verify").codes == {"tests-decreased"}


def test_cases_that_the_code_generates_may_not_vanish(project):
    tests = "import pytest, calc\n@pytest.mark.parametrize('n', calc.CASES)\ndef test_n(n): pass\n"
    project.publish(PYTEST_PROJECT | {"calc.py": "CASES = [1, 2]\n", TESTS: tests})
    assert project.write({"calc.py": "CASES = [1, 3]\n"}).lot("verify").codes == {"test-missing"}
    assert project.revise()["lost"] == [f"{TESTS}::test_n[2]"]
    project.passes("verify")


def test_old_skips_are_allowed_unless_strict(project):
    project.publish(PYTEST_PROJECT | {TESTS: SKIPPED})
    assert project.passes("verify")["skipped"] == [f"{TESTS}::test_zero"]
    project.publish({".lot/contract.toml": '[gates.test]\nrun = "pytest"\nstrict = true\nmin_passed = 2\n'})
    assert project.lot("verify").codes == {"test-skipped", "too-few-tests"}


@pytest.mark.slow
def test_the_replay_stands_in_for_a_base_that_does_not_load(project):
    project.publish(PYTEST_PROJECT | {"calc.py": "syntax error"})
    project.write({"calc.py": CALC, TESTS: SHORTER}).stops("tests-decreased", "verify")
    project.done({TESTS: CALC_TESTS})
    assert "stands in" in project.passes("show")["receipt"]["predicate"]["lot"]["notes"][0]


def test_kept_bytecode_is_never_stale(project, sandbox):
    # Python would take its bytecode for current if a same-size file had the same whole second.
    age = "import os; os.utime('calc.py', (1e9, 1e9))\n"
    project.publish(PYTEST_PROJECT | {"conftest.py": age})
    project.passes("verify")
    project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")
    project.write({"calc.py": None}).stops("tests-incomplete", "verify")


def test_damaged_bytecode_changes_no_verdict(calc):
    calc.passes("verify")
    (compiled,) = Path(os.environ["GIT_LOT_CACHE_DIR"]).glob("*/*/checkouts/*/tree/__pycache__/calc.*")
    compiled.write_bytes(compiled.read_bytes()[:20])
    calc.passes("verify", "--no-cache")


def test_a_gate_script_is_protected(project):
    project.publish(gated("grep -q one a.txt"))
    project.write({"a.txt": "two", "check.sh": script("true")}).stops("original-test-failed", "verify")


def test_a_chain_of_links_is_protected_and_never_written_through(project):
    project.write(PYTEST_PROJECT | {TESTS: "", "shared/cases.py": CALC_TESTS}).write({TESTS: None})
    (project / "middle.py").symlink_to("shared/cases.py")
    (project / TESTS).symlink_to("../middle.py")
    project.publish({})
    project.write({"calc.py": BROKEN_CALC, "shared/cases.py": WEAK}).stops("original-test-failed", "verify")
    project.write({"shared/cases.py": CALC_TESTS, "middle.py": None}).write({"middle.py": WEAK})
    project.stops("original-test-failed", "verify")
    assert (project / "shared/cases.py").read_text() == CALC_TESTS


def test_red_needs_a_new_failing_assertion_and_nothing_else(calc):
    red = ("verify", "--expect", "red")
    calc.stops("not-red", *red)
    calc.write({"tests/test_new.py": "def test_new(): pass\n"}).stops("not-red", *red)
    calc.write({"tests/test_new.py": "def test_new(): missing()\n"}).stops("wrong-red", *red)
    calc.write({"tests/test_new.py": "def test_new(): assert 0\n"}).passes(*red)
    calc.stops("test-failed", "done", "-m", "x")
    calc.write({TESTS: SHORTER}).stops("test-missing", *red)
    calc.write({TESTS: CALC_TESTS, "calc.py": CALC + "\n"}).stops("wrong-red", *red)


@pytest.mark.parametrize("command", [(), ("--test-command", "pytest -q")], ids=["detected", "chosen"])
@pytest.mark.slow
def test_starting_in_a_package_exempts_no_other_that_is_changed(project, command):
    project.publish({f"{name}/{path}": text for name in "abc" for path, text in PYTEST_PROJECT.items()})
    project.passes("start", "--package", "a", *command)
    assert {gate["name"] for gate in project.write({"a/x": ""}).passes("verify")["gates"]} == {"test"}
    answer = project.write({"b/calc.py": BROKEN_CALC}).stops("test-failed", "verify")
    assert {gate["name"] for gate in answer["gates"]} == {"test", "test-b"}
    project.done({"b/calc.py": CALC + "\n"})
    stricter = CALC_TESTS + "def test_length():\n    assert open('calc.py').read().count('\\n') == 2\n"
    project.clone("other").publish({f"b/{TESTS}": stricter})
    project.stops("test-failed", "land", "--accept-revisions")


def test_starting_in_a_package_does_not_exempt_the_root(project):
    project.publish(PYTEST_PROJECT | {"a/pyproject.toml": "", "a/test_a.py": "def test_a(): pass\n"})
    project.passes("start", "--package", "a")
    answer = project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")
    assert answer["problems"][0]["gate"] == "test.outside"
