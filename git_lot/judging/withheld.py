"""Finds what a gate's result owes to things that it was not given, or was given by this machine alone."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from git_lot.gates import commands, variables
from git_lot.judging.policy import Policy
from git_lot.ledger.memos import Memo
from git_lot.repo.repository import ignored_paths
from git_lot.rules.contract import Gate
from git_lot.rules.patterns import literal
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import Outcome, Results
from git_lot.rules.trees import EMPTY_TREE
from git_lot.runners.ecosystems import is_litter
from git_lot.runners.environments.undeclared import ImportCheck
from git_lot.runners.manifests import is_inside, upwards

Skip = tuple[str, str, str]  # variable, test, file
_LEFT_BY_TOOLS = r"(^|/)(\.\w+_cache|[^/]*\.egg-info)/?$"
_LOCAL_SETTINGS = r"(^|/)\.(env|flaskenv)(\.(test|testing|local))*$"  # and not `.env.production`
_SKIPS = Memo("skips for want of a variable", list[Skip])


def withheld_problems(policy: Policy, name: str, run: Results) -> Iterator[Problem]:
    """Yield the problems of a run that passed only for want of a variable, or by an undeclared package."""
    by_variable: dict[str, list[Skip]] = {}
    for skip in _suspect_skips(policy, policy.gates[name], run):
        by_variable.setdefault(skip[0], []).append(skip)
    for skips in by_variable.values():
        yield _withheld_problem(name, skips)
    gate, runners = policy.gates[name], policy.suites[name].runners
    imports = ImportCheck(policy.repo, policy.ledger, gate, runners, policy.base_tree, policy.tree)
    yield from imports.problems(policy.changes)


def _withheld(policy: Policy, gate: Gate) -> set[str]:
    """Return the variables that the user has now, and that the gate does not get."""
    env = commands.environment(policy.repo, gate, ())
    return set(commands.withheld(policy.repo, {**env, **gate.variables}))


def _suspect_skips(policy: Policy, gate: Gate, run: Results) -> list[Skip]:
    """Return the skips that a withheld variable may have caused."""
    skipped = [case for case in run.report.cases if case.outcome is Outcome.SKIPPED] if run.report else []
    if not skipped:
        return []
    names = _withheld(policy, gate)
    names -= variables.kept_out(policy.repo.config, names)
    if not names:
        return []

    def find() -> list[Skip]:
        from git_lot.runners.skip_causes import SkipCauses

        objects = policy.repo.objects
        paths = [change.path for change in objects.diff(EMPTY_TREE, policy.tree)]
        causes = SkipCauses(objects.tree(policy.tree), paths, run, names)
        return [(name, case.id, case.file) for case in skipped for name in causes.variables_for(case)]

    facts = [policy.tree, skipped, sorted(names), run.footprint.harness]
    return policy.ledger.recall_or_find(_SKIPS, facts, find)


def _withheld_problem(gate: str, skips: list[Skip]) -> Problem:
    variable, test, file = skips[0]
    subject = f"'{test}' and {len(skips) - 1} more were" if skips[1:] else f"'{test}' was"
    message = f"{subject} skipped after asking for {variable}, which you have set and the gate does not get"
    allow = f"git config --global --add lot.env {variable}"
    if variables.steers_a_runner(variable):
        allow = f"add \"{variable}\" to the 'env' of '{gate}' in the contract"
    hint = f"let it in: {allow}; or accept the skip: git config --global --add lot.withhold {variable}"
    return Problem(Code.VARIABLE_WITHHELD, message, hint, gate, test, file or None)


def what_was_not_given(policy: Policy, run: Results, log: str = "") -> list[str]:
    """Return the variables, then the ignored paths, that a failed run may have asked for and that the user has."""
    from git_lot.runners.skip_causes import names_asked_for

    asked = names_asked_for(policy.repo.objects.tree(policy.tree), run, log)
    withheld = {name for gate in policy.gates.values() for name in asked & _withheld(policy, gate)}
    found = [*sorted(withheld), *_ignored_among(policy, set(filter(is_inside, asked)))]
    return found or list(_settings_files_with(policy, asked))


def hint_to_give(missing: str) -> str | None:
    """Return the hint that lets the user's gates have this variable or ignored path, if a setting can."""
    if missing not in os.environ:
        return (
            f"to lend it to your gates: git config --global --add lot.borrow {shlex.quote(literal(missing))}"
        )
    if variables.steers_a_runner(missing):
        return None
    return f"to let it in: git config --global --add lot.env {shlex.quote(missing)}"


def _settings_files_with(policy: Policy, names: set[str]) -> Iterator[str]:
    """Yield the ignored files, such as `.env`, that set one of these variables. A loader may only test for them."""
    if workspace := policy.repo.worktree:
        for path in sorted(ignored_paths(workspace)):
            if re.search(_LOCAL_SETTINGS, path) and (workspace / path).is_file():
                with suppress(OSError):
                    text = (workspace / path).read_text(errors="replace")
                    if not names.isdisjoint(re.findall(r"(?m)^(?:export +)?(\w+) *=", text)):
                        yield path


def _ignored_among(policy: Policy, missing: set[str]) -> list[str]:
    """Return those of the paths that the workspace has and git ignores. An ignored folder stands for its files."""
    workspace = policy.repo.worktree
    if workspace is None:
        return []
    # A module is asked for without its ending.
    spellings = [path + ending for path in missing for ending in ("", ".py", ".js", ".json")]
    present = [path for path in spellings if os.path.exists(workspace / path)]
    if not present:
        return []
    ignored = {path.rstrip("/"): path for path in ignored_paths(workspace)}
    found = {ignored[above] for path in present for above in upwards(path) if above in ignored}
    return sorted(path for path in found if not (is_litter(path) or re.search(_LEFT_BY_TOOLS, path)))
