"""`verify --watch` answers each save, and leaves the whole run ready for `done`."""

import json
import os
import pty
import signal
from contextlib import contextmanager

from support import BROKEN_CALC, CALC, PYTEST_PROJECT, drained, wait_for

SAME_CALC = CALC.replace("a + b", "b + a")


@contextmanager
def watching(project):
    """Give a function that returns the next result."""
    with project.spawn("verify", "--watch", "--json") as process:
        try:
            yield lambda: json.loads(process.stdout.readline())
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert process.returncode == -signal.SIGINT


def summary(result):
    return result["verdict"], "quick" if result["partial"] else "whole"


def test_each_save_gets_the_quick_answer_and_a_green_one_the_whole_run(project):
    project.publish(PYTEST_PROJECT)
    with watching(project) as result:
        assert [summary(result()), summary(result())] == [("pass", "quick"), ("pass", "whole")]
        project.write({"calc.py": BROKEN_CALC})
        assert summary(result()) == ("fail", "quick")
        project.write({"__pycache__/ignored": "", "calc.py": BROKEN_CALC})
        project.write({"calc.py": SAME_CALC})
        assert [summary(result()), summary(result())] == [("pass", "quick"), ("pass", "whole")]
        assert not project.passes("done", "-m", "Swap").ran


def test_a_newer_save_ends_a_run_between_tests_and_after_its_clean_up(project, tmp_path):
    log = tmp_path / "log"
    slow = f"""\
import pytest, time
def note(text):
    with open({str(log)!r}, "a") as file: file.write(text)
@pytest.fixture(scope="session")
def database():
    note("up ")
    yield
    note("down ")
@pytest.mark.parametrize("number", range(200))
def test_slow(database, number):
    time.sleep(0.5 * int(open("pause").read()))
"""
    project.publish(PYTEST_PROJECT | {"tests/test_slow.py": slow, "pause": "1"})
    with watching(project) as result:
        wait_for(log.exists)
        project.write({"pause": "0"})
        first = result()
    assert (first["verdict"], first["gates"][0]["tests"]["passed"]) == ("pass", 202)
    assert log.read_text() == "up down up down "


def test_a_terminal_shows_one_screen(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    project.publish(PYTEST_PROJECT)
    ours, theirs = pty.openpty()
    with project.spawn("verify", "--watch", stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        seen = b""
        while b"ready for" not in seen:
            seen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        screen = (seen.decode() + drained(ours)).rpartition("\x1b[2J")[2]
    assert screen.count("2 passed") == 1


def test_it_ends_when_its_reader_has_gone(project):
    project.publish(PYTEST_PROJECT)
    with project.spawn("verify", "--watch", "--json") as process:
        process.stdout.close()
        assert process.wait(30) == -signal.SIGTERM
