"""Learning which tests ran on the base, by running as few of them as will do."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from git_lot.gates.engine import Finished
from git_lot.judging.policy import Baseline
from git_lot.judging.runs import GateRuns
from git_lot.judging.short_runs import WholeRun, affected_files, completed
from git_lot.judging.splitting import stored_whole
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.reports import RAN, Outcome, Run, Selection, Task, selections_for
from git_lot.rules.trees import EMPTY_TREE
from git_lot.runners.linters.loads import may_change_loads
from git_lot.runners.runner import runner_named


class BaseTests(NamedTuple):
    """A test that was not run on the base is taken to have passed there, which asks the most of the work."""

    run: Run | None  # None where there is no base, or its dependencies are not to be had
    answered: Collection[str] | None = None  # the tests that really were run; None if all were


def base_tests(runs: GateRuns, name: str, baseline: Baseline, candidate: Run, *, whole: bool) -> BaseTests:
    """What the base and the candidate loaded is protected from here on."""
    policy = runs.policy
    policy.observe(name, candidate.footprint, new_since=baseline.originals)
    if candidate.report is None and _loads_the_same(runs, name, baseline, candidate):
        policy.observe(name, candidate.footprint)
        return BaseTests(None)
    if runs.as_seen_by(name, baseline.tree) == EMPTY_TREE:
        return BaseTests(None)
    try:
        found = _find(runs, name, baseline, candidate, whole=whole)
    except LotError as error:
        if error.code in (Code.ENVIRONMENT_STALE, Code.PREPARE_FAILED):
            return BaseTests(None)
        raise
    if found.run:
        policy.observe(name, found.run.footprint)
    return found


def _loads_the_same(runs: GateRuns, name: str, baseline: Baseline, candidate: Run) -> bool:
    """A linter loads the same on the base, unless the work has changed some of that."""
    policy, footprint = runs.policy, candidate.footprint
    if not (policy.suites[name].linters or policy.suites[name].watched):
        return True
    changes = policy.repo.objects.diff(baseline.originals, policy.tree)
    if may_change_loads(changes, footprint) or policy.protected_changes(baseline.originals, [name]):
        return False
    return footprint.is_complete


def _find(runs: GateRuns, name: str, baseline: Baseline, candidate: Run, *, whole: bool) -> BaseTests:
    if known := stored_whole(runs, runs.job(name, baseline.tree, "base")):
        runs.add_to_results(name, known)
        return BaseTests(known.run)
    found = None
    # A waiver ends when its test passes on a base, so that has to be seen.
    if not whole and runs.reuse and candidate.is_complete and name not in runs.ignoring_failures:
        listed = listing(runs, name, baseline.tree)
        if listed:
            found = _with_answers(runs, name, baseline.tree, listed, candidate)
        else:
            found = _from_affected_tests(runs, name, baseline, candidate)
    return found or BaseTests(runs.run(name, baseline.tree, "base").run)


def listing(runs: GateRuns, name: str, tree: TreeId) -> Finished | None:
    names = runs.policy.suites[name].runners
    if not (names and all(runner_named(runner).can_list for runner in names)):
        return None
    listed = runs.once(runs.job(name, tree, "base", Task(lists_only=True)))
    return listed if listed.run.is_complete and listed.run.footprint.is_complete else None


def _show(runs: GateRuns, name: str, finished: Finished, why: str) -> None:
    result = replace(finished.result, outcome="pass", tests=None, why=why)
    runs.add_to_results(name, Finished(finished.run, result))


def _with_answers(
    runs: GateRuns, name: str, tree: TreeId, finished: Finished, candidate: Run
) -> BaseTests | None:
    """Only for a test that does not run now does it matter whether it ran before."""
    listed = finished.run
    running = {case.id for case in candidate.cases if case.outcome in RAN}
    doubted = [case for case in listed.cases if case.id not in running]
    answers = []
    if doubted:
        if not all(case.file for case in doubted):
            return None
        short = runs.probe(name, tree, "base", selections_for(doubted)).run
        answers = list(short.cases) if short.is_complete else []
    answered = {case.id for case in answers} & {case.id for case in listed.cases}
    cases = [replace(case, outcome=Outcome.PASSED) for case in listed.cases if case.id not in answered]
    cases += [case for case in answers if case.id in answered]
    _show(runs, name, finished, "its tests were only listed")
    assert listed.report
    return BaseTests(replace(listed, report=replace(listed.report, cases=tuple(cases))), answered)


def _from_affected_tests(runs: GateRuns, name: str, baseline: Baseline, candidate: Run) -> BaseTests | None:
    """The tests that the change can't reach do on the base what they do with it."""
    policy, protected = runs.policy, runs.policy.protected[name]
    if not all(runner_named(runner).observes_short_runs for runner in policy.suites[name].runners):
        return None
    # A changed harness could have the candidate's run say anything about itself.
    if any(protected.is_harness(change.path) for change in policy.protected_changes(baseline.tree, [name])):
        return None
    files = affected_files(runs, name, WholeRun(policy.tree, candidate), baseline.tree)
    old = [file for file in sorted(files or ()) if policy.repo.objects.tree(baseline.tree).entry(file)]
    if not (files and old) or files >= {case.file for case in candidate.cases}:
        return None
    short = runs.probe(name, baseline.tree, "base", tuple(map(Selection, old)))
    if not (short.run.is_complete and short.run.footprint.is_complete):
        return None
    _show(runs, name, short, "only the tests that the change reaches")
    return BaseTests(completed(short.run, files, candidate), {case.id for case in short.run.cases})
