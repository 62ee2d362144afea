import pytest
from hypothesis import given
from hypothesis import strategies as st
from rules.making import seeded
from rules.runs import brief, report, run

from git_lot.rules import comparison
from git_lot.rules.comparison import AcceptedLosses
from git_lot.rules.reports import Case, Outcome, Report, Unloaded
from git_lot.rules.revisions import id_digest


def compared(base, candidate, replay=None, lost=(), fewer=0):
    accepted = AcceptedLosses(frozenset(map(id_digest, lost)), fewer)
    return brief(comparison.problems("test", candidate, base, replay, accepted))


@pytest.mark.parametrize(
    ("base", "candidate", "replay", "found"),
    [
        pytest.param("a b", "b a c", None, [], id="a new test"),
        pytest.param("a b:skipped", "a", None, [], id="it never ran"),
        pytest.param("a", "a b:skipped", None, [], id="a new skip"),
        pytest.param("a b", "a", None, ["test-missing b"], id="gone"),
        pytest.param("a b:failed", "a", None, ["test-missing b"], id="a red one gone"),
        pytest.param("a b", "a c", None, ["test-missing b"], id="swapped by the code"),
        pytest.param("a a", "a b", None, ["test-missing a"], id="one of two duplicates gone"),
        pytest.param("a b", "a b:skipped c", None, ["test-skipped b"], id="skipped"),
        pytest.param("a b", "a b:todo c", "a b", ["test-skipped b"], id="marked, though the original runs"),
        pytest.param("a b", "a c", "a b", [], id="renamed"),
        pytest.param("a b", "a", "a b", ["tests-decreased"], id="deleted, though the original passes"),
        pytest.param("a b", "a b", "a", ["test-missing b"], id="only a copy runs"),
        pytest.param("a b", "a b", "a b:skipped", ["test-skipped b"], id="the original is skipped"),
    ],
)
def test_tests_that_ran_on_the_base_must_still_run(base, candidate, replay, found):
    assert compared(run(base), report(candidate), replay and report(replay)) == found


def test_a_replay_that_was_cut_short_blames_no_test_that_it_did_not_reach():
    assert compared(run("a b"), report("a b"), report("a", incomplete="cut")) == []


@pytest.mark.parametrize("base", [None, run("", 2, errors=("no module",)), run("a", incomplete="cut")])
def test_the_replay_stands_in_for_a_base_that_gave_no_whole_list(base):
    assert compared(base, report("a b:skipped"), report("a b")) == ["test-skipped b"]


def test_a_whole_base_needs_no_stand_in():
    assert compared(run("a"), report("a"), report("a b")) == []


def test_an_accepted_loss_covers_that_test_and_that_many():
    base = run("a b c")
    assert compared(base, report("a b"), lost=["c"], fewer=1) == []
    assert compared(base, report("a b"), lost=["c"]) == ["tests-decreased"]
    assert compared(base, report("a"), lost=["c"], fewer=1) == ["test-missing b"]


def test_a_file_that_did_not_load_on_the_base_must_give_a_test():
    base = run("a", 2, errors=("no module",), unloaded=(Unloaded("b.py"),))
    skipped_whole = Report((*report("a").cases, Case("b.py", Outcome.SKIPPED, "b.py")))
    assert compared(base, report("a b")) == []
    assert compared(base, report("a")) == compared(base, skipped_whole) == ["test-missing b.py"]
    assert compared(base, report("a c"), report("a b")) == []
    assert compared(base, report("a"), lost=["b.py"]) == []


def test_such_a_file_is_known_by_its_tests_names_where_the_runner_tells_no_files():
    base = run("", 2, errors=("no compile",), unloaded=(Unloaded("part.rs", ("one", "two")),))
    assert compared(base, Report((Case("part::two", Outcome.PASSED),))) == []
    assert compared(base, Report((Case("part::three", Outcome.PASSED),))) == ["test-missing part.rs"]


@pytest.mark.parametrize(
    ("revised", "candidate", "accepted"),
    [
        pytest.param("a b", "a b", (["c"], 1), id="deleted"),
        pytest.param("a b d", "a b d", (["c"], 0), id="renamed"),
        pytest.param("a b", "a", (["c"], 1), id="another is lost outside the revision"),
        pytest.param("a b", "a b c", ([], 0), id="moved to another file"),
    ],
)
def test_a_revision_accepts_only_what_its_own_files_lose(revised, candidate, accepted):
    assert comparison.losses(report("a b c"), report(revised), report(candidate)) == accepted


SUITES = st.lists(st.sampled_from(["a", "b", "c", "a:skipped", "b:todo", "c:failed"]), max_size=5).map(
    " ".join
)


@seeded
@given(SUITES, SUITES)
def test_adding_tests_loses_none(base, added):
    assert compared(run(base), report(f"{added} {base}"), report(base)) == []


@seeded
@given(SUITES, SUITES)
def test_revising_everything_leaves_no_problem(base, candidate):
    lost, fewer = comparison.losses(report(base), report(candidate), report(candidate))
    assert compared(run(base), report(candidate), lost=lost, fewer=fewer) == []
    assert bool(lost) == bool(compared(run(base), report(candidate)))
