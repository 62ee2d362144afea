"""What to say of a gate that failed: which failures the base shares, what it may lack, and how to repeat it."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from git_lot.judging.installed_commands import tox_command
from git_lot.judging.policy import Policy
from git_lot.judging.requests import what_was_not_given
from git_lot.judging.runs import GateRuns
from git_lot.judging.splitting import stored_whole
from git_lot.judging.waivers import why_not_waivable
from git_lot.rules import judge
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import Case, Ending, Outcome, Run, Selection, selections_for
from git_lot.runners.arguments import arguments_to_repeat

_NAMED = 5


def failure_problems(
    runs: GateRuns, name: str, run: Run, notes: list[str], *, may_run_base: bool = True
) -> list[Problem]:
    """For a candidate's run that failed."""
    policy = runs.policy
    problems = judge.run_problems(name, policy.gates[name], run)
    if judge.is_silent(run) and policy.paths_to_revise(policy.originals, [name], new=False):
        notes.append(judge.changed_runner_note(name))
    if run.ending not in (Ending.EXITED, Ending.STOPPED) or run.altered:
        return problems
    base = base_run_for(runs, name, run.failures, may_run=may_run_base)
    notes += _notes(runs, name, run, base)
    before = {case.id: case.outcome for case in (*base.cases, *base.failures)} if base else {}
    cases = {case.id: case for case in run.failures}
    for index, problem in enumerate(problems):
        if problem.code is Code.TEST_FAILED and problem.test:
            outcome = before.get(problem.test)
            problems[index] = _explained(runs, problem, cases[problem.test], outcome, is_first=index < _NAMED)
    return sorted(problems, key=lambda problem: problem.fails_on_base)


def _explained(
    runs: GateRuns, problem: Problem, case: Case, on_base: Outcome | None, *, is_first: bool
) -> Problem:
    name = problem.gate or ""
    if is_first:
        problem = replace(problem, hint=repeat_hint(runs, name, case) or problem.hint)
    if on_base is Outcome.PASSED:
        return replace(problem, message=f"'{case.id}' passes on the base, and fails with this work")
    if on_base not in (Outcome.FAILED, Outcome.ERRORED):
        return problem
    problem = replace(problem, message=f"'{case.id}' fails on the base too", fails_on_base=True)
    if why_not_waivable(runs, name):
        return problem
    return replace(problem, hint='fix it, or accept what fails on the base too: git lot waive -m "<why>"')


def repeat_hint(runs: GateRuns, name: str, case: Case) -> str:
    """Empty for a tree that `git lot run` would not run."""
    if not runs.is_workspace:
        return ""
    policy = runs.policy
    tree = policy.repo.objects.tree(policy.tree)
    arguments = arguments_to_repeat(policy.gates[name], policy.suites[name], tree, case)
    words = (name, "--", *arguments) if arguments else (name,)
    return f"to repeat it in the gate: git lot run {shlex.join(words)}"


def base_run_for(runs: GateRuns, name: str, failing: Sequence[Case], *, may_run: bool = True) -> Run | None:
    """The stored one. Else, for someone who waits at a workspace, a run of no more than has failed."""
    policy = runs.policy
    job = runs.job(name, policy.base_tree, "base")
    try:
        known = stored_whole(runs, job) or runs.stored(job)
        if known and (known.run.is_complete or known.run.succeeded):
            return known.run
        if not (may_run and runs.is_workspace and policy.base):
            return known.run if known else None
        files = sorted({case.file for case in failing})
        if not files or "" in files:
            return runs.once(job).run
        old = [Selection(file) for file in files if policy.repo.objects.tree(policy.base_tree).entry(file)]
        if not old:
            return None
        # A test that fails when it is picked by name may need the rest of its file.
        named = tuple(item for item in selections_for(failing) if Selection(item.file) in old)
        run = runs.probe(name, policy.base_tree, "base", named).run
        return run if run.has_no_failure else runs.probe(name, policy.base_tree, "base", tuple(old)).run
    except LotError:  # The base can't be run here; the verdict does not depend on it.
        return None


def _notes(runs: GateRuns, name: str, run: Run, base: Run | None) -> Iterator[str]:
    policy, failing = runs.policy, {case.id for case in run.failures}
    is_shared = bool(base and _is_shared(run, base))
    if is_shared and not failing:
        yield f"'{name}' fails on the base too"
    is_broken_by_work = base and not is_shared and failing <= {case.id for case in base.cases}
    if not runs.is_workspace or is_broken_by_work:
        return
    if missing := what_was_not_given(policy, run):
        more = f" and {len(missing) - _NAMED} more" if len(missing) > _NAMED else ""
        yield f"'{name}' asked for {', '.join(missing[:_NAMED])}{more}, which you have and gates don't get"
    if missing or is_shared:
        yield f"if it passes by hand, find what it lacks: git lot doctor {name}"
    if is_shared and not policy.has_contract:
        yield _other_command_note(policy, name)


def _is_shared(run: Run, base: Run) -> bool:
    if run.failures:
        return not {case.id for case in run.failures}.isdisjoint(case.id for case in base.failures)
    has_same_errors = not run.report or (base.report and bool(base.report.errors) == bool(run.report.errors))
    return bool(not base.succeeded and base.exit_code == run.exit_code and has_same_errors)


def _other_command_note(policy: Policy, name: str) -> str:
    command = " ".join(tox_command(policy.repo.objects.tree(policy.tree), policy.gates[name])) or "<command>"
    return f'if you run the tests in another way: git lot init --test-command "{command}"'
