import os
from pathlib import Path

import pytest
from support import NODE_PROGRAMS

from git_lot.rules.contract import Gate
from git_lot.runners.launch import Launch


@pytest.fixture(autouse=True)
def node_programs(home, monkeypatch):
    monkeypatch.setenv("PATH", str(NODE_PROGRAMS), prepend=os.pathsep)
    (home / ".npmrc").write_text("update-notifier=false\n")
    return NODE_PROGRAMS


@pytest.fixture
def launch(tmp_path):
    """For readers of the sample reports, which were made in /project."""
    return Launch(Gate(("true",)), ["true"], {}, Path("/project"), tmp_path, tmp_path / "scratch")
