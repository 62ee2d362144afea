"""Puts Jest on PATH, makes the world outside the tree, and prints how many lots were judged."""

import os
from collections import Counter

import pytest
from plain_judge.world import open_world
from support import NODE_PROGRAMS


@pytest.fixture(autouse=True)
def node_programs(home, monkeypatch):
    monkeypatch.setenv("PATH", str(NODE_PROGRAMS), prepend=os.pathsep)
    (home / ".npmrc").write_text("update-notifier=false\naudit=false\nfund=false\n")


@pytest.fixture
def world(home, tmp_path, monkeypatch):
    with open_world(tmp_path.resolve() / "world") as world:
        monkeypatch.setenv("PATH", str(world.program.parent), prepend=os.pathsep)
        yield world


def pytest_terminal_summary(terminalreporter):
    counts = Counter()
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        counts.update(dict(report.user_properties).get("agreed", {}))
    if not counts:
        return
    lots = sum(count for name, count in counts.items() if ": lot " in name)
    terminalreporter.section(f"{lots} lots got the plain judge's verdict")
    for name, count in sorted(counts.items()):
        terminalreporter.line(f"{count:5}  {name}")
