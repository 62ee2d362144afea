"""Judgements on one run of a gate."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from git_lot.rules.changing_ids import groups_of
from git_lot.rules.contract import Gate
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import BAD, RAN, Case, Ending, Outcome, Report, Results

NAMED_AT_MOST = 1000  # tests per kind of problem; the log and `git lot show` have the rest
_EXPLAIN_THE_STATUS = (Code.TEST_FAILED, Code.TESTS_INCOMPLETE, Code.NO_TESTS)
REVISE = 'git lot revise -m "<why>"'


def ran(report: Report | None) -> Counter[str]:
    """Count the ids of the tests that ran, whether they passed or not."""
    return Counter(case.id for case in report.cases if case.outcome in RAN) if report else Counter()


def counts(report: Report) -> dict[str, int]:
    found = Counter(case.outcome for case in report.cases)
    rare = (Outcome.WAIVED, Outcome.LISTED)
    return {item.value: found[item] for item in Outcome if found[item] or item not in rare}


def log_hint(name: str) -> str:
    return f"full log: git lot show --log {name}"


def doctor_hint(name: str) -> str:
    return f"if it passes by hand, find what it lacks: git lot doctor {name}"


def _first_and_more(paths: Sequence[str]) -> str:
    return f"'{paths[0]}'" + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")


def problem_with(case: Case, code: Code, message: str, hint: str, gate: str) -> Problem:
    return Problem(code, message, hint, gate, case.id, case.file or None)


def _process_problems(name: str, gate: Gate, run: Results) -> Iterator[Problem]:
    if run.ending is Ending.TIMEOUT:
        message = f"'{name}' was stopped after {gate.timeout:g} seconds"
        yield Problem(Code.TIMEOUT, message, f"see where it hung: git lot show --log {name}", name)
    if run.ending is Ending.OUTPUT_LIMIT:
        message = f"'{name}' was stopped after printing {gate.output_limit:,} bytes"
        yield Problem(Code.OUTPUT_LIMIT, message, f"see what it printed: git lot show --log {name}", name)
    for path in run.altered[:NAMED_AT_MOST]:
        hint = "make that change in the workspace first, or have the gate only check"
        yield Problem(Code.GATE_CHANGED_TREE, f"'{name}' changed '{path}'", hint, name, path=path)


def innermost_failures(run: Results) -> list[Case]:
    """Return the failed tests, without those that fail only because one of their subtests does."""
    failures = run.failures
    outer = {(group.rstrip("/> "), case.detail) for case in failures for group in groups_of(case.id)}
    return [case for case in failures if (case.id, case.detail) not in outer]


def _failed_test_problems(name: str, run: Results) -> list[Problem]:
    problems = []
    for case in innermost_failures(run)[:NAMED_AT_MOST]:
        message = f"'{case.id}' {'failed' if case.outcome is Outcome.FAILED else 'ended in an error'}"
        problems.append(problem_with(case, Code.TEST_FAILED, message, log_hint(name), name))
    return problems


def run_problems(name: str, gate: Gate, run: Results) -> list[Problem]:
    """Return the reasons why a run failed. The list is empty exactly when it succeeded."""
    problems = list(_process_problems(name, gate, run))
    hint = log_hint(name)
    if run.ending is Ending.STOPPED:
        stopped = Problem(Code.TESTS_INCOMPLETE, f"'{name}' was stopped early", hint, name)
        return problems + (_failed_test_problems(name, run) or [stopped])
    if run.ending is not Ending.EXITED:
        return problems
    problems += _failed_test_problems(name, run)
    if report := run.report:
        if report.unloaded and report.errors:
            files = list(dict.fromkeys(item.file for item in report.unloaded))
            message = f"'{name}' could not load {_first_and_more(files)}"
            problems.append(Problem(Code.TEST_FAILED, message, hint, name, path=files[0] or None))
        elif report.errors:
            problems.append(Problem(Code.TEST_FAILED, f"'{name}' had an error outside any test", hint, name))
        elif report.incomplete:
            ending = (
                f"ended with exit status {run.exit_code}"
                if run.exit_code
                else "gave no proof of a complete run"
            )
            message = f"'{name}' {ending}: {report.incomplete}"
            problems.append(Problem(Code.TESTS_INCOMPLETE, message, hint, name))
        elif not ran(report):
            message = f"'{name}' {'skipped every test' if report.cases else 'ran no test'}"
            problems.append(Problem(Code.NO_TESTS, message, hint, name))
    if run.exit_code and not any(problem.code in _EXPLAIN_THE_STATUS for problem in problems):
        message = f"'{name}' ended with exit status {run.exit_code}"
        problems.append(Problem(Code.EXIT_STATUS, message, hint, name))
    return problems


def is_silent(run: Results) -> bool:
    """Return True if the run ended well, though the expected runner said nothing."""
    report = run.report
    is_empty = report is not None and bool(report.incomplete) and not (report.cases or report.errors)
    return is_empty and run.ending is Ending.EXITED and not run.exit_code


def changed_runner_note(name: str) -> str:
    return f"'{name}' is read with the base's runner; if it is meant to use another now: {REVISE}"


def threshold_problems(name: str, gate: Gate, run: Results) -> Iterator[Problem]:
    """Yield the ways in which the run misses the gate's `min_passed` and `strict`."""
    if run.report is None:
        if gate.min_passed or gate.strict:
            message = f"'{name}' has limits on its tests, but no known runner reports them"
            yield Problem(Code.TESTS_INCOMPLETE, message, "name its 'runner' in the contract", name)
        return
    passed = counts(run.report)["passed"]
    if passed < gate.min_passed:
        message = f"'{name}' passed {passed} tests, and the contract asks for {gate.min_passed}"
        hint = f"add tests, or lower 'min_passed' and: {REVISE} .lot/"
        yield Problem(Code.TOO_FEW_TESTS, message, hint, name)
    if gate.strict:
        for case in [case for case in run.report.cases if case.outcome not in RAN][:NAMED_AT_MOST]:
            message = f"'{case.id}' is {why_not_run(case)}, and '{name}' is strict"
            yield problem_with(case, Code.TEST_SKIPPED, message, "make it run and pass", name)


