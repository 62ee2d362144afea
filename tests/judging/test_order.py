"""Which tests go first, when a run stops, and when parts stand for a whole run. The runs are made up."""

from functools import partial

from judging.made_up import faults

from git_lot.judging.losses import Losses, find_losses

CONTRACT = '[gates.test]\nrun = "python3 -m pytest"\n'
BASE = {
    ".lot/contract.toml": CONTRACT,
    "a.py": "1",
    "b.py": "1",
    "c.py": "1",
    "d.py": "1",
    "tests/test_a.py": "one a.py 1 takes=8",
    "tests/test_b.py": "two b.py 1",
    "tests/test_c.py": "three c.py * takes=8",
    "tests/test_d.py": "four d.py *",
}
SPLIT = BASE | {".lot/contract.toml": CONTRACT + "split = true\n"}
IN_PARTS = ["candidate part"] * 2


def warm(shop, files):
    shop.commit(files)
    shop.verify({})


def test_likely_tests_fail_early_and_say_so_but_done_goes_by_a_whole_run(shop):
    warm(shop, BASE)
    judgement = shop.verify({"b.py": "2"})
    assert (faults(judgement), shop.runs) == (["test-failed two"], ["candidate b", "base b"])
    assert "alone" in judgement.problems[0].message
    judgement = shop.judge({"b.py": "2"})
    assert (faults(judgement), shop.runs) == (["test-failed two"], ["candidate whole"])
    assert judgement.gates[0].why == "stopped early"


def test_the_original_of_a_loosened_test_fails_before_any_long_run(shop):
    warm(shop, BASE)
    judgement = shop.verify({"b.py": "2", "tests/test_b.py": "two b.py *"})
    assert (faults(judgement), shop.runs) == (["original-test-failed two"], ["replay b", "base b"])
    assert "alone" in judgement.problems[0].message
    assert faults(shop.verify({"c.py": "2", "tests/test_b.py": "two b.py *"})) == []


def test_the_likely_tests_take_a_tenth_of_the_suite(shop):
    warm(shop, BASE)
    assert faults(shop.verify({"c.py": "2", "d.py": "2"})) == []
    assert shop.runs == ["candidate d", "candidate whole"]


def test_none_go_first_where_a_script_would_repeat_its_other_slow_steps(shop):
    script = {
        ".lot/contract.toml": '[gates.test]\nrun = "sh ci.sh"\n',
        "ci.sh": "python3 -m pytest && ./slow",
    }
    shop.engine.other_seconds = 8
    warm(shop, BASE | script)
    assert faults(shop.verify({"b.py": "2"})) == ["test-failed two"]
    assert shop.runs == ["candidate whole"]


def test_they_cost_nothing_after_quick(shop):
    warm(shop, BASE)
    assert faults(shop.judge({"d.py": "2"}, is_quick=True)) == []
    assert faults(shop.verify({"d.py": "2"})) == []
    assert shop.runs == ["candidate whole"]


def test_a_test_that_fails_alone_on_the_base_too_is_left_to_the_whole_run(shop):
    warm(shop, BASE | {"tests/test_d.py": "four d.py * needs=one"})
    judgement = shop.verify({"d.py": "2"})
    assert (faults(judgement), judgement.flaky) == ([], [])
    assert shop.runs == ["candidate d", "base d", "candidate whole"]


def test_a_mended_test_that_failed_last_time_does_not_fail_for_going_first(shop):
    warm(shop, BASE | {"tests/test_b.py": "two b.py 1 needs=one"})
    assert faults(shop.verify({"b.py": "2"})) == ["test-failed two"]
    assert faults(shop.verify({"c.py": "2"})) == []


def test_a_run_is_not_stopped_while_a_failure_may_be_the_bases(shop):
    shop.commit(BASE | {"a.py": "0"})
    for value in "23":  # with no record, and then with a red one
        assert sorted(faults(shop.judge({"b.py": value}))) == ["test-failed one", "test-failed two"]
        assert shop.runs.count("candidate whole") == 1


