"""Whether a gate passes: on the candidate, with the original tests, and with no test lost since the base."""

from git_lot.judging.base_tests import BaseTests, base_tests
from git_lot.judging.candidate_run import CandidateRun
from git_lot.judging.harness_check import harness_problems
from git_lot.judging.lost_tests import lost_test_problems
from git_lot.judging.policy import Baseline
from git_lot.judging.replays import Replays
from git_lot.judging.requests import request_problems
from git_lot.judging.runs import GateRuns
from git_lot.judging.short_runs import note_failures
from git_lot.judging.verdict_runs import VerdictRuns
from git_lot.judging.waivers import Waivers
from git_lot.rules import judge
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import RAN, Outcome, Run
from git_lot.rules.results import Judgement, On


def green_problems(runs: GateRuns, waivers: Waivers, on: On, into: Judgement, name: str) -> list[Problem]:
    policy, verdict_runs = runs.policy, VerdictRuns(runs, waivers, name, is_landing=on == "landing")
    run = CandidateRun(verdict_runs, on, into.notes).finish()
    if isinstance(run, list):
        return run
    note_failures(runs, name, run)
    into.waived += [case.id for case in run.cases if case.outcome is Outcome.WAIVED]
    if not run.succeeded:
        from git_lot.judging.failures import failure_problems

        return failure_problems(runs, name, run, into.notes)
    into.skipped += [case.id for case in run.cases if case.outcome not in RAN]
    problems = list(judge.threshold_problems(name, policy.gates[name], run))
    bases = [base_tests(runs, name, baseline, run, whole=False) for baseline in policy.baselines]
    base = bases[0].run
    waivers.end_needless(name)
    if run.report and not (base and base.is_complete):
        into.notes.append(f"the base gave no complete report for '{name}', so the replay stands in for it")
    for baseline, tests in zip(policy.baselines, bases, strict=True):
        problems += _comparison_problems(verdict_runs, baseline, tests, run, into.notes)
    problems += request_problems(policy, name, run, base)
    # These cost further runs, and would add nothing to a failure.
    problems = problems or list(harness_problems(policy, runs, name, run))
    if not problems and policy.protected[name].patterns():
        from git_lot.judging.remembered import remembered

        for kind in remembered(policy, runs, name, base, into.notes):
            problems += kind.problems()
    return problems or _flaky_problems(verdict_runs, base, into)


def _comparison_problems(
    verdict_runs: VerdictRuns, baseline: Baseline, base: BaseTests, run: Run, notes: list[str]
) -> list[Problem]:
    runs, name = verdict_runs.runs, verdict_runs.name
    replay, problems = Replays(verdict_runs, baseline, base.run, notes).outcome(run)
    # Tests that no longer load are lost too, and saying so would only repeat the cause.
    if not (problems and replay and not replay.is_complete):
        problems += lost_test_problems(runs, name, baseline, base.run, run, replay)
    if base.answered is None or not problems:
        return problems
    certain = [item for item in problems if item.test in base.answered or _is_failed_original(item, replay)]
    if certain:
        return certain
    # They may come only from taking a test to have run on the base.
    return _comparison_problems(
        verdict_runs, baseline, base_tests(runs, name, baseline, run, whole=True), run, notes
    )


def _is_failed_original(problem: Problem, replay: Run | None) -> bool:
    return problem.code is Code.ORIGINAL_TEST_FAILED and bool(problem.test or replay)


def _flaky_problems(verdict_runs: VerdictRuns, base: Run | None, into: Judgement) -> list[Problem]:
    runs, name, problems = verdict_runs.runs, verdict_runs.name, []
    attempts = runs.engine.ledger.attempts
    for job, run in {job.tree: (job, run) for job, run in verdict_runs.accepted if run.report}.values():
        if attempts.has_failure(name, job.tree) or attempts.flaky_ids(name, is_new=True):
            from git_lot.judging.flaky import flaky_problems

            problems += flaky_problems(runs, job, run, base, into.flaky)
    return problems
