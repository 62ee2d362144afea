"""Whether a gate passes: on the candidate, with the original tests, and with no test lost since the base."""

from git_lot.gates.inputs import sees
from git_lot.judging.causes import cause_notes
from git_lot.judging.harness_check import harness_problems
from git_lot.judging.lost_tests import lost_test_problems
from git_lot.judging.policy import Baseline, Policy
from git_lot.judging.remembered import remembered
from git_lot.judging.requests import request_problems
from git_lot.judging.runs import GateRuns
from git_lot.rules import comparison, judge
from git_lot.rules.ids import TreeId
from git_lot.rules.paths import ProtectedChange
from git_lot.rules.problems import Problem
from git_lot.rules.protection import Role
from git_lot.rules.reports import RAN, Run
from git_lot.rules.results import Judgement, On


def green_problems(policy: Policy, runs: GateRuns, on: On, into: Judgement, name: str) -> list[Problem]:
    gate, run = policy.gates[name], runs.run(name, policy.tree, on).run
    if problems := judge.run_problems(name, gate, run):
        if judge.is_silent(run) and policy.paths_to_revise(policy.originals, [name], new=False):
            into.notes.append(judge.changed_runner_note(name))
        into.notes += cause_notes(policy, runs, name, run)
        return problems
    if run.report:
        into.skipped += [case.id for case in run.report.cases if case.outcome not in RAN]
    problems += judge.threshold_problems(name, gate, run)
    bases = [runs.observed_baseline(name, baseline, run) for baseline in policy.baselines]
    if run.report and not (bases[0] and bases[0].is_complete):
        into.notes.append(f"the base gave no complete report for '{name}', so the replay stands in for it")
    for baseline, base in zip(policy.baselines, bases, strict=True):
        problems += _Comparison(policy, runs, name, run, baseline, base, into.notes).problems()
    problems += request_problems(policy, name, run, bases[0])
    # These cost further runs, and would add nothing to a failure.
    problems = problems or list(harness_problems(policy, runs, name, run))
    return problems or _old_version_problems(policy, runs, name, bases[0], into.notes)


def _old_version_problems(
    policy: Policy, runs: GateRuns, name: str, base: Run | None, notes: list[str]
) -> list[Problem]:
    return [problem for kind in remembered(policy, runs, name, base, notes) for problem in kind.problems()]


class _Comparison:
    """Of a candidate's run that passed, with one baseline."""

    def __init__(
        self,
        policy: Policy,
        runs: GateRuns,
        name: str,
        run: Run,
        baseline: Baseline,
        base: Run | None,
        notes: list[str],
    ) -> None:
        self._policy, self._runs, self._name, self._gate = policy, runs, name, policy.gates[name]
        self._run, self._baseline, self._base, self._notes = run, baseline, base, notes

    def problems(self) -> list[Problem]:
        policy, name, run, base = self._policy, self._name, self._run, self._base
        originals = self._baseline.originals
        replay, problems = self._replay(policy.protected_changes(originals, [name]))
        if replay and not problems:
            # The original tests may load new files that the candidate's do not.
            policy.observe(name, replay.footprint, new_since=originals)
            problems = self._replay(policy.protected_changes(originals, [name]))[1]
        # What may be harness and may be code is put back in a replay of its own.
        suspected = policy.suspected_changes(name, originals, base, run)
        if suspected and not problems:
            problems = self._replay(suspected)[1]
        return problems + lost_test_problems(self._runs, name, self._baseline, base, run, replay)

    def _replay(self, changes: list[ProtectedChange]) -> tuple[Run | None, list[Problem]]:
        """Run the candidate's code with these changes undone, if any of them matters."""
        policy, name = self._policy, self._name
        seen = [change for change in changes if sees(self._gate.inputs, change.path)]
        edits = [change for change in seen if change.is_edit]
        problems = [judge.unreplayable_problem(name, edit.path) for edit in edits if not edit.is_replayable]
        put_back = [edit.path for edit in edits if edit.is_replayable]
        if not put_back:
            new_tests = [
                change.path for change in seen if policy.protected[name].role(change.path) is Role.TEST
            ]
            return None, problems or self._without_new_tests(policy.with_originals(changes), new_tests)
        replay, failures = self._with_originals(policy.with_originals(changes), put_back)
        return replay, problems + failures

    def _with_originals(self, tree: TreeId, put_back: list[str]) -> tuple[Run, list[Problem]]:
        replay, result = self._runs.run(self._name, tree, "replay")
        if not judge.misses_only_coverage(replay, put_back):
            return replay, judge.replay_problems(self._name, self._gate, replay, put_back)
        if result.outcome == "fail":
            note = f"the original tests of '{self._name}' pass; only the new ones meet its coverage threshold"
            self._notes.append(note)
        result.outcome = "pass"
        return replay, []

    def _without_new_tests(self, tree: TreeId, new_tests: list[str]) -> list[Problem]:
        """A new test file could replace broken code for the tests that run after it."""
        runs, name, base = self._runs, self._name, self._base
        is_code_same = runs.as_seen_by(name, tree) == runs.as_seen_by(name, self._baseline.originals)
        has_no_old_test = base and base.report and not (base.report.cases or base.report.errors)
        if not new_tests or is_code_same or has_no_old_test or self._run.report is None:
            return []
        replay, result = runs.run(name, tree, "replay")
        # Only the old tests are in question, not a coverage threshold or a new package that now has no test.
        if replay.succeeded or (
            base and base.is_complete and comparison.all_still_pass(base, self._run, replay)
        ):
            result.outcome = "pass"
            return []
        return judge.problems_without_new_tests(name, self._gate, replay, new_tests)
