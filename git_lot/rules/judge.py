"""Every judgement on what gates produced."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import BAD, RAN, Case, Ending, Outcome, Report, Run, Unloaded
from git_lot.rules.revisions import id_digest

_NAMED_AT_MOST = 1000  # tests per kind of problem; the log and `git lot show` have the rest
_REVISE = 'git lot revise -m "<why>"'


class AcceptedLosses(Struct, frozen=True):
    """What revisions have accepted for one gate."""

    lost: frozenset[str] = frozenset()
    fewer: int = 0


def ran(report: Report | None) -> Counter[str]:
    return Counter(case.id for case in report.cases if case.outcome in RAN) if report else Counter()


def counts(report: Report) -> dict[str, int]:
    found = Counter(case.outcome for case in report.cases)
    return {outcome.value: found[outcome] for outcome in Outcome}


def _log_hint(name: str) -> str:
    return f"full log: git lot show --log {name}"


def _bad_cases(report: Report) -> list[Case]:
    return [case for case in report.cases if case.outcome in BAD][:_NAMED_AT_MOST]


def _process_problems(name: str, gate: Gate, run: Run) -> Iterator[Problem]:
    if run.ending is Ending.TIMEOUT:
        message = f"'{name}' was stopped after {gate.timeout:g} seconds"
        yield Problem(Code.TIMEOUT, message, f"see where it hung: git lot show --log {name}", name)
    if run.ending is Ending.OUTPUT_LIMIT:
        message = f"'{name}' was stopped after printing {gate.output_limit:,} bytes"
        yield Problem(Code.OUTPUT_LIMIT, message, f"see what it printed: git lot show --log {name}", name)
    for path in run.altered[:_NAMED_AT_MOST]:
        hint = "make that change in the workspace first, or have the gate only check"
        yield Problem(Code.GATE_CHANGED_TREE, f"'{name}' changed '{path}'", hint, name, path=path)


def run_problems(name: str, gate: Gate, run: Run) -> list[Problem]:
    """Why one run does not stand on its own. Empty exactly when it succeeded."""
    problems = list(_process_problems(name, gate, run))
    if run.ending is not Ending.EXITED:
        return problems
    hint = _log_hint(name)
    if report := run.report:
        for case in _bad_cases(report):
            message = f"'{case.id}' {'failed' if case.outcome is Outcome.FAILED else 'ended in an error'}"
            problems.append(Problem(Code.TEST_FAILED, message, hint, name, case.id, case.file or None))
        if report.errors:
            problems.append(Problem(Code.TEST_FAILED, f"'{name}' had an error outside any test", hint, name))
        if report.incomplete:
            message = f"'{name}' gave no proof of a complete run: {report.incomplete}"
            problems.append(Problem(Code.TESTS_INCOMPLETE, message, hint, name))
        elif not report.errors and not ran(report):
            message = f"'{name}' {'skipped every test' if report.cases else 'ran no test'}"
            problems.append(Problem(Code.NO_TESTS, message, hint, name))
    if run.exit_code and not any(problem.code is Code.TEST_FAILED for problem in problems):
        problems.append(
            Problem(Code.EXIT_STATUS, f"'{name}' ended with exit status {run.exit_code}", hint, name)
        )
    return problems


def is_silent(run: Run) -> bool:
    """Whether it ended well, though the expected runner said nothing."""
    report = run.report
    is_empty = report is not None and bool(report.incomplete) and not (report.cases or report.errors)
    return is_empty and run.ending is Ending.EXITED and not run.exit_code


def changed_runner_note(name: str) -> str:
    return f"'{name}' is read with the base's runner; if it is meant to use another now: {_REVISE}"


def threshold_problems(name: str, gate: Gate, run: Run) -> Iterator[Problem]:
    if run.report is None:
        if gate.min_passed or gate.strict:
            message = f"'{name}' has limits on its tests, but no known runner reports them"
            yield Problem(Code.TESTS_INCOMPLETE, message, "name its 'runner' in the contract", name)
        return
    passed = counts(run.report)["passed"]
    if passed < gate.min_passed:
        message = f"'{name}' passed {passed} tests, and the contract asks for {gate.min_passed}"
        yield Problem(
            Code.TOO_FEW_TESTS, message, f"add tests, or lower 'min_passed' and: {_REVISE} .lot/", name
        )
    if gate.strict:
        for case in [case for case in run.report.cases if case.outcome not in RAN][:_NAMED_AT_MOST]:
            message = f"'{case.id}' is {_set_aside(case)}, and '{name}' is strict"
            yield Problem(
                Code.TEST_SKIPPED, message, "make it run and pass", name, case.id, case.file or None
            )


def _set_aside(case: Case) -> str:
    return "skipped" if case.outcome is Outcome.SKIPPED else "marked todo or expected to fail"


def misses_only_coverage(replay: Run, touched: Sequence[str]) -> bool:
    """Old tests can't cover new code. Each file put back must have run: a later check may need the others."""
    report = replay.report
    if not (report and report.misses_coverage and replace(replay, exit_code=0).succeeded):
        return False
    return {case.file for case in report.cases if case.outcome in RAN}.issuperset(touched)


def unreplayable_problem(name: str, path: str) -> Problem:
    message = f"the tests inside '{path}' are gone, or can no longer be told from its code"
    hint = f"bring them back, or if that is intended: {_REVISE} {shlex.quote(path)}"
    return Problem(Code.TEST_MISSING, message, hint, name, path=path)


