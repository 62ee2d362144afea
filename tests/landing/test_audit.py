"""`audit` on a range and in a pre-receive hook."""

import hashlib
import shutil

import pytest
from landing.releasing import (
    NOTES,
    add_history,
    faults,
    forge,
    hook,
    lot_on,
    move_target,
    picky,
    plain_on,
    push_plainly,
    set_note,
    subjects,
    tip,
    url_clone,
)
from support import ROOT, gated

pytestmark = pytest.mark.needs("ssh-keygen")


@pytest.mark.slow
def test_each_fault_is_named_with_its_commit(project):
    base = project.publish(picky('frozen = ["ci/"]'))
    honest = lot_on(project, "topic", {"honest": ""})
    expected = {}

    def sealed():
        return project.done({f"lot{len(expected)}": ""})

    expected[project.commit({"plain": ""})] = "no-evidence"
    push_plainly(project)
    sealed()
    project.write({"honest": "amended"}).git("commit", "-qa", "--amend", "--no-edit")
    expected[tip(project, "HEAD")] = "evidence-mismatch"
    push_plainly(project)
    expected[swapped := sealed()] = "evidence-mismatch"
    project.git("notes", "--ref=lot", "copy", "-f", honest, swapped)
    expected[missing := sealed()] = "no-evidence"
    project.git("notes", "--ref=lot", "remove", missing)
    expected[oversized := sealed()] = "evidence-mismatch"
    set_note(project, oversized, " " * 16_000_001)
    for code, edit, files in [
        ("frozen-path", lambda evidence: None, {"ci/job": ""}),
        ("newer-format", lambda evidence: evidence.update(version=2), {}),
        ("evidence-mismatch", lambda evidence: evidence.update(contract="0" * 64), {}),
        ("evidence-mismatch", lambda evidence: evidence.update(gates=[]), {}),
        ("evidence-mismatch", lambda evidence: evidence.update(gates="all of them"), {}),
        ("evidence-mismatch", lambda evidence: evidence["gates"][0].update(outcome="fail"), {}),
        ("evidence-mismatch", lambda evidence: evidence["gates"][0].update(tree=evidence["base_tree"]), {}),
        ("evidence-mismatch", lambda evidence: evidence.update(key="another lot's"), {}),
    ]:
        expected[forge(project, sealed(), edit, files)] = code
    push_plainly(project)
    for repository in (project.remote, project.clone("fresh")):
        answer = repository.lot("audit", f"{base}..main")
        assert faults(answer) == {commit: {code} for commit, code in expected.items()}
        assert [row["commit"] for row in answer["commits"] if row["verdict"] == "pass"] == [honest]
    assert not (project.remote / "lot").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "note", ["", "[]", "[" * 100_000, '{"predicate": {"lot": {"version": "1"}}}', "\udcff"], ids=len
)
def test_a_receipt_that_is_none_is_refused_and_can_be_adopted(project, base, note):
    commit = lot_on(project, "topic", {"b": "b"})
    note += "\n"
    named = project.git("log", "-1", "--format=%(trailers:key=Lot-Evidence,valueonly)").strip()
    digest = hashlib.sha256(note.encode(errors="surrogateescape")).hexdigest()
    message = project.git("log", "-1", "--format=%B", commit).replace(named, digest)
    project.git("commit", "-q", "--amend", "-m", message)
    set_note(project, "HEAD", note)
    project.stops("evidence-mismatch", "land")
    project.passes("land", "--adopt")
    project.remote.passes("audit", f"{base}..main")


def test_only_a_rerun_finds_an_unsigned_receipt_that_lies(project, base):
    forged = forge(project, lot_on(project, "topic", {"b": "b"}), files={"bad": ""})
    push_plainly(project)
    assert project.remote.passes("audit", f"{base}..main")["commits"][0]["how"] == "receipt"
    assert faults(project.remote.lot("audit", "--signed", f"{base}..main")) == {forged: {"unsigned"}}
    assert faults(project.remote.lot("audit", "--rerun", f"{base}..main")) == {forged: {"exit-status"}}


def test_a_contract_changed_in_the_range_binds_the_commits_after_it(project, base):
    lot_on(project, "topic", {"ci/job": "1"})
    project.write(picky('frozen = ["ci/"]')).revise(".lot/")
    project.done({})
    forged = forge(project, project.done({"b": "b"}), files={"ci/job": "2"})
    assert faults(project.lot("audit", f"{base}..")) == {forged: {"frozen-path"}}


def test_a_merge_cannot_choose_older_rules(project):
    lax = project.publish(gated())
    strict = project.publish(picky())
    plain_on(project, "topic", {"bad": ""}, start=lax)
    project.git("merge", "-q", "-s", "ours", strict)
    merge = tip(project, "HEAD")
    assert faults(project.lot("audit", "--rerun", f"{strict}..")) == {merge: {"original-test-failed"}}


def test_a_range_that_cannot_be_read_never_passes(project, base):
    lot_on(project, "topic", {"b": "b"}, {"c": "c"})
    project.passes("land")
    for words in (["no-such..main"], ["a.txt"], ["--", "--all"], ["HEAD:a.txt"], [""]):
        project.stops("not-found", "audit", *words)
    url_clone(project, "shallow", "--depth=1").stops("not-found", "audit", "main")
    assert project.remote.lot("audit", "--pre-receive", input="nonsense\n").exit_code == 2


@pytest.mark.slow
def test_a_long_history_with_wrong_dates_is_no_obstacle(project, base):
    lot_on(project, "topic", {"b": "b"})
    moved = add_history(project.remote, 5000)
    project.passes("land")
    assert len(faults(project.remote.lot("audit", f"{base}..main"))) == 5000
    project.remote.passes("audit", f"{moved}..main")


def refused(project, *refspecs):
    before = project.remote.git("for-each-ref")
    done = project.run("git", "push", "origin", *refspecs, check=False)
    assert (done.returncode, project.remote.git("for-each-ref")) == (1, before), done.stderr
    return done.stderr


@pytest.mark.slow
def test_the_example_hook_lets_in_only_what_landed_by_the_rules(project, base):
    shutil.copy(ROOT / "examples/pre-receive", project.remote / "hooks")
    first = lot_on(project, "topic", {"b": "b"})
    assert "no-evidence" in refused(project, "HEAD:main")
    project.git("push", "-q", "origin", "HEAD:main", NOTES)
    project.git("push", "-q", "origin", "HEAD:refs/heads/release/1")
    project.done({"c": "c"})
    project.passes("land")
    assert subjects(project.remote, f"{base}..main") == ["topic 0", "Work"]

    project.commit({"plain": ""})
    project.git("push", "-q", "origin", "HEAD:refs/heads/free")
    for branch in ("main", "release/1", "release/2"):
        assert "no-evidence" in refused(project, f"HEAD:refs/heads/{branch}")
    project.git("notes", "--ref=lot", "remove", first)
    for refspec in (f"+{first}:main", ":release/1", NOTES, f":{NOTES}"):
        assert "target-rewritten" in refused(project, refspec)


def test_a_hook_that_reruns_the_gates_stops_a_forgery(project, base):
    hook(project.remote, "pre-receive", "exec git lot audit --pre-receive --rerun")
    lot_on(project, "topic", {"b": "b"})
    move_target(project, {"c": "c"})
    project.passes("land")
    forge(project, project.done({"d": "d"}), files={"bad": ""})
    assert "exit-status" in refused(project, "HEAD:main", NOTES)
