"""`verify --commit` in the clone that a CI system makes."""

import os

import pytest
import yaml
from landing.releasing import add_history, lot_on, move_target, picky, plain_on, tip
from support import BROKEN_CALC, CALC_TESTS, PYTEST_PROJECT, ROOT, Project, script

pytestmark = pytest.mark.needs("actionlint")

TWO_GATES = picky(gate='[gates.lint]\nrun = "./lint.sh"\n') | {"lint.sh": script("true")}


def checked_out(project, commit, ref):
    """As actions/checkout does: one commit, no tags, no other branch."""
    clone = Project(project.remote.root.with_name(f"ci-{commit[:8]}"))
    project.git("init", "-q", str(clone.root))
    clone.git("remote", "add", "origin", project.remote.root.as_uri())
    clone.git("fetch", "-q", "--no-tags", "--prune", "--depth=1", "origin", f"+{commit}:refs/remotes/{ref}")
    clone.git("checkout", "-q", "--force", f"refs/remotes/{ref}")
    return clone


def pull_request(project):
    """The merge that a forge makes of HEAD, checked out."""
    head = tip(project, "HEAD")
    project.git("fetch", "-q")
    project.git("switch", "-q", "--detach", "origin/main")
    project.git("merge", "-q", "--no-ff", head)
    project.git("push", "-q", "-f", "origin", "HEAD:refs/pull/1/merge")
    return checked_out(project, tip(project, "HEAD"), "pull/1/merge")


def test_gates_of_a_pull_request_run_one_to_a_machine(project):
    project.publish(TWO_GATES)
    plain_on(project, "topic", {"left": ""})
    add_history(project.remote, 30)
    moved = move_target(project, {"right": ""})
    clone = pull_request(project)
    answer = clone.passes("verify", "--commit", "HEAD", "--to", "main", "--gate", "lint")
    assert (answer["base"], answer.ran) == (moved, [("lint", "candidate")])
    clone.stops("exit-status", "verify", "--commit", "HEAD", "--to", "main", "--gate", "check")
    assert clone.lot("verify", "--commit", "HEAD", "--gate", "absent").exit_code != 0


def test_a_pushed_branch_is_judged_on_the_targets_tip(project, base):
    add_history(project.remote, 60)
    project.git("fetch", "-q")
    plain_on(project, "topic", {"b": "b"})
    project.git("push", "-q", "origin", "topic")
    commit = add_history(project.remote, 20, "topic")
    moved = move_target(project, {"c": "c"})
    assert checked_out(project, commit, "origin/topic").passes("verify", "--commit", "HEAD")["base"] == moved


def test_the_targets_own_tip_is_judged_against_its_parent(project, base):
    commit = project.publish({"check.sh": script("true"), "bad": ""})
    answer = checked_out(project, commit, "origin/main").stops(
        "original-test-failed", "verify", "--commit", "HEAD"
    )
    assert answer["base"] == base


def test_a_weakened_test_fails_in_ci_until_its_revision_is_accepted(project):
    project.publish(PYTEST_PROJECT)
    project.git("switch", "-q", "-c", "topic")
    project.write({"calc.py": BROKEN_CALC, "tests/test_calc.py": CALC_TESTS.replace("== 3", "== -1")})
    project.revise()
    project.done({})
    project.passes("land", "--review", "--accept-revisions")
    clone = pull_request(project)
    clone.stops("revision-unaccepted", "verify", "--commit", "HEAD")
    assert clone.passes("verify", "--commit", "HEAD", "--accept-revisions")["revised"] == ["On purpose"]


def test_a_branch_from_an_old_commit_is_held_to_todays_contract(project, base):
    plain_on(project, "topic", {"ci/job": ""})
    move_target(project, picky('frozen = ["ci/"]'))
    project.git("fetch", "-q")
    project.stops("frozen-path", "verify", "--commit", "topic")


def test_a_named_lots_scope_does_not_bind_the_rest_of_its_stack(project):
    project.publish(picky(gate='[lots.parser]\nscope = ["src/"]\n'))
    lot_on(project, "topic", {"b": "b"})
    project.commit({"src/parser": ""}, "Parse\n\nLot-Plan: parser")
    project.passes("verify", "--commit", "HEAD")
    project.commit({"c": "c"}, "Parse more\n\nLot-Plan: parser")
    project.stops("out-of-scope", "verify", "--commit", "HEAD")


def test_the_example_workflow_passes_actionlint(local):
    assert local.run("actionlint", ROOT / "examples/github-workflow.yml").stdout == ""


def test_the_example_workflow_fails_with_its_commands_and_writes_a_summary(project, tmp_path):
    jobs = yaml.safe_load((ROOT / "examples/github-workflow.yml").read_text())["jobs"]

    def run(job, clone, **variables):
        summary = tmp_path / f"{job}.md"
        env = os.environ | variables | {"GITHUB_STEP_SUMMARY": str(summary)}
        done = clone.run("bash", "-ec", jobs[job]["steps"][-1]["run"], env=env, check=False)
        return done.returncode, summary.read_text()

    first = project.publish(picky())
    status, summary = run("audit", project.clone("first-push"), BEFORE="0" * 40)
    assert (status, "first push" in summary) == (0, True)
    project.publish({"plain": ""})
    status, summary = run("audit", project.clone("second-push"), BEFORE=first)
    assert (status, "## Audit" in summary) == (3, True)
    plain_on(project, "topic", {"bad": ""})
    status, summary = run("gate", pull_request(project), TARGET="refs/heads/main", GATE="check")
    assert (status, "    error: " in summary) == (1, True)


def test_the_manual_shows_the_hook_as_it_is():
    assert (ROOT / "examples/pre-receive").read_text() in (ROOT / "docs/releasing.md").read_text()


def test_a_branch_is_judged_on_a_tip_that_the_clone_has_not_fetched(project, base):
    plain_on(project, "topic", {"left": ""})
    move_target(project, {"right": ""})
    project.stops("exit-status", "verify", "--commit", "topic")
    project.git("remote", "set-url", "origin", "/nowhere")
    assert "could not be fetched" in project.stops("exit-status", "verify", "--commit", "topic")["notes"][0]
