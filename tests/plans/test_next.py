"""Flows: only a true verdict on the work as it stands passes a stage."""

import pytest
from plans.planning import CALC_PLAN, DOUBLE, RED, answer_of, case, held_gate, route, staged, states
from support import script, wait_for

pytestmark = pytest.mark.slow

TWO = 'one = { expect = "green", pass = "two" }\ntwo = { expect = "green", pass = "done" }'
REVIEWED = """\
one = { expect = "green", pass = "review" }
review = { expect = "opinion", pass = "done", fail = "one" }"""


def dispatched(project, files, lot="a"):
    project.publish(files)
    project.passes("start", lot)
    return project.passes("next")


@pytest.fixture
def implementing(project):
    """The brief of a programmer, after a red stage that passed."""
    assert dispatched(project, CALC_PLAN, "double")["expect"] == "red"
    project.write(RED).passes("verify")
    return project.passes("next")


def test_a_flow_from_red_to_landed(project, implementing):
    for part in ("Stage: implement", "Goal: Double a number", "test_double", implementing["binding"]):
        assert part in implementing["brief"]
    assert project.write(DOUBLE).passes("verify")["binding"] == implementing["binding"]
    project.stops("flow-unfinished", "done")
    project.stops("usage", "next", "--verdict", "pass")
    assert route(project) == ("pass", "", "review")
    assert route(project, "--verdict", "pass") == ("pass", "", "done")
    project.passes("done")
    project.passes("land")
    shown = project.passes("show", "double")
    steps = [(step["stage"], step["result"]) for step in shown["steps"]]
    assert steps == [("write-tests", "pass"), ("implement", "pass"), ("review", "pass")]
    assert [verdict["expect"] for verdict in shown["verdicts"]] == ["red", "green", "green"]


def test_the_red_tests_hold_against_the_programmer(project, implementing):
    for cheat in (
        case("assertEqual(double(4), 0)"),
        case("assertEqual(double(4), 8)", decorator="@unittest.skip('later')"),
        {"tests/test_double.py": None},
    ):
        project.write(cheat).stops("original-test-failed", "verify")
    assert "dispatch-open" in project.revise().codes
    project.stops("dispatch-open", "done", "--revise", "On purpose")
    project.passes("start", "double")
    project.stops("original-test-failed", "verify", "--to", "main")
    step = project.passes("next")
    assert (step["closed"]["result"], step["stage"]) == ("fail", "implement")
    assert "original-test-failed" in step["brief"]
    assert "became protected:\n  tests/test_double.py" in step["brief"]


def test_the_red_tests_go_along_when_the_base_moves(project, implementing):
    project.write(DOUBLE).passes("verify")
    project.passes("next", "--pause")
    moved = project.clone("other").publish(case("assertEqual(double(0), 0)", "more"))
    project.git("pull", "-q", "--ff-only", "origin", "main")
    assert project.passes("start", "double")["base"] == moved
    project.passes("verify")
    project.write({"calc.py": CALC_PLAN["calc.py"], "tests/test_double.py": None})
    project.stops("original-test-failed", "verify")


def test_the_operator_revises_a_wrong_red_test(project, implementing):
    project.write({"calc.py": "def double(n):\n    return 3 * n\n"} | case("assertEqual(double(4), 12)"))
    project.stops("original-test-failed", "verify")
    paused = project.passes("next", "--pause")
    assert (paused["state"], paused["stage"], paused["dispatch"]) == ("paused", "implement", None)
    assert project.revise()["verdict"] == "pass"
    project.passes("next")
    project.passes("verify")
    assert route(project) == ("pass", "", "review")


def test_a_later_red_stage_does_not_adopt_what_the_programmer_weakened(project):
    contract = CALC_PLAN[".lot/contract.toml"].replace('"review" }', '"review", fail = "write-tests" }')
    dispatched(project, CALC_PLAN | {".lot/contract.toml": contract}, "double")
    project.write(RED).passes("verify")
    project.passes("next")
    project.write(case("assertLess(double(4), 9)")).lot("verify")
    assert route(project) == ("fail", "original-test-failed", "write-tests")
    project.write(case("assertEqual(double(1), 2)", "one")).passes("verify")
    assert route(project) == ("pass", "", "implement")
    project.write({"calc.py": "def double(n):\n    return n and 2\n"}).stops("original-test-failed", "verify")
    project.write(DOUBLE).passes("verify")


