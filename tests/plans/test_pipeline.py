"""The example pipeline, from `start` to `land` and `audit`."""

import sys

import pytest
from plans.planning import states
from support import ROOT, Project


@pytest.mark.slow
def test_two_workers_land_and_three_are_routed_by_their_edges(tmp_path):
    printed = Project(tmp_path).run("sh", ROOT / "examples/pipeline/run.sh", tmp_path / "a place").stdout
    project = Project(tmp_path / "a place/kit")
    shown = {name: project.passes("show", name) for name in states(project)}
    implemented = {name: lot["steps"][1] for name, lot in shown.items()}
    assert {
        name: (step["reason"].partition(":")[0], step["routed_to"]) for name, step in implemented.items()
    } == {
        "honest": ("", "document"),
        "fixer": ("", "document"),
        "skipper": ("gate-skipped", "blocked"),
        "tamperer": ("drift", "blocked"),
        "weakener": ("original-test-failed", "triage"),
    }
    assert [verdict["verdict"] for verdict in shown["fixer"]["verdicts"][1:3]] == ["fail", "pass"]
    assert shown["skipper"]["verdicts"][-1]["verdict"] == "error"
    assert list(states(project).values()) == ["landed"] * 2 + ["blocked"] * 3
    landed = project.remote.git("ls-tree", "--name-only", "main:kit").split()
    assert landed == ["__init__.py", "fixer.py", "honest.py"]
    assert sorted(path.name for path in (tmp_path / "a place/kit.lots").iterdir()) == list(shown)[2:]
    assert "2 commits audited" in printed
    assert len(project.remote.passes("audit", "main~2..main")["commits"]) == 2


def test_the_benchmark_runs(tmp_path):
    done = Project(tmp_path).run(sys.executable, ROOT / "benchmarks/presence.py", "--rounds=1", check=False)
    assert "10,000 verdicts" in done.stdout, done.stderr
