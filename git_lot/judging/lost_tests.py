"""The tests that ran on the base and no longer do."""

from collections.abc import Collection

from git_lot.judging.policy import Baseline
from git_lot.judging.runs import GateRuns
from git_lot.judging.short_runs import WORTH_REORDERING, last_whole_run
from git_lot.rules import comparison
from git_lot.rules.changing_ids import ChangingIds, changing_ids
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import Case, Run, Selection, Task, selections_for


def lost_test_problems(
    runs: GateRuns, name: str, baseline: Baseline, base: Run | None, run: Run, replay: Run | None
) -> list[Problem]:
    def problems(ids: ChangingIds) -> list[Problem]:
        report, replayed = ids.renamed(run).report, ids.renamed(replay).report if replay else None
        before, accepted = ids.renamed(base) if base else None, baseline.accepted_losses(name)
        return list(comparison.problems(name, report, before, replayed, accepted)) if report else []

    found = problems(ChangingIds())
    missing = {problem.test for problem in found if problem.code is Code.TEST_MISSING and problem.test}
    return problems(ids_that_change(runs, name, baseline, base, missing)) if missing else found


def ids_that_change(
    runs: GateRuns, name: str, baseline: Baseline, base: Run | None, missing: Collection[str]
) -> ChangingIds:
    """Runs the files of these tests on the base again. The work has no say, or it could swap one case for another."""
    if not (base and base.report and base.is_complete):
        return ChangingIds()
    files = {case.file for case in base.report.cases if case.id in missing}
    if "" in files:  # The runner does not say where they are.
        files = {*base.footprint.tests, *base.footprint.code_with_tests} or files
    if not files:
        return ChangingIds()
    if _come_again_by_name(runs, name, baseline, [case for case in base.cases if case.id in missing]):
        return ChangingIds()
    # The first run may have been of these very files.
    task = Task(only=tuple(map(Selection, sorted(files))), repeat="ids")
    again = runs.once(runs.job(name, baseline.tree, "base", task)).run
    return changing_ids(base.report, again.report) if again.report else ChangingIds()


def _come_again_by_name(runs: GateRuns, name: str, baseline: Baseline, cases: list[Case]) -> bool:
    """Most ids are steady, and in a long suite these tests alone show that sooner than their files."""
    last = last_whole_run(runs, name)
    if not (last and last.run.seconds >= WORTH_REORDERING and all(case.file for case in cases)):
        return False
    task = Task(only=selections_for(cases), repeat="ids")
    again = runs.once(runs.job(name, baseline.tree, "base", task)).run
    return {case.id for case in again.cases}.issuperset(case.id for case in cases)