def test_a_trailer_written_by_hand_does_not_skip_the_flow(project):
    base = project.publish(staged(REVIEWED))
    project.commit({"a.txt": "two\n"}, "Mine\n\nLot-Plan: a")
    project.stops("flow-unfinished", "done", "--squash")
    project.stops("flow-unfinished", "land", "--adopt")
    assert project.remote.git("rev-parse", "main") == base


def test_a_finished_lot_takes_a_rebase_but_no_further_work(project):
    dispatched(project, staged('one = { expect = "green", gated_by = "runner", pass = "done" }'))
    project.write({"a.txt": "two\n"}).passes("next")
    project.passes("done")
    project.write({"b.txt": ""}).stops("flow-unfinished", "done", "--amend")
    project.write({"b.txt": None}).clone("other").publish({"a.txt": "theirs\n"})
    project.stops("conflict", "land")
    project.git("rebase", "-q", "-X", "theirs", "origin/main")
    project.passes("done", "--squash")
    project.passes("land")
    assert states(project) == {"a": "landed"}


def test_a_red_stage_takes_only_a_red_verdict(project):
    dispatched(project, CALC_PLAN, "double")
    project.write(case("assertEqual(double(0), 0)")).stops("not-red", "verify")
    assert route(project) == ("fail", "not-red", "write-tests")
    project.write(RED | DOUBLE).passes("verify", "--expect", "green")
    assert route(project) == ("error", "gate-skipped", "blocked")


def test_other_questions_do_not_answer_a_dispatch(project, implementing):
    project.write(case("assertEqual(double(1), 2)", "one")).passes("verify", "--expect", "red")
    project.write(DOUBLE).passes("verify", "--gate", "test")
    project.lot("verify", "--commit", "HEAD")
    assert route(project) == ("error", "gate-skipped", "blocked")


@pytest.mark.parametrize(
    ("afterwards", "expected"),
    [
        ("touch bad", ("error", "drift", "blocked")),
        ("git commit -qam Mine", ("fail", "prior-commit", "one")),
        ("git checkout -q --orphan elsewhere", ("fail", "prior-commit", "one")),
        ("git update-index --skip-worktree check.sh; echo >check.sh", ("fail", "index-flag", "one")),
        ("git init -q inner", ("error", "nested-repository", "blocked")),
        ("touch bad; git lot verify; rm bad", ("error", "drift", "blocked")),
    ],
)
def test_a_pass_does_not_cover_what_came_after_it(project, afterwards, expected):
    dispatched(project, staged(TWO))
    project.write({"a.txt": "two\n"}).passes("verify")
    project.run("sh", "-c", afterwards)
    assert route(project) == expected


def test_each_stage_needs_its_own_verdict_and_a_block_waits_for_the_operator(project):
    project.git("config", "lot.lease", "0s")
    dispatched(project, staged(TWO))
    project.write({"a.txt": "two\n"}).passes("verify")
    assert route(project) == ("pass", "", "two")
    project.stops("dispatch-open", "next", "--retry")
    assert route(project) == ("error", "gate-skipped", "blocked")
    assert states(project) == {"a": "blocked"}
    assert project.passes("next")["state"] == "blocked"
    project.stops("flow-unfinished", "done")
    again = project.passes("next", "--retry")
    assert (again["stage"], "gate-skipped" in again["brief"]) == ("two", True)


def test_abandoning_and_starting_again_begins_the_flow_again(project):
    first = dispatched(project, staged(TWO))
    project.write({"a.txt": "two\n"}).passes("abandon")
    project.passes("start", "a")
    project.stops("flow-unfinished", "done")
    project.stops("not-actionable", "next", "--dispatch", str(first["dispatch"]))
    assert project.passes("next")["stage"] == "one"


