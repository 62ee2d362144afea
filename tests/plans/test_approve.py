"""Approvals end with their time, base and contract, and no gate outlives one."""

import time

import pytest
from plans.planning import answer_of, codes, held_gate, plan, route, start_in_worktree
from support import wait_for

pytestmark = pytest.mark.needs("ssh-keygen")

LOT = "[lots.a]\napproval = true\n"


def approval(project):
    return project.passes("status")["plan"][0]["approval"]


def test_no_gate_runs_without_an_approval_and_the_flow_goes_on_with_one(project):
    project.publish(plan(LOT))
    a = start_in_worktree(project, "a").write({"a.txt": "two\n"})
    assert "have it approved: ask a person" in a.passes("next")["notes"][0]
    assert a.stops("approval-stale", "verify")["gates"] == []
    assert route(a) == ("error", "approval-stale", "blocked")
    project.passes("approve", "a")
    assert approval(project) == "current"
    assert a.passes("next", "--retry")["stage"] == "work"
    a.passes("verify")
    project.passes("approve", "a", "--revoke")
    a.stops("approval-stale", "done")


def test_an_approval_ends_with_its_base_and_its_contract(project):
    project.publish(plan(LOT))
    project.passes("approve", "a")
    project.publish({"a.txt": "two\n"})
    assert approval(project) == "needed"
    project.passes("start", "a")
    project.stops("approval-stale", "verify")
    project.passes("approve", "a")
    project.write(plan(LOT + 'scope = ["/b.txt"]\n') | {"a.txt": "two\n"}).revise(".lot/")
    project.stops("approval-stale", "verify")
    assert project.passes("approve", "a")["approval"]["scope"] == ["/b.txt"]
    assert approval(project) == "current"
    project.passes("verify")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_an_approval_that_ends_during_a_gate_stops_the_next_and_the_commit(project, tmp_path, ending):
    gate, begun, go = held_gate(tmp_path)
    second = '[gates.second]\nrun = "./second.sh"\nafter = ["check"]\n' if ending == "revoked" else ""
    files = {"check.sh": gate, "second.sh": f"#!/bin/sh\ntouch {tmp_path}/second\n"}
    base = project.publish(plan(second + LOT) | files)
    project.passes("start", "a")
    project.passes("approve", "a")
    slow = project.write({"a.txt": "two\n"}).spawn("done", "--json")
    wait_for(begun.exists)
    if ending == "revoked":
        project.passes("approve", "a", "--revoke")
    else:
        expires = project.passes("approve", "a", "--for", "1s")["approval"]["expires"]
        wait_for(lambda: time.time() > expires)
    go.touch()
    assert codes(answer_of(slow)) == {"approval-stale"}
    assert project.git("rev-parse", "HEAD") == base
    assert not (tmp_path / "second").exists()


def test_revoking_after_the_commit_stops_the_landing_until_it_is_approved_again(project):
    project.publish(plan(LOT))
    project.passes("approve", "a", "--for", "1h")
    start_in_worktree(project, "a").done({"a.txt": "two\n"})
    project.publish({"b.txt": ""})
    project.passes("approve", "a", "--for", "2h")
    project.passes("approve", "a", "--revoke")
    project.stops("approval-stale", "land", "lot/a")
    project.passes("approve", "a")
    project.passes("land", "lot/a")


def test_only_an_approver_can_approve(project, tmp_path):
    for name in ("approver", "worker"):
        project.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name)
    project.publish(plan(f'{LOT}[trust]\napprovers = ["{(tmp_path / "approver.pub").read_text().strip()}"]'))
    project.git("config", "gpg.format", "ssh")
    project.git("config", "user.signingKey", str(tmp_path / "worker"))
    project.passes("start", "a")
    project.stops("unsigned", "approve", "a")
    project.stops("approval-stale", "verify")
    project.git("config", "user.signingKey", str(tmp_path / "approver"))
    project.passes("approve", "a")
    project.done({"a.txt": "two\n"})


def test_what_cannot_be_approved(project):
    project.publish(plan(LOT))
    project.stops("not-actionable", "approve", "typo")
    project.stops("not-actionable", "approve", "typo", "--revoke")
    for duration in ("8", "-1h", "0s"):
        assert project.stops("usage", "approve", "a", f"--for={duration}").exit_code == 2
    assert approval(project) == "needed"