def test_a_quick_suite_is_neither_reordered_nor_stopped(shop):
    warm(shop, BASE | {"tests/test_a.py": "one a.py 1", "tests/test_c.py": "three c.py *"})
    assert faults(shop.verify({"a.py": "2", "b.py": "2"})) == ["test-failed one", "test-failed two"]
    assert shop.runs == ["candidate whole"]


def test_a_gate_is_split_once_it_has_run_whole(shop):
    warm(shop, SPLIT)
    assert shop.runs == ["candidate whole"]
    (line, _) = shop.judge({"c.py": "2"}).gates
    assert (shop.runs, line.why, line.tests["passed"]) == (IN_PARTS, "in 2 parts", 4)
    assert [len(run.cases) for run in shop.engine.ledger.runs.of(line)] == [2, 2]
    assert (faults(shop.judge({"c.py": "2"})), shop.runs) == ([], [])


def test_the_likely_tests_and_the_replay_take_their_place_among_the_parts(shop):
    warm(shop, SPLIT)
    assert faults(shop.verify({"d.py": "2"})) == []
    assert sorted(shop.runs) == ["candidate d", *IN_PARTS]
    assert faults(shop.judge({"d.py": "3", "tests/test_d.py": "four d.py 3"})) == []
    assert sorted(shop.runs) == [*IN_PARTS, "replay d"]
    assert all(job.may_overlap for job in shop.engine.jobs)


def test_a_new_skip_in_a_part_goes_to_a_whole_run(shop):
    warm(shop, SPLIT | {"tests/test_c.py": "three c.py 1 takes=8 skips-without=one"})
    assert faults(shop.judge({"d.py": "2"})) == []
    assert faults(shop.judge({"c.py": "2"})) == ["test-failed three"]
    assert shop.runs == [*IN_PARTS, "candidate whole"]
    assert not shop.engine.jobs[-1].may_overlap


def test_a_skip_of_refused_work_excuses_no_part(shop):
    warm(shop, SPLIT | {"tests/test_c.py": "three c.py 1 takes=8 skips-without=one"})
    assert faults(shop.judge({"c.py": "off"})) == ["test-skipped three"]
    assert faults(shop.judge({"c.py": "2"})) == ["test-failed three"]
    assert faults(shop.judge({"d.py": "2"})) == []


def test_a_skip_of_refused_work_refuses_no_work_on_a_base_that_has_not_run(shop):
    warm(shop, SPLIT | {"tests/test_c.py": "three c.py 1 takes=8 skips-without=one"})
    assert faults(shop.judge({"c.py": "off"})) == ["test-skipped three"]
    shop.commit({"d.py": "2"})
    judgement = shop.judge({"d.py": "3"})
    assert (faults(judgement), judgement.skipped) == ([], [])


def test_a_revision_accepts_no_skip_that_only_a_part_shows(shop):
    warm(shop, SPLIT | {"tests/test_c.py": "three c.py 1 takes=8 skips-without=one"})
    assert faults(shop.judge({"c.py": "off"})) == ["test-skipped three"]
    losses = Losses(takes=lambda path: True, takes_new=False)
    shop.judge({"d.py": "2"}, survey=partial(find_losses, losses))
    assert (losses.tests, losses.fewer, losses.unknown) == ({}, {}, [])


def test_parts_that_clash_blame_nobody(shop):
    warm(shop, SPLIT)
    shop.engine.are_parts_clashing = True
    judgement = shop.verify({"c.py": "2"})
    assert (faults(judgement), judgement.flaky, shop.runs[-1]) == ([], [], "candidate whole")


def test_after_a_red_whole_run_the_next_is_whole_too(shop):
    warm(shop, SPLIT)
    shop.judge({"b.py": "2"}, reuse=False)
    assert faults(shop.judge({"c.py": "2"})) == []
    assert shop.runs == ["candidate whole"]
