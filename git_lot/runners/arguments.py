"""Handing arguments to a gate's test runner, through whatever wraps it."""

import posixpath
import shlex

from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import runners_with
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.manifests import join
from git_lot.runners.runner import Repeats
from git_lot.runners.suite import Suite

# These take all options for their own, and hand on what follows `--`.
_NEED_SEPARATOR = {"npm", "tox", "nox"}
_HAND_ON_NOTHING = {"make", "gmake"}
_THROUGH_TOX = ";".join(
    f"{section}.pass_env+=PYTEST_ADDOPTS" for section in ("testenv", "env_run_base", "tool.tox.env_run_base")
)
_MARKER = "git-lot-argument"
_ALL_ARGUMENTS = {_MARKER, "$@", "${@}", "$*", "${*}"}


def repeat_hint(name: str, gate: Gate, suite: Suite, tree: Tree, case: Case) -> str:
    """Return the hint that says how to run a failed test of the workspace again."""
    arguments = _arguments_to_repeat(gate, suite, tree, case)
    words = (name, "--", *arguments) if arguments else (name,)
    return f"to repeat it in the gate: git lot run {shlex.join(words)}"


def _arguments_to_repeat(gate: Gate, suite: Suite, tree: Tree, case: Case) -> tuple[str, ...]:
    """Return the arguments by which the gate runs this one test; none if it calls runners more than once."""
    runners = runners_with(Repeats, suite.runners)
    if not runners or len(suite.runners) != 1 or len(suite.calls[0]) != 1:
        return ()
    arguments = runners[0].arguments_for(case, suite.calls[0][0])
    try:
        with_arguments("", gate, tree, arguments)
    except LotError:
        return ()
    return arguments


def with_arguments(
    name: str, gate: Gate, tree: Tree, args: tuple[str, ...]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the command, and the variables to add, by which these arguments reach the gate's test runner."""
    own = gate.argv
    if not args:
        return own, {}
    programs = {posixpath.basename(word) for word in own}
    separator = ("--",) if programs & _NEED_SEPARATOR and "--" not in own else ()
    by_runner = GateCommands(replace(gate, run=(*own, *separator, _MARKER)), tree).calls
    calls = [call for found in by_runner.values() for call in found]
    # With no runner in sight, the gate's own program is taken for it.
    is_handed_on = not calls or any(not _ALL_ARGUMENTS.isdisjoint(call.args) for call in calls)
    # tox and nox call them `posargs`. Perhaps only another of tox's environments has those, so for pytest
    # the variable is surer. But it can't replace a default path.
    if any("posargs" in text for call in calls for text in call.via):
        names_a_path = any(tree.entry(join(gate.cwd, word.partition("::")[0])) for word in args)
        is_handed_on |= names_a_path or "pytest" not in by_runner
    if is_handed_on and programs.isdisjoint(_HAND_ON_NOTHING):
        return (*own, *separator, *args), {}
    if "pytest" in by_runner:
        return own, {"PYTEST_ADDOPTS": shlex.join(args), "TOX_OVERRIDE": _THROUGH_TOX}
    runner = calls[0].program if calls else "its commands"
    message = f"'{shlex.join(own)}' does not hand arguments on to {runner}"
    hint = f"call {runner} yourself, in the gate's own world: git lot run {shlex.quote(name)} --shell"
    raise LotError(Problem(Code.USAGE, message, hint, name))


def with_variables(env: dict[str, str], variables: dict[str, str]) -> dict[str, str]:
    """Return the environment with these values added after any that the contract lets in."""
    extended = dict(env)
    for name, value in variables.items():
        separator = ";" if name == "TOX_OVERRIDE" else " "
        extended[name] = separator.join(filter(None, (env.get(name), value)))
    return extended
