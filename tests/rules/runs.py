"""Runs of a gate, written briefly."""

from git_lot.rules.reports import Case, Ending, Outcome, Report, Run


def report(cases="", **more):
    """`a b:skipped` is a test `a` that passed and a test `b` that was skipped, in `a.py` and `b.py`."""
    found = []
    for word in cases.split():
        name, _, outcome = word.partition(":")
        found.append(Case(name, Outcome(outcome or "passed"), f"{name}.py"))
    return Report(tuple(found), **more)


def run(cases=None, exit_code=0, ending=Ending.EXITED, altered=(), **more):
    """With no `cases`, a run that has no report."""
    return Run(ending, exit_code, 1.0, "", altered, None if cases is None else report(cases, **more))


def brief(problems):
    """Each problem as its code, then the test or else the path that it is about."""
    return [f"{item.code} {item.test or item.path or ''}".strip() for item in problems]