def test_the_runner_gates_for_a_worker_that_cannot(project):
    dispatched(project, staged('one = { expect = "green", gated_by = "runner", pass = "done" }'))
    assert route(project.write({"bad": ""})) == ("fail", "exit-status", "one")
    step = project.write({"bad": None, "b.txt": ""}).passes("next")
    assert (step["state"], step["gates"][0]["outcome"]) == ("done", "pass")


def test_an_edit_under_the_runners_gates_is_an_error_and_a_second_next_does_not_wait(project, tmp_path):
    gate, begun, go = held_gate(tmp_path)
    files = staged('one = { expect = "green", gated_by = "runner", pass = "done" }')
    dispatched(project, files | {"check.sh": gate})
    slow = project.spawn("next", "--json")
    wait_for(begun.exists)
    project.write({"late.txt": ""}).stops("not-actionable", "next")
    go.touch()
    assert answer_of(slow)["closed"]["reason"].startswith("drift")


def test_a_review_covers_only_what_it_saw(project):
    dispatched(project, staged(REVIEWED))
    project.write({"a.txt": "two\n"}).passes("verify")
    project.passes("next")
    assert route(project) == ("error", "gate-skipped", "blocked")
    project.passes("next", "--retry")
    assert route(project.write({"a.txt": "three\n"}), "--verdict", "pass") == ("error", "drift", "blocked")
    project.passes("next", "--retry")
    assert project.passes("next", "--verdict", "pass")["state"] == "done"
    project.write({"a.txt": "four\n"}).stops("flow-unfinished", "done")
    assert project.passes("next", "--retry")["stage"] == "review"
    project.passes("next", "--verdict", "pass")
    project.passes("done")


def test_naming_the_dispatch_makes_next_safe_to_repeat_and_shows_up_a_workers_own(project):
    first = str(dispatched(project, staged(REVIEWED))["dispatch"])
    project.passes("verify")
    step = project.passes("next", "--dispatch", first)
    assert project.passes("next", "--dispatch", first) == step
    project.passes("next", "--verdict", "pass")
    project.stops("not-actionable", "next", "--dispatch", first)
    project.stops("not-actionable", "next", "--dispatch", str(step["dispatch"]), "--verdict", "fail")


def test_a_revision_is_not_the_stages_doing_and_the_worker_cannot_undo_it(project):
    files = staged('one = { expect = "green", scope = ["/a.txt"], pass = "done", error = "one" }')
    project.publish(files)
    project.passes("start", "a")
    project.write({"check.sh": script("grep -q two a.txt")}).revise()
    project.passes("next")
    project.write({"b.txt": ""}).stops("out-of-scope", "verify")
    project.write({"b.txt": None, "a.txt": "two\n"}).passes("verify")
    project.write({"check.sh": files["check.sh"]}).lot("verify")
    assert route(project) == ("error", "drift", "blocked")


def test_a_flow_whose_stage_was_revised_away_begins_again(project):
    dispatched(project, staged(TWO))
    project.passes("verify")
    project.passes("next", "--pause")
    project.write(staged('only = { expect = "green", pass = "done" }')).revise(".lot/")
    assert project.passes("next")["state"] == "blocked"
    assert project.passes("next", "--retry")["stage"] == "only"


def test_the_brief_stays_short_and_keeps_every_part(project):
    many = str([f"/src/{'long' * 30}{n}/" for n in range(200)] + ["/a.txt"])
    lot = f'title = "{"Goal " * 500}"\nscope = {many}'
    dispatched(project, staged(REVIEWED.replace("{", f"{{ scope = {many},", 1), lot))
    project.passes("verify")
    project.passes("next")
    project.passes("next", "--verdict", "fail", "-m", "Name it better. " * 500)
    project.write({f"{'far' * 60}{n}": "" for n in range(100)}).stops("out-of-scope", "verify")
    brief = project.passes("next")["brief"]
    assert 3000 < len(brief) < 4000
    for part in (
        "Goal: ",
        "Scope:\n  /src/",
        "Name it better",
        "out-of-scope",
        " more",
        "git lot show --log",
    ):
        assert part in brief
