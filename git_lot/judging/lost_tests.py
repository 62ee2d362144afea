"""Finds the tests that ran on the base and no longer do."""

from collections.abc import Collection

from git_lot.judging.policy import Baseline
from git_lot.rules import comparison
from git_lot.rules.changing_ids import ChangingIds, changing_ids
from git_lot.rules.problems import Code, Problem
from git_lot.rules.results import Judgement
from git_lot.scheduling.choosing import whole_files
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Trial


def lost_test_problems(
    scheduler: Scheduler,
    baseline: Baseline,
    base: Trial | None,
    work: Trial,
    replay: Trial | None,
    found: Judgement,
) -> list[Problem]:
    """Return a problem for each lost test. A run of the base that this takes is shown in `found`."""
    if (report := work.report) is None:
        return []
    name, accepted = scheduler.name, baseline.accepted_losses(scheduler.name)
    replayed, files = (replay.report, replay.files) if replay else (None, ())
    if not (base and base.is_complete):
        found.notes.append(f"the base gave no complete report for '{name}', so the replay stands in for it")

    def compare(ids: ChangingIds) -> list[Problem]:
        return list(comparison.problems(name, report, base, replayed, accepted, files, ids))

    problems = compare(ChangingIds())
    if problems and base and base.is_listing:
        # A listed test may be skipped on the base too, and only a whole run can tell.
        base = scheduler.whole(baseline.tree, "base")
        found.show(base.result())
        problems = compare(ChangingIds())
    missing = {problem.test for problem in problems if problem.code is Code.TEST_MISSING and problem.test}
    return compare(ids_that_change(scheduler, baseline, base, missing)) if missing else problems


def ids_that_change(
    scheduler: Scheduler, baseline: Baseline, base: Trial | None, missing: Collection[str]
) -> ChangingIds:
    """Run the files of these tests on the base again, and return the ids that differ from the first time.

    The work has no say in it, or it could swap one case for another.
    """
    if not (base and base.report and base.is_complete):
        return ChangingIds()
    files = {case.file for case in base.report.cases if case.id in missing}
    if "" in files:  # The runner does not say where they are.
        files = {*base.footprint.tests, *base.footprint.code_with_tests} or files
    if not files:
        return ChangingIds()
    again = scheduler.second_run_of_base(baseline.tree, whole_files(files))
    return changing_ids(base.report, again.report) if again.report else ChangingIds()
