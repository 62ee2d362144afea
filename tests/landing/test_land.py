"""One clone, one remote: moved targets, conflicts, stacks, adoption, backports and dry runs."""

import pytest
from landing.releasing import (
    NOTES,
    faults,
    files_in,
    forge,
    lot_on,
    move_target,
    picky,
    plain_on,
    receipt,
    refs,
    states,
    subjects,
    tip,
)
from support import gated, script


def test_an_unmoved_target_gets_the_very_commit_and_runs_no_gate(project, base):
    commit = lot_on(project, "topic", {"b": "b"})
    assert project.passes("land").ran == []
    assert tip(project.remote) == commit
    assert receipt(project.remote, commit)["subject"][0]["digest"] == {"gitTree": tip(project, "HEAD^{tree}")}
    before = refs(project.remote)
    assert states(project.passes("land")) == ["already-landed"]
    assert refs(project.remote) == before


def test_a_moved_target_is_judged_again_and_the_branch_follows(project, base):
    project.git("config", "author.name", "Another Author")
    commit = lot_on(project, "topic", {"b": "b"})
    project.git("config", "--unset", "author.name")
    moved = move_target(project, {"c": "c"})
    project.write({"a.txt": "an edit in progress\n"})
    assert project.passes("land").ran == [("check", "landing")]
    kept = "--format=%an %ad %s %(trailers:key=Lot-Key)"
    assert project.remote.git("log", "-1", kept, "main") == project.git("log", "-1", kept, commit)
    assert (tip(project.remote, "main^"), tip(project, "topic")) == (moved, tip(project.remote))
    assert project.git("status", "--short") == " M a.txt"
    project.clone("fresh").passes("audit", f"{moved}..main")


def test_a_branch_stays_where_following_would_disturb_an_edit(project, base):
    commit = lot_on(project, "topic", {"b": "b"})
    move_target(project, {"a.txt": "theirs\n"})
    project.write({"a.txt": "mine\n"})
    assert "git rebase" in project.passes("land")["notes"][0]
    assert (tip(project, "topic"), (project / "a.txt").read_text()) == (commit, "mine\n")
    landed = tip(project.remote)
    project.git("restore", "a.txt")
    assert states(project.passes("land")) == ["already-landed"]
    assert tip(project, "topic") == tip(project.remote) == landed


def test_what_fails_with_the_others_work_does_not_land(project, base):
    commit = lot_on(project, "topic", {"left": ""})
    moved = move_target(project, {"right": ""})
    assert project.stops("exit-status", "land").exit_code == 1
    assert (refs(project.remote, NOTES), tip(project.remote), tip(project, "topic")) == ("", moved, commit)


def test_the_rules_are_those_of_the_landing_parent(project, base):
    lot_on(project, "topic", {"ci/job": "x"})
    moved = move_target(project, picky('frozen = ["ci/"]'))
    project.stops("frozen-path", "land")
    assert tip(project.remote) == moved


def test_a_conflict_is_named_and_its_hint_works(project, base):
    lot_on(project, "topic", {"a.txt": "mine\n"})
    moved = move_target(project, {"a.txt": "theirs\n"})
    assert [problem["path"] for problem in project.stops("conflict", "land")["problems"]] == ["a.txt"]
    assert (tip(project.remote), project.git("status", "--short")) == (moved, "")
    project.git("rebase", "-q", "-Xtheirs", "origin/main")
    project.stops("evidence-mismatch", "land")
    project.passes("land", "--adopt")
    assert project.remote.git("show", "main:a.txt") == "mine"


def test_of_several_stacks_the_good_lots_land_and_each_failure_is_named(project, base):
    lot_on(project, "one", {"left": ""}, {"b": "b"})
    stacked = lot_on(project, "two", {"c": "c"}, {"right": ""}, {"d": "d"})
    plain = plain_on(project, "three", {"e": "e"})
    lot_on(project, "four", {"f": "f"}, start="one")
    answer = project.stops("exit-status", "land", "one", "two", "three", "four")
    assert faults(answer) == {
        tip(project, "two^"): {"exit-status"},
        stacked: {"parent-failed"},
        plain: {"no-evidence"},
    }
    assert subjects(project.remote, f"{base}..main") == ["one 0", "one 1", "two 0", "four 0"]
    assert (tip(project, "two"), tip(project, "four")) == (stacked, tip(project.remote))
    project.remote.passes("audit", f"{base}..main")


