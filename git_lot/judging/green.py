"""Whether a gate passes: on the candidate, with the original tests, and with no test lost since the base."""

from collections.abc import Iterator

from git_lot.gates.inputs import sees
from git_lot.judging.policy import Baseline, Policy
from git_lot.judging.runs import GateRuns
from git_lot.rules import comparison, judge
from git_lot.rules.problems import Problem
from git_lot.rules.reports import RAN, Report, Run
from git_lot.rules.results import Judgement, On


def green_problems(policy: Policy, runs: GateRuns, on: On, into: Judgement, name: str) -> list[Problem]:
    gate, run = policy.gates[name], runs.run(name, policy.tree, on).run
    if problems := judge.run_problems(name, gate, run):
        changes = policy.protected_changes(policy.originals, [name])
        if judge.is_silent(run) and any(change.is_edit for change in changes):
            into.notes.append(judge.changed_runner_note(name))
        return problems
    if run.report:
        into.skipped += [case.id for case in run.report.cases if case.outcome not in RAN]
    problems += judge.threshold_problems(name, gate, run)
    for baseline in policy.baselines:
        problems += _baseline_problems(policy, runs, name, run, baseline, into.notes)
    return problems


def _baseline_problems(
    policy: Policy, runs: GateRuns, name: str, run: Run, baseline: Baseline, notes: list[str]
) -> Iterator[Problem]:
    replayed, problems = _replay(policy, runs, name, baseline, notes)
    yield from problems
    if run.report is None:
        return
    base = runs.baseline(name, baseline.tree)
    if not (base and base.is_complete) and baseline is policy.baselines[0]:
        notes.append(f"the base gave no complete report for '{name}', so the replay stands in for it")
    yield from comparison.problems(name, run.report, base, replayed, baseline.accepted_losses(name))


def _replay(
    policy: Policy, runs: GateRuns, name: str, baseline: Baseline, notes: list[str]
) -> tuple[Report | None, list[Problem]]:
    """Run the candidate's code with the baseline's protected files, if any was edited."""
    gate, changes = policy.gates[name], policy.protected_changes(baseline.originals, [name])
    edits = [change for change in changes if change.is_edit and sees(gate.inputs, change.path)]
    problems = [judge.unreplayable_problem(name, edit.path) for edit in edits if not edit.is_replayable]
    put_back = [edit.path for edit in edits if edit.is_replayable]
    if not put_back:
        return None, problems
    replay, result = runs.run(name, policy.with_originals(changes), "replay")
    if judge.misses_only_coverage(replay, put_back):
        result.outcome = "pass"
        notes.append(f"the original tests of '{name}' pass; only the new ones meet its coverage threshold")
        return replay.report, problems
    return replay.report, problems + judge.replay_problems(name, gate, replay, put_back)
