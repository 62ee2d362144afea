import pytest

from git_lot.rules.attempts import Attempt, fails_after_passing, is_flaky, results_of
from git_lot.rules.reports import Case, Outcome, Selection, selections_for

CASE = Case("t.py::test_a[1]", Outcome.PASSED, "t.py")


def attempts(letters):
    """F and P are whole runs, f and p short ones; c failed in a crowd, and x broke off."""
    return [
        Attempt(
            1,
            "",
            is_complete=letter != "x",
            failed=(CASE.id,) * (letter in "Ffc"),
            only=(Selection("t.py"),) * (letter in "fp"),
            is_crowded=letter == "c",
        )
        for letter in letters
    ]


@pytest.mark.parametrize(
    ("letters", "flaky", "recurs"),
    [
        ("PPP", False, False),
        ("FFF", False, False),
        ("FFPPP", True, False),
        ("FPF", True, True),
        ("FPppf", True, True),
        ("PPF", True, True),
        ("Fppp", False, False),
        ("fPfff", False, False),
        ("fPpf", True, True),
        ("cPP", False, False),
        ("FxF", False, False),
    ],
)
def test_what_the_attempts_show(letters, flaky, recurs):
    assert (is_flaky(CASE, attempts(letters)), fails_after_passing(CASE, attempts(letters))) == (
        flaky,
        recurs,
    )


def test_a_short_run_tells_only_of_its_own_tests():
    runs = [
        Attempt(1, "", True, only=(only,)) for only in (Selection("t.py", ("test_b",)), Selection("u.py"))
    ]
    assert results_of(CASE, runs) == []


def test_tests_are_selected_by_the_last_name_in_their_ids():
    ids = {"a.py::T::test_x[p::q]": "a.py", "b.js::suite > a title": "b.js", "c.py": "c.py"}
    chosen = selections_for(Case(test, Outcome.PASSED, file) for test, file in ids.items())
    assert chosen == (Selection("a.py", ("test_x",)), Selection("b.js", ("a title",)), Selection("c.py"))
