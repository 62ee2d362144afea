"""`done --revise`."""

import pytest
from commands.test_revise import NEW_BEHAVIOUR, TESTS, at_terminal
from support import BROKEN_CALC, CALC, CALC_TESTS, PYTEST_PROJECT, gated

SNAPSHOT_TEST = """\
from calc import add


def test_snapshot():
    assert str(add(1, 2)) == open("tests/snapshots/sum.txt").read()
"""
CHANGES = {
    "rename": ({}, {"calc.py": CALC.replace("add", "plus"), TESTS: CALC_TESTS.replace("add", "plus")}),
    "snapshot": (
        {TESTS: SNAPSHOT_TEST, "tests/snapshots/sum.txt": "3"},
        {"calc.py": BROKEN_CALC, "tests/snapshots/sum.txt": "-1"},
    ),
    "deleted test": ({}, {TESTS: CALC_TESTS.partition("\n\ndef test_zero")[0]}),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", CHANGES)
def test_it_asks_once_and_the_work_lands(project, tmp_path, kind):
    base, change = CHANGES[kind]
    counter = f"open({str(tmp_path / 'runs')!r}, 'a').write('.')\n"
    project.publish(PYTEST_PROJECT | base | {"conftest.py": counter})
    status, seen = at_terminal(project.write(change), b"y\n", "done", "--revise", "On purpose")
    assert (status, seen.count("[y/N]"), "diff --git a/tests/" in seen) == (0, 1, True), seen
    # The work and the base; and the base again, to see whether a lost test's id changes from run to run.
    assert len((tmp_path / "runs").read_text()) == (2 if kind == "snapshot" else 3)
    project.passes("land")
    message = project.remote.git("log", "-1", "--format=%B", "main")
    assert message.startswith("On purpose\n")
    assert "Lot-Revised: On purpose" in message


@pytest.mark.parametrize(
    ("change", "question"),
    [
        (NEW_BEHAVIOUR, f"Accept the change to '{TESTS}'? [y/N]"),
        (CHANGES["deleted test"][1], "that a test no longer runs? [y/N]"),
    ],
)
def test_the_question_is_about_the_changed_test(project, change, question):
    project.publish(PYTEST_PROJECT)
    assert question in at_terminal(project.write(change), b"n\n", "done", "--revise", "On purpose")[1]


def test_added_tests_need_no_revision(project):
    project.publish(PYTEST_PROJECT)
    project.write({TESTS: CALC_TESTS + "\n\ndef test_two():\n    assert add(1, 1) == 2\n"})
    answer = project.passes("done", "--revise", "Needless")
    assert (answer["created"], answer["revised"], answer["tests_changed"]) == (True, [], [TESTS])
    project.passes("land")


def test_it_releases_an_older_version(project):
    project.publish(PYTEST_PROJECT)
    project.done({TESTS: CALC_TESTS.replace("== 3", "!= 0")})
    project.passes("land")
    project.write({"calc.py": BROKEN_CALC}).stops("original-test-failed", "done", "-m", "Subtract")
    assert at_terminal(project, b"y\n", "done", "-m", "Subtract", "--revise", "On purpose")[0] == 0
    project.passes("land")


def test_nothing_is_left_of_work_that_fails_or_is_declined(project):
    project.publish(PYTEST_PROJECT)
    project.write({TESTS: NEW_BEHAVIOUR[TESTS]})
    status, seen = at_terminal(project, b"y\n", "done", "--revise", "Too early")
    assert (status, "[y/N]" in seen) == (1, False)
    assert at_terminal(project.write(NEW_BEHAVIOUR), b"n\n", "done", "--revise", "Declined")[0] == 3
    shown = project.passes("status")
    assert (shown["revised"], shown["last_verdict"], shown["sealed"]) == ([], None, [])


def test_without_a_terminal_staged_work_is_committed_for_the_lander_to_accept(project):
    project.publish(gated(contract='frozen = ["ci/"]') | {"ci/a": "", "ci/b": ""})
    plain = project.write({"a.txt": "two\n"}).passes("done", "--revise", "Needless")
    assert (plain["created"], plain["revised"]) == (True, [])
    project.write({"ci/a": "new", "ci/b": "new"}).git("add", "ci/a")
    project.stops("usage", "done", "--staged", "--revise", " ")
    answer = project.passes("done", "--staged", "--revise", "On purpose")
    assert (answer["revised"], answer.ran) == (["On purpose"], [("check", "candidate")])
    project.stops("frozen-path", "done", "-m", "The rest")
    project.stops("revision-unaccepted", "land")
    project.passes("land", "--accept-revisions")
    contract = (project / ".lot/contract.toml").read_text()
    project.write({".lot/contract.toml": f"{contract}timeout = 9\n"})
    assert project.stops("frozen-path", "done", "--revise", "Not by name").ran == []
