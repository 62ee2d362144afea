"""What `start` records, and the claim that it takes."""

import shutil

import pytest
from plans.planning import (
    CALC_PLAN,
    DOUBLE,
    RED,
    answer_of,
    case,
    codes,
    held_gate,
    plan,
    start_in_worktree,
    states,
)
from support import BROKEN_CALC, CALC, PYTEST_PROJECT, Project, script, wait_for

NO_CONTRACT = {path: text for path, text in CALC_PLAN.items() if not path.startswith(".lot/")}


def test_of_many_starts_at_once_each_lot_has_one_winner(project):
    project.publish(plan("[lots.a]\n[lots.b]\n[lots.c]"))
    answers = list(
        map(answer_of, [project.spawn("start", name, "--worktree", "--json") for name in "abcabca"])
    )
    assert sorted(answer["lot"] for answer in answers if answer["verdict"] == "pass") == ["a", "b", "c"]
    assert set().union(*map(codes, answers)) == {"not-actionable"}
    assert len(project.git("worktree", "list").splitlines()) == 4
    assert all(Project(a["worktree"]).git("status", "--porcelain") == "" for a in answers if a["worktree"])


def test_a_claim_that_is_taken_during_a_gate_makes_no_commit(project, tmp_path):
    gate, begun, go = held_gate(tmp_path)
    base = project.publish(plan("[lots.a]") | {"check.sh": gate})
    project.git("config", "lot.lease", "0s")
    project.passes("start", "a")
    slow = project.write({"a.txt": "two\n"}).spawn("done", "--json")
    wait_for(begun.exists)
    other = start_in_worktree(project, "a")
    go.touch()
    assert codes(answer_of(slow)) == {"claim-lost"}
    assert project.git("rev-parse", "HEAD") == base
    project.stops("claim-lost", "verify")
    project.passes("start", "a")
    other.stops("claim-lost", "next")
    assert project.passes("next", "a")["worktree"] == str(project.root)


def test_a_lease_that_nobody_took_is_renewed_by_a_command(project):
    project.publish(plan("[lots.a]"))
    project.git("config", "lot.lease", "0s")
    a = start_in_worktree(project, "a")
    assert states(project) == {"a": "ready"}
    project.git("config", "lot.lease", "1h")
    a.passes("verify")
    assert states(project) == {"a": "running"}


def test_a_deleted_worktree_frees_its_lot_and_hands_nothing_on(project):
    project.publish(plan("[lots.a]"))
    a = start_in_worktree(project, "a")
    a.write({"check.sh": script("true")}).revise()
    a.passes("next")
    shutil.rmtree(a.root)
    assert states(project) == {"a": "ready"}
    status = start_in_worktree(project, "a").write({"check.sh": script("true")}).passes("status")
    assert (status["dispatch"], status["revised"]) == (None, [])


def test_commits_need_permission_which_a_worker_cannot_give_itself(local):
    base = local.commit(plan("[lots.a]"))
    local.passes("start", "a")
    local.passes("next")
    local.commit({"check.sh": script("true"), "bad": ""})
    local.stops("prior-commit", "verify")
    # On the target itself, starting again would make the worker's commit the base.
    local.stops("dispatch-open", "start", "a")
    local.stops("dispatch-open", "start", "a", "--allow-commits")
    assert local.passes("status")["base"] == base


def test_starting_again_keeps_the_target_and_may_allow_commits(project):
    base = project.publish(plan("[lots.a]\n[lots.b]"))
    project.passes("start", "a")
    project.commit({"a.txt": "two\n"})
    project.git("push", "-q", "origin", "HEAD:mine")
    project.stops("not-actionable", "start", "a", "--to", "mine")
    project.stops("not-actionable", "start", "b")
    assert project.passes("start", "a", "--allow-commits")["base"] == base
    project.git("push", "-q", "origin", ":mine")
    project.stops("prior-commit", "done")
    project.passes("done", "--squash")
    assert project.git("rev-parse", "HEAD^") == base


def test_a_stacked_lot_follows_its_base_when_that_is_rebuilt(project):
    project.publish(plan('[lots.a]\n[lots.b]\nneeds = ["a"]'))
    a = start_in_worktree(project, "a")
    a.done({"a.txt": "two\n"})
    b = start_in_worktree(a, "b")
    project.publish({"c.txt": ""})
    landed = project.passes("land", "lot/a")["commit"]
    b.git("rebase", "-q", "origin/main")
    b.write({"b.txt": ""}).stops("prior-commit", "verify")
    assert b.passes("start", "b")["base"] == landed
    b.passes("done")


def test_protected_files_are_those_of_the_start(project):
    project.publish(NO_CONTRACT)
    project.write(RED | case("assertEqual(double(1), 2)", "zero")).passes("start")
    project.write(case("assertEqual(double(4), 0)") | case("assertEqual(double(0), 0)", "zero"))
    project.stops("original-test-failed", "verify")
    project.done(RED | DOUBLE | case("assertEqual(double(1), 2)", "zero"))
    project.passes("land")


def test_weakening_a_test_before_an_unattended_start_does_not_land(project):
    base = project.publish(NO_CONTRACT)
    project.write({"calc.py": "def double(n):\n    return 1\n"} | case("assertEqual(double(0), 1)", "zero"))
    project.passes("start")
    project.done({})
    project.stops("revision-unaccepted", "land")
    assert project.remote.git("rev-parse", "main") == base


@pytest.mark.slow
def test_the_package_of_the_start_judges_the_landing(project):
    packages = {f"{name}/{path}": text for name in ("api", "old") for path, text in PYTEST_PROJECT.items()}
    project.publish(packages | {"old/calc.py": BROKEN_CALC})
    project.stops("not-actionable", "start", "--package", "typo", "--test-command", "pytest")
    project.passes("start", "--package", ".", cwd=project / "api")
    project.write({"api/calc.py": BROKEN_CALC}).stops("test-failed", "verify")
    project.done({"api/calc.py": f"{CALC}# More.\n"})
    project.clone("other").publish({"news": ""})
    assert project.passes("land")["gates"][0]["tests"]["passed"] == 2


def test_the_test_command_of_the_start_judges_the_landing(project):
    project.publish({"check.sh": script("test ! -e bad")})
    project.stops("no-gates", "start", "--worktree")
    assert len(project.git("worktree", "list").splitlines()) == 1
    work = start_in_worktree(project, "--test-command", "./check.sh")
    commit = work.done({"a.txt": ""})
    project.publish({"bad": ""})
    project.stops("exit-status", "land", commit)
    project.publish({"bad": None})
    project.passes("land", commit)
    assert not work.root.exists()


def test_an_unattended_start_can_not_push_the_detected_suite_aside(project):
    project.publish(PYTEST_PROJECT)
    project.passes("start", "--test-command", "true")
    project.done({"calc.py": BROKEN_CALC})
    assert project.stops("test-failed", "land").codes == {"test-failed", "revision-unaccepted"}
    project.passes("land", "--accept-revisions")


def test_a_contract_takes_no_test_command(project):
    project.publish(plan(""))
    assert project.stops("usage", "start", "--test-command", "true").exit_code == 2
