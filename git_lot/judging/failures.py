"""Explains a gate that failed: which failures the base shares, what it may lack, and how to repeat it."""

import os

from msgspec.structs import replace

from git_lot.judging.base_tests import is_replay_of_base
from git_lot.judging.policy import Policy
from git_lot.judging.waivers import why_not_waivable
from git_lot.judging.withheld import hint_to_give, what_was_not_given
from git_lot.ledger.excerpts import end_of_log
from git_lot.rules import judge
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import BAD, Ending, Outcome, selections_for
from git_lot.rules.results import Judgement
from git_lot.runners.arguments import repeat_hint
from git_lot.runners.environments.installed_commands import tox_command
from git_lot.scheduling.past_runs import LONG
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Trial

_NAMED = 5


def explain_failure(
    policy: Policy, scheduler: Scheduler, work: Trial, found: Judgement, *, is_advice: bool = False
) -> None:
    """Add the problems of the work's failed trial, and notes on them."""
    name = scheduler.name
    problems = judge.run_problems(name, policy.gates[name], work)
    cases = {case.id: case for case in work.failures}
    for index, problem in enumerate(problems[:_NAMED]):
        if problem.test in cases and scheduler.conditions.is_workspace:
            tree = policy.repo.objects.tree(policy.tree)
            hint = repeat_hint(name, policy.gates[name], policy.suites[name], tree, cases[problem.test])
            problems[index] = replace(problem, hint=hint)
    if judge.is_silent(work) and policy.paths_to_revise(policy.originals, [name], new=False):
        found.notes.append(judge.changed_runner_note(name))
    if work.only and not is_advice:
        broken = scheduler.likely.broken_alone(work)
        own = [item for item in problems if item.test is None or item.test in broken] or problems
        found.add_early_failure(name, [_compared(policy, item, Outcome.PASSED) for item in own])
    elif work.ending in (Ending.EXITED, Ending.STOPPED) and not work.altered:
        base = _base_to_compare(policy, scheduler, work, may_run=not (is_advice and scheduler.past.is_long))
        before = {case.id: case.outcome for case in (*base.cases, *base.failures)} if base else {}
        problems = [_compared(policy, problem, before.get(problem.test or "")) for problem in problems]
        problems = _with_surroundings(policy, scheduler, work, base, problems, found)
        found.add(*sorted(problems, key=lambda problem: problem.fails_on_base))
    else:
        found.add(*problems)


def _compared(policy: Policy, problem: Problem, on_base: Outcome | None) -> Problem:
    """Return the problem, reworded to say how its test ends on the base."""
    if problem.code is not Code.TEST_FAILED or problem.test is None:
        return problem
    if on_base is Outcome.PASSED:
        return replace(problem, message=f"'{problem.test}' passes on the base, and fails with this work")
    if on_base not in BAD:
        return problem
    problem = replace(problem, message=f"'{problem.test}' fails on the base too", fails_on_base=True)
    if why_not_waivable(policy, problem.gate or ""):
        return problem
    return replace(problem, hint='fix it, or to accept what fails on the base too: git lot waive -m "<why>"')


def _base_to_compare(policy: Policy, scheduler: Scheduler, work: Trial, *, may_run: bool) -> Trial | None:
    """Return the base's stored trial. For someone who waits at a workspace, make one if there is none."""
    base = policy.repo.objects.tree(policy.base_tree)
    old = tuple(item for item in selections_for(work.failures) if not item.file or base.entry(item.file))
    try:
        if stored := scheduler.stored(policy.base_tree, "base"):
            return stored
        if not (may_run and scheduler.conditions.is_workspace and policy.base) or (work.failures and not old):
            return None
        # A whole run serves the verdicts to come as well, so a short one has to save something.
        is_long = work.seconds >= LONG or scheduler.past.is_long
        is_due = is_replay_of_base(policy, scheduler.name, policy.baselines[0])
        if is_long and not is_due and old and all(item.file for item in old):
            short = scheduler.some(policy.base_tree, "base", old)
            if short.has_no_failure:  # A failure in only a part of the suite says nothing.
                return short
        return scheduler.whole(policy.base_tree, "base")
    except LotError:  # The base can't be run here; the verdict does not depend on it.
        return None


def _with_surroundings(
    policy: Policy,
    scheduler: Scheduler,
    run: Trial,
    base: Trial | None,
    problems: list[Problem],
    found: Judgement,
) -> list[Problem]:
    """Return the problems, with what helps if the failure may lie in the gate's surroundings, and not in the work."""
    name, is_shared = scheduler.name, bool(base and _is_shared(run, base))
    if is_shared and not run.failures:
        problems = [replace(problem, message=f"{problem.message}, on the base too") for problem in problems]
    is_broken_by_work = base and not is_shared and run.failed_ids <= base.ids
    if not scheduler.conditions.is_workspace or is_broken_by_work:
        return problems
    log = "" if run.cases else end_of_log(policy.ledger.runs, run.result().log)
    hint = judge.doctor_hint(name)
    if missing := what_was_not_given(policy, run, log):
        more = f" and {len(missing) - _NAMED} more" if len(missing) > _NAMED else ""
        found.notes.append(
            f"'{name}' asked for {', '.join(missing[:_NAMED])}{more}, which you have and gates don't get"
        )
        # A file may hold secrets, so a test that only the work has can't ask for it.
        if len(missing) == 1 and (is_shared or missing[0] in os.environ):
            hint = hint_to_give(missing[0]) or hint
    elif not is_shared:
        return problems
    elif missing := _set_by_own_script(policy, name):
        hint = f"the project's own script sets {', '.join(missing)}; to set that in the gate: git lot init"
    elif not (policy.has_contract or run.passed_ids):
        tox = " ".join(tox_command(policy.repo.objects.tree(policy.tree), policy.gates[name]))
        note = f'if you run the tests in another way: git lot init --test-command "{tox or "<command>"}"'
        found.notes += policy.ledger.unsaid([note])
    # A test that the work broke keeps its hint, and so does one that can only be fixed or waived.
    keeps = (base.passed_ids if base else set()) if missing else run.failed_ids
    return [problem if problem.test in keeps else replace(problem, hint=hint) for problem in problems]


def _set_by_own_script(policy: Policy, name: str) -> list[str]:
    """Return the variables that a detected gate lacks, and that `init` would give it."""
    from git_lot.runners.detection.own_variables import own_variables

    tree = policy.repo.objects.tree(policy.base_tree)
    return [] if policy.has_contract else list(own_variables(tree, policy.gates[name]))


def _is_shared(run: Trial, base: Trial) -> bool:
    """Return True if the base fails in the same way."""
    if run.failures:
        return not run.failed_ids.isdisjoint(base.failed_ids)
    has_same_errors = not run.report or (base.report and bool(base.report.errors) == bool(run.report.errors))
    return bool(not base.succeeded and base.exit_code == run.exit_code and has_same_errors)
