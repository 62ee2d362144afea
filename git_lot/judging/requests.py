"""Passes that rest on what a gate was not given, or was given by this machine alone."""

import os
from collections.abc import Iterator

from git_lot.judging.policy import Policy
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import Outcome, Run


def request_problems(policy: Policy, name: str, run: Run, base: Run | None) -> Iterator[Problem]:
    """For a run that passed."""
    cases = run.report.cases if run.report else ()
    skipped = {case.file: case.id for case in cases if case.outcome is Outcome.SKIPPED}
    for file, variable in run.requests.variables:
        if file in skipped and variable in os.environ:
            message = (
                f"'{skipped[file]}' was skipped after its file asked for {variable}, which gates don't get"
            )
            hint = f"let it in: git config --global --add lot.env {variable}"
            yield Problem(Code.VARIABLE_WITHHELD, message, hint, name, skipped[file], file)


def what_was_not_given(policy: Policy, run: Run) -> list[str]:
    """For a run that failed: the variables and ignored paths that it asked for, and that the user has."""
    return sorted({variable for _, variable in run.requests.variables if variable in os.environ})
