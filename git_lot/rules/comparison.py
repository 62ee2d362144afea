"""Comparing a run's tests with the base's. Ids are compared as multisets, since duplicates are legal."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from git_lot.rules.changing_ids import ChangingIds, groups_in, innermost
from git_lot.rules.judge import NAMED_AT_MOST, REVISE, problem_with, ran, why_not_run
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import RAN, Case, Outcome, Report, Results, Unloaded
from git_lot.rules.revisions import id_digest

_BRING_BACK = f"bring it back, or if it is meant to go: {REVISE}"


class AcceptedLosses(Struct, frozen=True):
    """What revisions have accepted for one gate."""

    lost: frozenset[str] = frozenset()
    fewer: int = 0


def problems(
    name: str,
    candidate: Report,
    base: Results | None,
    replay: Report | None,
    accepted: AcceptedLosses,
    replayed_files: Collection[str] = (),
    ids: ChangingIds = ChangingIds(),  # noqa: B008 (it is frozen)
) -> Iterator[Problem]:
    """Yield a problem for each test that ran before and no longer does.

    `replayed_files` are those of a short replay. The tests of other files do in it what they do with the work.
    """
    base_report = ids.renamed(base.report) if base and base.report else None
    candidate, replay = ids.renamed(candidate), replay and ids.renamed(replay)
    before, now, replayed = ran(base_report), ran(candidate), ran(replay)
    if replayed_files:
        others = (case for case in candidate.cases if case.file not in replayed_files)
        replayed += Counter(case.id for case in others if case.outcome in RAN)
    if not (base and base.is_complete):
        before |= replayed
    lost = list(islice(_lost_tests(name, before, candidate, replay, replayed, accepted), NAMED_AT_MOST))
    yield from lost
    for file in _files_still_not_loading(base_report, candidate, replay)[:NAMED_AT_MOST]:
        if id_digest(file) not in accepted.lost:
            message = f"'{file}' could not be loaded on the base, and now gives no test"
            yield Problem(Code.TEST_MISSING, message, _BRING_BACK, name, path=file)
    if now.total() < before.total() - accepted.fewer - len(lost):
        message = f"'{name}' ran {now.total()} tests, down from {before.total()}"
        hint = f"bring them back, or if they are meant to go: {REVISE}"
        yield Problem(Code.TESTS_DECREASED, message, hint, name)


def _not_run(report: Report | None) -> dict[str, Case]:
    return {case.id: case for case in report.cases if case.outcome not in RAN} if report else {}


def _lost_tests(
    name: str,
    before: Counter[str],
    candidate: Report,
    replay: Report | None,
    replayed: Counter[str],
    accepted: AcceptedLosses,
) -> Iterator[Problem]:
    now = ran(candidate)
    skipped = _not_run(replay) | _not_run(candidate)
    not_replayed = set(before - replayed)
    if replay is None or replay.incomplete or replay.errors:
        not_replayed &= _not_run(replay).keys()
    for test in sorted((before - now).keys() | not_replayed):
        if id_digest(test) in accepted.lost:
            continue
        if case := skipped.get(test):
            message = f"'{test}' ran before, and is now {why_not_run(case)}"
            yield problem_with(case, Code.TEST_SKIPPED, message, _BRING_BACK, name)
        elif replayed[test] < before[test]:
            subject = "its original " if now[test] >= before[test] else ""
            message = f"'{test}' ran before, and {subject}no longer does"
            yield Problem(Code.TEST_MISSING, message, _BRING_BACK, name, test)


def _files_still_not_loading(base: Report | None, *later: Report | None) -> list[str]:
    """Return the test files that failed to load on the base, and give no test in any later report."""
    if not (base and base.unloaded):
        return []
    # A file that is skipped as a whole is listed under its own name.
    cases = [case for report in later if report for case in report.cases if case.id != case.file]
    files, names = {case.file for case in cases}, {case.id.rpartition("::")[2] for case in cases}

    def loads_now(item: Unloaded) -> bool:
        return not names.isdisjoint(item.names) if item.names else item.file in files

    return [item.file for item in base.unloaded if not loads_now(item)]


def losses(base: Report | None, revised: Report | None, candidate: Report | None) -> tuple[list[str], int]:
    """Return the tests that a revision's files lose, and by how many the suite shrinks through them."""
    before, now, kept = ran(base), ran(candidate), ran(revised)
    lost = (before - kept) & (before - now)
    tests = sorted([*lost, *_files_still_not_loading(base, revised, candidate)])
    return tests, max(0, min(lost.total(), before.total() - now.total()))


def _passed(run: Results) -> Counter[str]:
    return Counter(case.id for case in run.cases if case.outcome is Outcome.PASSED)


def all_still_pass(base: Results, candidate: Results, replay: Results) -> bool:
    """Return True if the replay passed every test that ran on both the base and the candidate, and failed none."""
    return not (ran(base.report) & ran(candidate.report)) - _passed(replay) and not replay.failures


def worse_cases(cases: Sequence[Case], reference: Sequence[Case]) -> list[Case]:
    """Return the cases that fail or don't run, apart from those that do the same in the reference."""

    def kind(case: Case) -> tuple[str, bool]:
        return case.id, case.outcome in RAN

    allowed = Counter(kind(case) for case in reference if case.outcome is not Outcome.PASSED)
    worse = []
    for case in cases:
        if case.outcome is not Outcome.PASSED:
            allowed[kind(case)] -= 1
            if allowed[kind(case)] < 0:
                worse.append(case)
    return worse


def is_no_worse(cases: Sequence[Case], reference: Sequence[Case]) -> bool:
    """Return True if no case is worse than in the reference, and at least as many ran."""
    now, before = (sum(case.outcome in RAN for case in side) for side in (cases, reference))
    return now >= before and not worse_cases(cases, reference)


def broken_tests(before: Results, now: Results) -> list[str]:
    """Return the tests that passed before and now fail or are skipped, or that a run which broke off did not reach."""
    failing, present = {case.id for case in now.failures}, {case.id for case in now.cases}
    not_passing = _passed(before) - _passed(now)
    broken = [test for test in not_passing if test in present or not now.is_complete]
    # A test whose id changes from run to run is known by its group.
    known = {case.id for case in before.cases}
    groups, sound = groups_in(known), groups_in(not_passing)
    return broken + sorted(test for test in failing - known if innermost(test, groups) in sound)
