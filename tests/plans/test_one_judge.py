"""The plan's rules hold on every way to a verdict."""

import pytest
from plans.planning import plan, start_in_worktree
from support import PYTEST_PROJECT

LOTS = """
[lots.first]
[lots.later]
needs = ["first"]
[lots.staged]
flow = "f"
[flows.f]
review = { expect = "opinion", pass = "done" }
"""


@pytest.mark.slow
@pytest.mark.parametrize("name, code", [("later", "not-actionable"), ("staged", "flow-unfinished")])
def test_a_typed_trailer_is_held_to_its_needs_and_flow(project, name, code):
    project.publish(plan(LOTS))
    project.commit({"b": ""}, f"Work\n\nLot-Plan: {name}")
    project.stops(code, "verify", "--commit", "HEAD")
    project.stops(code, "audit", "--rerun", "origin/main..HEAD")
    project.stops(code, "land", "--adopt")
    project.stops(code, "done", "--squash")


def test_a_need_may_come_in_the_same_range(project):
    project.publish(plan(LOTS))
    for name in ("first", "later"):
        project.passes("start", name)
        project.done({name: ""})
    project.passes("verify", "--commit", "HEAD")
    project.passes("audit", "--rerun", "origin/main..HEAD")


def test_a_started_lots_work_does_not_land_as_a_plain_commit(project):
    project.publish(plan('[lots.pay]\nscope = ["pay"]'))
    there = start_in_worktree(project, "pay")
    commit = there.commit({"other": ""})
    there.stops("prior-commit", "land", "--adopt")
    there.git("switch", "-q", "--detach", "HEAD~")
    project.stops("prior-commit", "land", "--adopt", "--pick", commit)
    project.commit({"unrelated": ""})
    project.passes("land", "--adopt")


def test_revise_runs_no_gate_without_an_approval(project, tmp_path):
    contract = '[gates.test]\nrun = "pytest"\n[lots.one]\napproval = true\n'
    marking = {"conftest.py": f"open({str(tmp_path / 'ran')!r}, 'w').close()", ".lot/contract.toml": contract}
    project.publish(PYTEST_PROJECT | marking)
    project.passes("start", "one")
    answer = project.write({"tests/test_calc.py": "def test_other(): pass\n"}).revise()
    assert (answer["verdict"], answer["lost"], (tmp_path / "ran").exists()) == ("pass", [], False)
    project.passes("approve", "one")
    assert len(project.revise()["lost"]) == 2
