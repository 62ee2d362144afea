import pytest

from git_lot.rules.problems import Code, LotError, Problem, Verdict, verdict_of
from git_lot.rules.results import Result

FAILED, FROZEN, MISSING = (
    Problem(code, "message", "hint") for code in (Code.TEST_FAILED, Code.FROZEN_PATH, Code.COMMAND_MISSING)
)


@pytest.mark.parametrize(
    ("problems", "verdict", "exit_code"),
    [
        ([], "pass", 0),
        ([FAILED], "fail", 1),
        ([FAILED, FROZEN, FAILED], "refused", 3),
        ([MISSING, FROZEN], "error", 4),
        ([FAILED, MISSING], "error", 4),
    ],
)
def test_the_gravest_problem_gives_the_verdict(problems, verdict, exit_code):
    assert (verdict_of(problems), verdict_of(problems).exit_code) == (verdict, exit_code)


def test_no_code_is_a_pass():
    assert {code.verdict for code in Code} == set(Verdict) - {Verdict.PASS}


def test_codes_are_spelled_as_their_names():
    assert [code for code in Code if code.value != code.name.lower().replace("_", "-")] == []


def test_an_error_speaks_of_its_first_problem_and_keeps_the_rest():
    error = LotError(Problem(Code.CONFLICT, "it conflicts", "rebase"), FAILED)
    assert (str(error), error.code, error.hint) == ("it conflicts", "conflict", "rebase")
    assert error.problems[1:] == (FAILED,)
    assert LotError.of(Code.STORAGE, "m", "h", path="p").problems == (
        Problem(Code.STORAGE, "m", "h", path="p"),
    )


def test_a_result_holds_each_problem_once_and_keeps_its_verdict_current():
    result = Result()
    result.add(FROZEN, FROZEN)
    result.add(FAILED, FROZEN)
    assert (result.problems, result.verdict) == ([FROZEN, FAILED], "refused")
    assert Result().problems == []
