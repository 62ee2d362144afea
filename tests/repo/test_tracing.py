import os
import re

import pytest
from support import gated

from git_lot.repo import tracing
from git_lot.repo.git import Git


def test_the_trace_times_steps_and_processes_on_standard_error(project):
    project.publish(gated())
    traced = project.passes("verify", env=os.environ | {"GIT_LOT_TRACE": "1"}).stderr
    steps = re.findall(r"^trace: +\d+\.\d ms  (.*)", traced, re.MULTILINE)
    assert {"snapshot", "checkout: sweep", "gate process: check.sh", "git write-tree"} <= set(steps)
    assert "trace:" not in project.passes("verify", env=os.environ | {"GIT_LOT_TRACE": "0"}).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "url", ["https://me:p@ss@host/r", "https://token@host/r", "https://host/r?key=secret"]
)
def test_the_trace_leaves_out_credentials(local, monkeypatch, url):
    steps = []
    monkeypatch.setattr(tracing, "_listeners", [lambda step, _: steps.append(step)])
    Git.at(local.root).configured("http.extraHeader=secret").run("remote", "add", "origin", url)
    assert steps == ["git remote add origin https://host/r"]