def why_not_run(case: Case) -> str:
    return "skipped" if case.outcome is Outcome.SKIPPED else "marked todo or expected to fail"


def misses_only_coverage(replay: Results, touched: Sequence[str]) -> bool:
    """Return True if the replay failed only a coverage threshold, which old tests can't meet on new code.

    Each file that was put back must have run, since a later check may need the others.
    """
    report = replay.report
    if not (report and report.misses_coverage and replay.has_no_failure and not replay.altered):
        return False
    return {case.file for case in report.cases if case.outcome in RAN}.issuperset(touched)


def unreplayable_problem(name: str, path: str) -> Problem:
    message = f"the tests inside '{path}' are gone, or can no longer be told from its code"
    hint = f"bring them back, or if that is intended: {REVISE} {shlex.quote(path)}"
    return Problem(Code.TEST_MISSING, message, hint, name, path=path)


def replay_problems(name: str, gate: Gate, replay: Results, touched: Sequence[str]) -> list[Problem]:
    """Return the problems of a failed replay. `touched` are the protected paths that it put back."""
    if replay.succeeded:
        return []
    first = _first_and_more(touched)
    found = []
    for problem in run_problems(name, gate, replay):
        if problem.path and problem.path in touched:
            message = f"'{problem.path}' was edited, and its original no longer passes"
            paths = f" {shlex.quote(problem.path)}"
        else:
            message, paths = f"{first} changed, and with the originals {problem.message}", ""
        hint = f"fix the code, or if the new behaviour is intended: {REVISE}{paths}"
        found.append(Problem(Code.ORIGINAL_TEST_FAILED, message, hint, name, problem.test, problem.path))
    return found


def problems_without_new_tests(
    name: str, gate: Gate, replay: Results, new_tests: Sequence[str]
) -> list[Problem]:
    first, paths = _first_and_more(new_tests), shlex.join(new_tests[:20])
    hint = f"fix the code, or if the old tests are meant to need the new: {REVISE} {paths}"
    found = []
    for problem in run_problems(name, gate, replay):
        message = f"without the new {first}, {problem.message}"
        found.append(Problem(Code.ORIGINAL_TEST_FAILED, message, hint, name, problem.test, problem.path))
    return found


def red_problems(
    name: str, gate: Gate, run: Results, base: Results | None, changed: Collection[str]
) -> tuple[list[Case], list[Problem]]:
    """Return the new or changed tests that fail on an assertion, and why the run is not a sound red one."""
    problems = list(_process_problems(name, gate, run))
    if run.report is None or run.ending is not Ending.EXITED:
        return [], problems
    if not run.is_complete:
        message = f"'{name}' fails on an import, compile or set-up error, not on an assertion"
        hint = f"add stubs so that the tests load; {log_hint(name)}"
        return [], [*problems, Problem(Code.WRONG_RED, message, hint, name)]
    if run.exit_code and not run.failures:
        return [], run_problems(name, gate, run)
    red_tests, wrong = _sort_failures(name, run.failures, base.cases if base else (), changed)
    return red_tests, problems + wrong


def _sort_failures(
    name: str, failures: Sequence[Case], before: Sequence[Case], changed: Collection[str]
) -> tuple[list[Case], list[Problem]]:
    """Divide new failures into the tests that are red as intended, and problems for the others."""
    known = {case.id for case in before}
    already_bad = {case.id for case in before if case.outcome in BAD}
    red_tests, problems = [], []
    for case in failures:
        if case.id in already_bad:
            continue
        # Some runners do not tell a test's file; then any changed test may be the one.
        if case.id in known and case.file and case.file not in changed:
            message = f"'{case.id}' was not changed, and now fails"
            problems.append(problem_with(case, Code.TEST_FAILED, message, log_hint(name), name))
        elif case.outcome is Outcome.ERRORED:
            message = f"'{case.id}' ends in an error, not in a failed assertion"
            hint = f"make it assert; {log_hint(name)}"
            problems.append(problem_with(case, Code.WRONG_RED, message, hint, name))
        else:
            red_tests.append(case)
    return red_tests, problems