def replay_problems(name: str, gate: Gate, replay: Run, touched: Sequence[str]) -> list[Problem]:
    """`touched` are the protected paths that the replay put back."""
    if replay.succeeded:
        return []
    first = f"'{touched[0]}'" + (f" and {len(touched) - 1} more" if len(touched) > 1 else "")
    found = []
    for problem in run_problems(name, gate, replay):
        if problem.path and problem.path in touched:
            message = f"'{problem.path}' was edited, and its original no longer passes"
            paths = f" {shlex.quote(problem.path)}"
        else:
            message, paths = f"{first} changed, and with the originals {problem.message}", ""
        hint = f"fix the code, or if the new behaviour is intended: {_REVISE}{paths}"
        found.append(Problem(Code.ORIGINAL_TEST_FAILED, message, hint, name, problem.test, problem.path))
    return found


def is_whole(run: Run | None) -> bool:
    return bool(
        run
        and run.ending is Ending.EXITED
        and run.report
        and not (run.report.incomplete or run.report.errors)
    )


def _unheard(base: Report | None, *later: Report | None) -> list[str]:
    """The files that did not load on the base, and give no test later either. Each stands for its tests' ids."""
    if not (base and base.unloaded):
        return []
    # A file that is skipped as a whole is listed under its own name.
    cases = [case for report in later if report for case in report.cases if case.id != case.file]
    files, names = {case.file for case in cases}, {case.id.rpartition("::")[2] for case in cases}

    def is_heard(item: Unloaded) -> bool:
        return not names.isdisjoint(item.names) if item.names else item.file in files

    return [item.file for item in base.unloaded if not is_heard(item)]


def comparison_problems(
    name: str, candidate: Report, base: Run | None, replay: Report | None, allowed: AcceptedLosses
) -> Iterator[Problem]:
    """Tests that ran before must still run. Ids are compared as multisets, since duplicates are legal."""
    before = ran(base.report if base else None)
    if not is_whole(base):
        before |= ran(replay)
    now, replayed = ran(candidate), ran(replay)
    hint = f"bring it back, or if it is meant to go: {_REVISE}"

    def set_aside(report: Report | None) -> dict[str, Case]:
        return {case.id: case for case in report.cases if case.outcome not in RAN} if report else {}

    aside_now, aside_replayed = set_aside(candidate), set_aside(replay)
    unreplayed = set(before - replayed)
    if replay is None or replay.incomplete or replay.errors:
        unreplayed &= aside_replayed.keys()
    suspects = (before - now).keys() | unreplayed
    named = 0
    for test in sorted(test for test in suspects if id_digest(test) not in allowed.lost):
        if case := aside_now.get(test) or aside_replayed.get(test):
            message = f"'{test}' ran before, and is now {_set_aside(case)}"
            yield Problem(Code.TEST_SKIPPED, message, hint, name, test, case.file or None)
        elif replayed[test] < before[test]:
            subject = "its original " if now[test] >= before[test] else ""
            message = f"'{test}' ran before, and {subject}no longer does"
            yield Problem(Code.TEST_MISSING, message, hint, name, test)
        else:
            continue
        if (named := named + 1) == _NAMED_AT_MOST:
            break
    for file in _unheard(base.report if base else None, candidate, replay)[:_NAMED_AT_MOST]:
        if id_digest(file) not in allowed.lost:
            message = f"'{file}' could not be loaded on the base, and now gives no test"
            yield Problem(Code.TEST_MISSING, message, hint, name, path=file)
    if now.total() < before.total() - allowed.fewer:
        message = f"'{name}' ran {now.total()} tests, down from {before.total()}"
        yield Problem(
            Code.TESTS_DECREASED, message, f"bring them back, or if they are meant to go: {_REVISE}", name
        )


def losses(base: Report | None, revised: Report, candidate: Report) -> tuple[list[str], int]:
    """What a revision accepts: the tests that its files lose, and by how many the suite shrinks through them."""
    before, now, kept = ran(base), ran(candidate), ran(revised)
    lost = (before - kept) & (before - now)
    tests = sorted([*lost, *_unheard(base, revised, candidate)])
    return tests, max(0, min(lost.total(), before.total() - now.total()))


def red_problems(
    name: str, gate: Gate, run: Run, base: Run | None, changed: Collection[str]
) -> tuple[list[Case], list[Problem]]:
    """(new or changed tests that fail on an assertion, why the run is not a sound red one)."""
    problems = list(_process_problems(name, gate, run))
    report, hint = run.report, _log_hint(name)
    if report is None or run.ending is not Ending.EXITED:
        return [], problems
    if report.errors or report.incomplete:
        message = f"'{name}' fails on an import, compile or set-up error, not on an assertion"
        return [], [
            *problems,
            Problem(Code.WRONG_RED, message, f"add stubs so that the tests load; {hint}", name),
        ]
    before = base.report.cases if base and base.report else ()
    known = {case.id for case in before}
    already_bad = {case.id for case in before if case.outcome in BAD}
    reds = []
    for case in report.cases:
        if case.outcome not in BAD or case.id in already_bad:
            continue
        # Some runners do not tell a test's file; then any changed test may be the one.
        if case.id in known and case.file and case.file not in changed:
            message = f"'{case.id}' was not changed, and now fails"
            problems.append(Problem(Code.TEST_FAILED, message, hint, name, case.id, case.file))
        elif case.outcome is Outcome.ERRORED:
            message = f"'{case.id}' ends in an error, not in a failed assertion"
            problems.append(
                Problem(Code.WRONG_RED, message, f"make it assert; {hint}", name, case.id, case.file or None)
            )
        else:
            reds.append(case)
    if run.exit_code and not _bad_cases(report):
        problems += run_problems(name, gate, run)
    return reds, problems
