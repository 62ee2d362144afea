"""A failure that the base shares says so, and names what the gate asked for."""

from runners.projects import PYTEST
from support import gated


def test_a_test_that_needs_an_ignored_file(project):
    tests = "def test_settings():\n    assert open('.e' + 'nv').read()\n"
    project.publish(PYTEST.files | {"tests/test_settings.py": tests, ".gitignore": ".env\n__pycache__\n"})
    notes = project.write({".env": "KEY=1", "notes": ""}).stops("test-failed", "verify")["notes"]
    assert notes == [
        "'test' fails on the base too, in the same test",
        "'test' asked for .env, which you have and gates don't get",
        "if it passes by hand, find what it lacks: git lot doctor test",
        'if you run the tests in another way: git lot init --test-command "<command>"',
    ]
    notes = project.write(PYTEST.broken).stops("test-failed", "verify")["notes"]
    assert notes[0] == "1 of the 2 failing tests of 'test' failed on the base too"


def test_a_failure_that_the_work_caused_blames_nothing_else(project):
    project.publish(PYTEST.files)
    assert project.write(PYTEST.broken).stops("test-failed", "verify")["notes"] == []


def test_a_gate_with_no_tests(project):
    project.publish(gated("test -e good"))
    notes = project.write({"notes": ""}).stops("exit-status", "verify")["notes"]
    assert "fails on the base too" in notes[0]
    project.publish({"good": ""})
    (project.root / "good").unlink()
    assert project.stops("exit-status", "verify")["notes"] == []


def test_a_virtualenv_that_is_not_ignored_is_named(project):
    project.publish(gated())
    project.write({"my env/pyvenv.cfg": "home = /usr\n", "my env/lib/a.py": ""})
    said = project.run("git", "lot", "verify").stderr
    project.run("sh", "-c", said.partition("to keep it out: ")[2].splitlines()[0])
    assert project.passes("verify")["changed"] == 0
