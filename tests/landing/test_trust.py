"""What another clone's word is worth: revisions, approvals and verifiers' evidence."""

import os
import pty
import time
from pathlib import Path

import pytest
from landing.releasing import (
    faults,
    files_in,
    forge,
    lot_on,
    make_key,
    move_target,
    picky,
    push_plainly,
    sign_as,
    tip,
)
from support import gated, script

pytestmark = [pytest.mark.slow, pytest.mark.needs("ssh-keygen")]

FROZEN = 'frozen = ["ci/"]\n'
PLAN = "[lots.parser]\napproval = true\n[lots.other]\napproval = true\n"


def trusting(role, key, more=""):
    return picky(FROZEN, f'{more}[trust]\n{role} = ["{key}"]\n')


def revised_lot(project, files=None):
    project.git("switch", "-q", "--no-track", "-c", "topic", "origin/main")
    assert project.write(files or {"ci/job": "new"}).revise(*files or ["ci/job"]).exit_code == 0
    return project.done({})


def offered(project, *options):
    """Another clone that has the lot as origin/topic."""
    project.passes("land", "--review", *options)
    return project.clone("lander")


def test_a_revision_confirmed_at_a_terminal_counts_in_that_clone_only(project):
    base = project.publish(picky(FROZEN))
    project.git("switch", "-q", "-c", "topic")
    project.write({"ci/job": "new"})
    ours, theirs = pty.openpty()
    process = project.spawn("revise", "-m", "On purpose", "ci/job", stdin=theirs, stderr=theirs)
    os.write(ours, b"y\n")
    process.communicate()
    os.close(ours), os.close(theirs)
    project.done({})
    lander = offered(project)
    lander.stops("revision-unaccepted", "land", "origin/topic")
    lander.stops("revision-unaccepted", "verify", "--commit", "origin/topic")
    assert tip(project.remote) == base
    moved = move_target(project, {"b": "b"})
    project.passes("land")
    assert "Lot-Revised: On purpose" in project.remote.git("log", "-1", "main")
    project.remote.passes("audit", f"{moved}..main")


def test_a_revision_survives_a_rebase_and_covers_no_later_edit(project):
    project.publish(picky(FROZEN))
    revised_lot(project)
    lander = offered(project, "--accept-revisions")
    moved = lander.publish({"b": "b"})
    lander.git("cherry-pick", "origin/topic")
    lander.git("branch", "rebased")
    lander.write({"ci/job": "later"}).git("commit", "-qa", "--amend", "--no-edit")
    lander.stops("frozen-path", "land", "--adopt", "--accept-revisions")
    lander.stops("revision-unaccepted", "land", "--adopt", "rebased")
    lander.passes("land", "--adopt", "--accept-revisions", "rebased")
    project.remote.passes("audit", f"{moved}..main")


def test_an_approvers_revision_lands_anywhere_unless_it_is_altered(project):
    base = project.publish(trusting("approvers", make_key("approver")))
    sign_as(project, "approver")
    commit = revised_lot(project)
    lander = offered(project)

    def widen(evidence):
        evidence["revisions"][0]["reason"] = "Something else"

    forged = forge(project, commit, widen)
    project.stops("revision-unaccepted", "land", "--accept-revisions")
    lander.passes("land", "origin/topic")
    project.remote.passes("audit", f"{base}..main")
    project.remote.git("update-ref", "refs/heads/main", base)
    push_plainly(project)
    assert faults(project.remote.lot("audit", f"{base}..main")) == {
        forged: {"revision-unaccepted", "frozen-path"}
    }


def test_keys_come_from_the_target_alone(project):
    old = project.publish(trusting("approvers", make_key("former")))
    sign_as(project, "former")
    revised_lot(project)
    moved = move_target(project, trusting("approvers", make_key("approver")))
    project.git("config", "gpg.ssh.allowedSignersFile", str(Path.home() / "former.pub"))
    project.stops("revision-unaccepted", "land", "--accept-revisions")
    project.stops("revision-unaccepted", "verify", "--commit", "HEAD", "--accept-revisions")
    assert (tip(project.remote), tip(project, "HEAD^")) == (moved, old)


def approved_lot(project, name="parser"):
    project.passes("approve", name, "--for", "1h")
    project.passes("start", name)
    return project.done({name: ""})


def test_an_unsigned_approval_counts_only_where_it_was_given(project):
    base = project.publish(picky(gate=PLAN))
    project.git("switch", "-q", "-c", "topic")
    approved_lot(project)
    lander = offered(project)
    project.passes("approve", "parser", "--revoke")
    project.stops("approval-stale", "land")
    lander.stops("approval-stale", "land", "origin/topic")
    assert tip(project.remote) == base
    moved = lander.publish({"b": "b"})
    lander.passes("approve", "parser", "--for", "1h")
    lander.passes("land", "origin/topic")
    project.remote.passes("audit", f"{moved}..main")


