"""The verdict, and the runs that it takes. The runs are made up, so nothing here sleeps."""

from judging.made_up import faults

from git_lot.rules.reports import Footprint

CONTRACT = '[gates.test]\nrun = "python3 -m pytest"\n'
BASE = {
    ".lot/contract.toml": CONTRACT,
    "a.py": "1",
    "b.py": "1",
    "c.py": "1",
    "tests/test_a.py": "one a.py 1",
    "tests/test_b.py": "two b.py *",
}
LOT = "A lot\n\nLot-Key: " + "0" * 16


def test_harmless_work_takes_its_own_run_and_a_listing(shop):
    shop.commit(BASE)
    assert faults(shop.judge({"b.py": "2"})) == []
    assert shop.runs == ["candidate whole", "base listing"]
    assert faults(shop.judge({"b.py": "2"})) == []
    assert shop.runs == []


def test_with_no_change_the_run_of_the_work_serves_for_the_base(shop):
    shop.commit(BASE)
    assert [(line.on, line.cached) for line in shop.judge({}).gates] == [("candidate", False), ("base", True)]


def test_a_failure_ends_the_verdict_with_no_replay(shop):
    shop.commit(BASE)
    assert faults(shop.judge({"a.py": "2", "tests/test_b.py": "two b.py 1"})) == ["test-failed one"]
    assert shop.runs == ["candidate whole", "base whole"]


def test_a_loosened_test_fails_in_the_replay_and_nothing_runs_after_that(shop):
    shop.commit(BASE)
    judgement = shop.judge({"a.py": "2", "b.py": "off", "tests/test_a.py": "one a.py *"})
    assert faults(judgement) == ["original-test-failed one"]
    assert shop.runs == ["candidate whole", "base listing", "replay whole"]


def test_an_edit_of_a_test_on_a_red_base_takes_two_runs(shop):
    shop.commit(BASE | {"tests/test_c.py": "red c.py 0\nslow c.py * takes=20"})
    judgement = shop.verify({"tests/test_b.py": "two b.py 1"})
    assert [item.fails_on_base for item in judgement.problems] == [True]
    assert shop.runs == ["candidate whole", "base whole"]


def test_the_replay_of_an_edit_of_tests_alone_is_the_run_of_the_base(shop):
    shop.commit(BASE | {"tests/test_b.py": "two a.py *"})
    assert faults(shop.judge({"tests/test_b.py": "two a.py 1"})) == []
    assert shop.runs == ["candidate whole", "base whole"]


def test_only_a_whole_run_says_that_the_base_skips_a_test(shop):
    shop.commit(BASE | {"tests/test_b.py": "two b.py * skips-without=one"})
    assert faults(shop.judge({"b.py": "off"})) == ["test-skipped two"]
    assert shop.runs == ["candidate whole", "base listing", "base whole"]


def test_a_test_that_the_base_skips_is_not_lost(shop):
    shop.commit(BASE | {"b.py": "off"})
    assert faults(shop.judge({"c.py": "2"})) == []


def test_a_replay_runs_the_whole_files_that_the_change_reaches(shop):
    shop.commit(BASE)
    shop.judge({})
    assert faults(shop.judge({"b.py": "2", "tests/test_b.py": "two b.py 2"})) == []
    assert shop.runs == ["candidate whole", "replay b"]
    assert [item.names for item in shop.engine.jobs[-1].task.only] == [()]


def test_a_short_replay_that_skips_or_fails_gives_way_to_a_whole_one(shop):
    for flag in ("skips-without=one", "needs=one"):
        shop.commit(BASE | {"tests/test_b.py": f"two b.py 1 {flag}"})
        shop.judge({})
        assert faults(shop.judge({"c.py": "2", "tests/test_b.py": f"two b.py * {flag}"})) == []
        assert shop.runs == ["candidate whole", "replay b", "replay whole"]
        loosened = {"b.py": "2", "tests/test_b.py": f"two b.py * {flag}"}
        assert faults(shop.judge(loosened)) == ["original-test-failed two"]


def test_an_older_version_that_needs_another_file_still_binds(shop):
    for flag in ("skips-without=one", "needs=one"):
        shop.commit(BASE | {"tests/test_b.py": f"two b.py 1 {flag}"})
        shop.commit({"tests/test_b.py": f"two b.py * {flag}"}, LOT)
        assert faults(shop.judge({"c.py": "2"})) == []
        assert faults(shop.judge({"b.py": "2"})) == ["original-test-failed two"]


def test_an_older_version_that_passes_takes_one_short_run(shop):
    shop.commit(BASE)
    shop.commit({"tests/test_a.py": "one a.py *"}, LOT)
    assert faults(shop.judge({"b.py": "2"})) == []
    assert shop.runs == ["candidate whole", "base listing", "replay a"]


def test_an_older_version_that_the_base_fails_takes_no_whole_run_of_the_work(shop):
    shop.commit(BASE)
    shop.commit({"tests/test_a.py": "one a.py *"}, LOT)
    shop.commit({"a.py": "2"})
    assert faults(shop.judge({"b.py": "2"})) == []
    assert faults(shop.judge({"b.py": "3"})) == []
    assert shop.runs == ["candidate whole", "replay a"]


def test_a_test_that_passes_only_at_its_second_attempt_is_named(shop):
    shop.commit(BASE)
    shop.engine.bad_luck["one"] = 1
    judgement = shop.judge({"b.py": "2"}, on="landing")
    assert (faults(judgement), judgement.gates[0].why) == ([], "attempt 2")
    assert [(item.test, item.failures) for item in judgement.flaky] == [("tests/test_a.py::one", 1)]


def test_a_failure_in_company_is_not_retried(shop):
    shop.commit(BASE)
    shop.engine.bad_luck["one"] = 1
    assert faults(shop.judge({"b.py": "2"}, on="landing", has_company=True)) == ["test-failed one"]
    assert shop.runs == ["landing whole"]


def test_a_failure_of_the_base_in_company_is_not_kept(shop):
    shop.commit(BASE | {"tests/test_b.py": "two b.py 2"})
    for _ in range(2):
        assert faults(shop.judge({"b.py": "off"}, on="landing", has_company=True)) == ["tests-incomplete"]
        assert shop.runs[-1] == "base whole"


def test_a_policy_is_not_changed_by_what_a_run_loads(shop):
    shop.commit(BASE)
    policy = shop.policy({"c.py": "2"})
    wider = policy.with_loaded("test", Footprint(harness=("c.py",)))
    assert (policy.tests_changed(), wider.tests_changed()) == ([], ["c.py"])


def test_stored_runs_hold_only_what_happened(shop):
    shop.commit(BASE)
    base = shop.judge({"b.py": "2"}).gates[-1]
    assert {case.outcome for case in shop.engine.ledger.runs.get(base.run).cases} == {"listed"}