def test_each_commit_of_a_stack_must_pass_not_only_the_last(project, base):
    lot_on(project, "topic", {"left": ""}, {"left": None, "b": "b"})
    moved = move_target(project, {"right": ""})
    assert states(project.stops("exit-status", "land")) == ["failed", "failed"]
    assert tip(project.remote) == moved


def test_adopt_judges_and_seals_each_commit_as_it_stands(project, base):
    lot_on(project, "topic", {"b": "b"})
    project.write({"b": "amended"}).git("commit", "-qa", "--amend", "--no-edit")
    project.commit({"c": "c"}, "Plain\n\nSigned-off-by: Test <test@example.invalid>")
    bad = project.commit({"bad": ""})
    assert faults(project.stops("exit-status", "land", "--adopt")) == {bad: {"exit-status"}}
    assert (files_in(project.remote), tip(project, "topic")) == ({"b", "c"}, bad)
    assert "Test" in project.remote.git("log", "-1", "--format=%(trailers:key=Signed-off-by)", "main")
    assert project.remote.git("log", "-1", "--format=%B", "main^").count("Lot-Key") == 1
    landed = tip(project.remote)
    assert states(project.lot("land", "--adopt")) == ["already-landed", "already-landed", "failed"]
    assert tip(project.remote) == landed
    project.remote.passes("audit", f"{base}..main")


def test_a_merge_never_lands(project, base):
    plain_on(project, "side", {"b": "b"})
    project.git("switch", "-q", "-c", "topic", "origin/main")
    project.git("merge", "-q", "--no-ff", "--no-commit", "side")
    merge = project.commit({"bad": ""})
    assert faults(project.stops("no-evidence", "land", "--adopt")) == {merge: {"no-evidence"}}
    assert ("bad" in files_in(project.remote), tip(project, "topic")) == (False, merge)


def test_a_forged_receipt_spares_no_gate(project, base):
    forge(project, lot_on(project, "topic", {"b": "b"}), files={"bad": ""})
    project.stops("exit-status", "land")
    assert tip(project.remote) == base


@pytest.mark.slow
def test_pick_backports_only_what_is_named_by_that_branchs_rules(project, base):
    project.git("push", "-q", "origin", "HEAD:refs/heads/release")
    release = move_target(project, {"check.sh": script("test ! -e feature")}, "release")
    last = lot_on(project, "topic", {"feature": ""}, {"fix": "1"}, {"fix": "2"})
    project.passes("land")
    project.stops("exit-status", "land", "--pick", "--to", "release", "topic~2")
    conflict = project.stops("conflict", "land", "--pick", "--to", "release", "topic")
    assert "cherry-pick" in conflict["problems"][0]["hint"]
    for expected in ("landed", "already-landed"):
        assert states(project.passes("land", "--pick", "--to", "release", "topic~2..topic")) == [expected] * 2
    assert subjects(project.remote, f"{release}..release") == ["topic 1", "topic 2"]
    assert tip(project.remote) == tip(project, "topic") == last
    project.remote.passes("audit", f"{release}..release")


@pytest.mark.slow
def test_a_dry_run_moves_nothing_and_foretells_the_landing(project, base):
    lot_on(project, "one", {"left": ""})
    lot_on(project, "two", {"right": ""})
    lot_on(project, "three", {"b": "b"})
    lot_on(project, "twin", {"b": "b"})
    before = refs(project.remote), refs(project, "refs/heads", "refs/notes")
    dry = project.lot("land", "--dry-run", "one", "two", "three", "twin")
    assert (refs(project.remote), refs(project, "refs/heads", "refs/notes")) == before
    assert states(dry) == ["would-land", "failed", "would-land", "already-landed"]
    assert [landing["commit"] for landing in dry["landings"]] == [tip(project, "one"), None, None, None]
    real = project.lot("land", "one", "two", "three", "twin")
    assert states(real) == ["landed", "failed", "landed", "already-landed"]
    assert (dry.exit_code, faults(dry), dry["tree"]) == (1, faults(real), tip(project.remote, "main^{tree}"))
    assert real.ran == [("check", "landing")]  # The one that failed.


