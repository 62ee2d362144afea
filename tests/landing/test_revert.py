"""`revert`."""

import os
import pty

import pytest
from landing.releasing import files_in, lot_on, picky, receipt, tip
from support import PYTEST_PROJECT, belongings, drained, files_of

FEATURE = {"m.py": "v = 1\n", "tests/test_m.py": "import m\n\n\ndef test_v():\n    assert m.v == 1\n"}


def test_a_lot_goes_with_its_test_and_its_contract_and_other_work_stays(project):
    contract = '[gates.test]\nrun = "python3 -m pytest"\n'
    base = project.publish(PYTEST_PROJECT | {".lot/contract.toml": contract})
    project.write(FEATURE | {".lot/contract.toml": contract + "timeout = 60\n"}).revise(".lot/")
    project.done({}, "Feature")
    project.passes("land", "--accept-revisions")
    lot = tip(project.remote)

    project.write({"calc.py": "unfinished", "notes": "mine"})
    made = project.passes("revert", lot, "-m", "Too slow")["commit"]
    assert tip(project, "HEAD^{tree}") == tip(project, f"{base}^{{tree}}")
    assert project.git("status", "--porcelain") == " M calc.py\n?? notes"
    message = f'Revert "Feature"\n\nToo slow\n\nThis reverts commit {lot}.\n'
    assert project.git("log", "-1", "--format=%B").startswith(message)
    (revision,) = receipt(project, made)["predicate"]["lot"]["revisions"]
    assert [item["path"] for item in revision["paths"]] == [".lot/contract.toml", "tests/test_m.py"]
    assert project.passes("revert", lot)["commit"] == made

    project.git("stash", "-qu")
    project.stops("revision-unaccepted", "land")
    project.passes("land", "--accept-revisions")
    row = project.remote.passes("audit", f"{base}..main")["commits"][-1]
    assert (row["reverts"], row["revisions"][0]["lost"]) == ([lot], 1)
    assert row["revisions"][0]["accepted"][0]["how"] == "landing"


def test_what_cannot_be_reverted_changes_nothing(project, base):
    def refused(code, revision):
        before = files_of(project), project.git("status", "--porcelain"), belongings(project)[2]
        project.stops(code, "revert", revision)
        assert (files_of(project), project.git("status", "--porcelain"), belongings(project)[2]) == before

    project.publish({"bad": ""})
    mended = project.publish({"bad": None, "b": "1\n"})
    refused("exit-status", mended)
    last = project.publish({"b": "2\n", "c": ""})
    refused("conflict", mended)
    refused("not-found", "no-such")
    refused("usage", f"{last}..{base}")
    project.write({"b": "3\n"})
    refused("conflict", last)
    project.write({"b": "2\n", "staged": ""}).git("add", "staged")
    refused("conflict", last)
    project.commit()
    refused("prior-commit", last)
    project.git("switch", "-q", "--detach", base)
    refused("not-found", last)


@pytest.mark.slow
@pytest.mark.parametrize("left", ["checkout -q HEAD~ -- .", "restore -s HEAD~ b"])
def test_a_revert_that_was_killed_half_way_can_be_run_again(project, base, left):
    project.publish({"b": "1", "c": "1"})
    project.publish({"b": "2", "c": "2"})
    project.git(*left.split())
    project.passes("revert", "HEAD")
    assert (project.git("diff", "HEAD~2", "HEAD"), project.git("status", "--porcelain")) == ("", "")


def test_a_reverted_lot_has_not_landed_until_the_revert_is_reverted(project):
    def states():
        return [row["state"] for row in project.passes("status")["plan"]]

    def revert(revision):
        project.passes("revert", revision)
        project.passes("land")

    project.publish(picky(gate='[lots.a]\n[lots.b]\nneeds = ["a"]'))
    project.git("switch", "-qc", "topic")
    project.passes("start", "a")
    project.done({"a": ""})
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "--no-edit", "topic")
    project.git("push", "-q", "origin", "main")
    assert states() == ["landed", "ready"]
    revert("HEAD")
    assert (states(), files_in(project.remote)) == (["ready", "waiting"], set())
    revert("HEAD")
    assert (states(), files_in(project.remote)) == (["landed", "ready"], {"a"})
    revert("HEAD")
    project.passes("start", "a")
    project.done({"again": ""})
    assert states() == ["done", "ready"]


def test_at_a_terminal_the_revision_is_confirmed_or_nothing_happens(project):
    def answered(answer):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        process = project.spawn("revert", "HEAD", stdin=theirs, stderr=theirs)
        os.close(theirs)
        assert "-new job" in drained(ours)
        process.communicate()
        return process.returncode

    project.publish(picky('frozen = ["ci"]'))
    last = project.publish({"ci": "new job\n"})
    assert (answered(b"n\n"), tip(project, "HEAD"), project.git("status", "--porcelain")) == (3, last, "")
    assert answered(b"y\n") == 0
    project.passes("land")
    (row,) = project.passes("audit", f"{last}..")["commits"]
    assert row["revisions"][0]["accepted"] == [{"by": row["author"], "how": "terminal"}]


def test_a_range_goes_back_as_one_lot(project, base):
    lot_on(project, "topic", {"b": ""}, {"c": ""})
    project.passes("land")
    project.passes("revert", f"{base}..")
    assert project.git("log", "-1", "--format=%s") == 'Revert "topic 1" and 1 more'
    assert files_in(project, "HEAD") == set()
