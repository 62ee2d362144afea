import os
import pty

from git_lot.cli.live import LiveProgress
from git_lot.cli.output import Output


def test_a_terminal_shows_each_activity_on_its_own_line(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("git_lot.repo.locks._listeners", [])
    screen, terminal = pty.openpty()
    with open(terminal, "w", encoding="utf-8") as stream:
        progress, shown = LiveProgress(Output(stream)), b""
        with progress.activity("lint [bold]"), progress.activity("test"):
            while b"test" not in shown:
                shown += os.read(screen, 4096)
    os.close(screen)
    first, second = shown.decode().splitlines()[:2]
    assert "lint [bold]" in first
    assert "test" in second


def test_a_terminal_shows_an_early_failure_in_the_rows_that_vanish(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("git_lot.repo.locks._listeners", [])
    screen, terminal = pty.openpty()
    with open(terminal, "w", encoding="utf-8") as stream:
        progress, shown = LiveProgress(Output(stream)), b""
        with progress.activity("suite"):
            progress.failure("test_a", "a.py:1: KeyError\n\x02a.py:1\x03")
            while b"suite" not in shown:
                shown += os.read(screen, 4096)
    os.close(screen)
    assert shown.decode().splitlines()[0].endswith("  ✗ 'test_a' failed  a.py:1: KeyError")
