"""Saying so when a gate's failure may not be the work's doing."""

from collections.abc import Iterator, Sequence

from git_lot.judging.installed_commands import tox_command
from git_lot.judging.policy import Policy
from git_lot.judging.requests import what_was_not_given
from git_lot.judging.runs import GateRuns
from git_lot.rules.problems import LotError
from git_lot.rules.reports import BAD, Case, Ending, Run, Selection

_NAMED = 5


def cause_notes(policy: Policy, runs: GateRuns, name: str, run: Run) -> Iterator[str]:
    """For a candidate's run that failed."""
    if run.ending is not Ending.EXITED or run.altered:
        return
    failing = [case for case in _cases(run) if case.outcome in BAD]
    base = _base_run(policy, runs, name, failing)
    shared = _shared_failure(name, run, failing, base) if base else ""
    if shared:
        yield shared
    is_broken_by_work = base and not shared and _ids(failing) <= _ids(_cases(base))
    if not runs.is_workspace or is_broken_by_work:
        return
    yield from _what_it_may_lack(name, what_was_not_given(policy, run), bool(shared))
    if shared and not policy.has_contract:
        yield _other_command_note(policy, name)


def _other_command_note(policy: Policy, name: str) -> str:
    command = " ".join(tox_command(policy.repo.objects.tree(policy.tree), policy.gates[name])) or "<command>"
    return f'if you run the tests in another way: git lot init --test-command "{command}"'


def _what_it_may_lack(name: str, missing: list[str], is_shared: bool) -> Iterator[str]:
    if missing:
        more = f" and {len(missing) - _NAMED} more" if len(missing) > _NAMED else ""
        yield f"'{name}' asked for {', '.join(missing[:_NAMED])}{more}, which you have and gates don't get"
    if missing or is_shared:
        yield f"if it passes by hand, find what it lacks: git lot doctor {name}"


def _cases(run: Run) -> Sequence[Case]:
    return run.report.cases if run.report else ()


def _ids(cases: Sequence[Case]) -> set[str]:
    return {case.id for case in cases}


def _base_run(policy: Policy, runs: GateRuns, name: str, failing: list[Case]) -> Run | None:
    """The stored one. Else, for someone who waits at a workspace, a run of no more than has failed."""
    baseline = policy.baselines[0].tree
    try:
        known = runs.stored(name, baseline)
        if (known and (known.is_complete or known.succeeded)) or not (runs.is_workspace and policy.base):
            return known
        files = sorted({case.file for case in failing})
        if not files or "" in files:
            return runs.probe(name, baseline, "base").run
        old_files = [file for file in files if policy.repo.objects.tree(baseline).entry(file)]
        return runs.probe(name, baseline, "base", tuple(map(Selection, old_files))).run if old_files else None
    except LotError:  # The base can't be run here; the verdict does not depend on it.
        return None


def _shared_failure(name: str, run: Run, failing: list[Case], base: Run) -> str:
    if not failing:
        has_same_errors = not run.report or (
            base.report and bool(base.report.errors) == bool(run.report.errors)
        )
        is_same = not base.succeeded and base.exit_code == run.exit_code and has_same_errors
        return f"'{name}' fails on the base too" if is_same else ""
    failed_before = {case.id for case in _cases(base) if case.outcome in BAD}
    count = sum(case.id in failed_before for case in failing)
    if count == len(failing):
        return f"'{name}' fails on the base too, in the same {'test' if count == 1 else 'tests'}"
    return f"{count} of the {len(failing)} failing tests of '{name}' failed on the base too" if count else ""