@pytest.mark.slow
def test_a_batch_is_gated_once_and_each_receipt_names_the_judged_tree(project, base):
    names = [f"lot{number}" for number in range(4)]
    lot_on(project, names[0], {names[0]: ""})
    for name in names[1:]:
        plain_on(project, name, {name: ""})
    assert project.passes("land", "--batch", "--adopt", *names).ran == [("check", "landing")]
    commits = project.remote.git("rev-list", f"{base}..main").split()
    judged = [receipt(project.remote, commit)["predicate"]["lot"]["judged_tree"] for commit in commits]
    assert judged == [tip(project.remote, "main^{tree}")] * 4
    project.remote.passes("audit", f"{base}..main")
    # A release cut in mid-batch is a tree that no gate saw.
    assert faults(project.remote.lot("audit", f"{base}..main^")) == {commits[1]: {"no-evidence"}}
    project.remote.passes("audit", "--rerun", f"{base}..main~3")


def test_a_failing_batch_is_bisected(project, base):
    names = ["b", "left", "c", "bad", "d", "e", "right", "f"]
    commits = {name: plain_on(project, name, {name: ""}) for name in names}
    on_bad = plain_on(project, "on-bad", {"g": ""}, start="bad")
    answer = project.stops("exit-status", "land", "--batch", "--adopt", *names, "on-bad")
    assert faults(answer) == {
        commits["bad"]: {"exit-status"},
        commits["right"]: {"exit-status"},
        on_bad: {"parent-failed"},
    }
    assert subjects(project.remote, f"{base}..main") == ["b", "left", "c", "d", "e", "f"]
    project.remote.passes("audit", f"{base}..main")


def test_a_lot_that_edits_a_protected_file_is_in_no_batch(project, base):
    plain_on(project, "one", {"b": ""})
    weakened = plain_on(project, "two", {"check.sh": script("true"), "bad": ""})
    plain_on(project, "three", {"c": ""})
    answer = project.lot("land", "--batch", "--adopt", "one", "two", "three")
    assert faults(answer) == {weakened: {"original-test-failed"}}
    assert files_in(project.remote) == {"b", "c"}


def test_a_named_lot_keeps_its_gates_scope_and_needs(project):
    plan = '[lots.first]\n[lots.second]\nneeds = ["first"]\nscope = ["src/"]\n'
    plan += '[lots.second.gates.own]\nrun = "./own.sh"\n'
    project.publish(gated(gate=plan) | {"own.sh": script("test ! -e late")})

    def named(branch, name, files):
        plain_on(project, branch, files)
        project.git("commit", "-q", "--amend", "-m", f"{branch}\n\nLot-Plan: {name}")

    named("second", "second", {"src/b": ""})
    named("wide", "second", {"b": ""})
    named("first", "first", {"late": ""})
    project.stops("not-actionable", "land", "--adopt", "second")
    answer = project.lot("land", "--adopt", "first", "second", "wide")
    assert faults(answer) == {tip(project, "second"): {"exit-status"}, tip(project, "wide"): {"out-of-scope"}}
    assert "src/b" not in files_in(project.remote)


def test_a_trailer_written_by_hand_skips_no_flow(project):
    flow = '[lots.parser]\nflow = "own"\n[flows.own]\nreview = { expect = "opinion", pass = "done" }\n'
    base = project.publish(gated(gate=flow))
    project.commit({"b": "b"}, "Parse\n\nLot-Plan: parser")
    project.stops("flow-unfinished", "land", "--adopt")
    assert tip(project.remote) == base


def test_uncommitted_work_is_not_taken_for_a_landing(project, base):
    project.write({"b": "b"}).stops("nothing-to-land", "land")


def test_a_target_that_is_not_there_is_never_created(project, base):
    lot_on(project, "topic", {"b": "b"})
    project.stops("no-target", "land", "--to", "mian")
    project.stops("not-found", "land", "tpoic")
    project.remote.git("branch", "-m", "main", "trunk")
    project.stops("no-target", "land", "--adopt")
    assert project.remote.git("branch", "--format=%(refname:short)") == "trunk"


def test_secrets_reach_no_object_of_the_remote(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret-of-the-environment")
    project.publish(gated('echo "$TOKEN"; echo "$TOKEN" | tr s S >&2', gate='env = ["TOKEN"]'))
    lot_on(project, "topic", {"b": "b"})
    move_target(project, {"c": "c"})
    answer = project.passes("land")
    everything = project.remote.git("cat-file", "--batch-all-objects", "--batch")
    assert "in-toto" in everything
    assert "3cret" not in everything + str(answer)
    assert str(project.root) not in everything