def test_a_signed_approval_travels_and_outlives_the_rebuilding_of_its_base(project):
    project.publish(trusting("approvers", make_key("approver"), PLAN))
    sign_as(project, "approver")
    lot_on(project, "topic", {"below": ""})
    commit = approved_lot(project)
    lander = offered(project)
    moved = lander.publish({"b": "b"})
    lander.passes("land", "origin/topic")
    project.clone("fresh", "--no-local", "--single-branch").passes("audit", f"{moved}..main")

    forged = forge(project, commit, lambda evidence: evidence["approval"].update(expires=2**40), {"c": ""})
    project.passes("approve", "parser", "--revoke")
    project.stops("approval-stale", "land")
    project.stops("approval-stale", "verify", "--commit", "HEAD")
    assert faults(project.lot("audit", "HEAD^!")) == {forged: {"approval-stale"}}


@pytest.mark.parametrize(("signer", "ran"), [("verifier", []), ("stranger", [("check", "landing")])])
def test_only_a_verifiers_evidence_spares_the_gates(project, signer, ran):
    make_key("stranger")
    base = project.publish(trusting("verifiers", make_key("verifier")))
    sign_as(project, signer, commits=True)
    commit = lot_on(project, "topic", {"b": "b"})
    assert offered(project).passes("land", "origin/topic").ran == ran
    assert tip(project.remote) == commit
    assert project.remote.lot("audit", "--signed", f"{base}..main").codes == ({"unsigned"} if ran else set())


def test_a_verifiers_evidence_lasts_a_day(project, monkeypatch):
    project.publish(trusting("verifiers", make_key("verifier")))
    sign_as(project, "verifier", commits=True)
    with monkeypatch.context() as yesterday:
        yesterday.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) - 25 * 3600} +0000")
        lot_on(project, "topic", {"b": "b"})
    assert offered(project).passes("land", "origin/topic").ran == [("check", "landing")]


def test_a_verifiers_evidence_covers_only_the_trees_that_its_gates_saw(project):
    more = 'inputs = ["check.sh", "b"]\n[gates.whole]\nrun = "./whole.sh"\n'
    files = gated(gate=f'{more}[trust]\nverifiers = ["{make_key("verifier")}"]\n')
    project.publish(files | {"whole.sh": script("test ! -e b || test ! -e c")})
    sign_as(project, "verifier", commits=True)
    lot_on(project, "topic", {"b": "b"})
    lander = offered(project)
    lander.publish({"c": "c"})
    assert lander.stops("exit-status", "land", "origin/topic").ran == [("whole", "landing")]
    moved = lander.publish({"c": None, "d": "d"})
    assert lander.passes("land", "origin/topic").ran == [("whole", "landing")]
    project.remote.passes("audit", f"{moved}..main")


def test_a_verifiers_signature_moved_to_other_work_is_worthless(project):
    base = project.publish(trusting("verifiers", make_key("verifier")))
    sign_as(project, "verifier", commits=True)
    honest = lot_on(project, "topic", {"b": "b"})
    sign_as(project, "verifier", commits=False)
    forged = forge(project, honest, files={"bad": ""})
    signature = (
        "gpgsig" + project.git("cat-file", "commit", honest).partition("gpgsig")[2].partition("\n\n")[0]
    )
    raw = project.git("cat-file", "commit", forged).replace("\n\n", f"\n{signature}\n\n", 1) + "\n"
    grafted = project.git("hash-object", "-w", "-t", "commit", "--stdin", input=raw)
    project.git("notes", "--ref=lot", "copy", forged, grafted)
    project.stops("exit-status", "land", grafted)
    assert project.lot("audit", "--signed", f"{grafted}^!").codes == {"evidence-mismatch", "unsigned"}
    assert tip(project.remote) == base


@pytest.mark.parametrize("key", ["~/verifier", "~/verifier.pub"])
def test_a_verifier_signs_what_it_lands_though_the_target_has_not_moved(project, key):
    base = project.publish(trusting("verifiers", make_key("verifier")))
    lot_on(project, "topic", {"b": "b"})
    sign_as(project, key.removeprefix("~/"), commits=True)
    project.passes("land")
    assert [row["how"] for row in project.remote.passes("audit", "--signed", f"{base}..main")["commits"]] == [
        "verifier"
    ]


def test_a_signer_that_fails_lands_nothing(project, base):
    lot_on(project, "topic", {"b": "b"})
    move_target(project, {"c": "c"})
    sign_as(project, "absent", commits=True)
    project.stops("signing-failed", "land")
    assert files_in(project.remote) == {"c"}


def test_done_signs_its_revision_as_an_approver(project):
    base = project.publish(trusting("approvers", make_key("approver")))
    project.git("switch", "-qc", "topic")
    project.write({"ci/job": "new"}).stops("unsigned", "done", "--revise", "On purpose")
    sign_as(project, "approver")
    project.passes("done", "--revise", "On purpose")
    offered(project).passes("land", "origin/topic")
    project.remote.passes("audit", f"{base}..main")
