"""Every command that a project's own target starts, whether it is a test runner or not."""

import re

from git_lot.rules.contract import CommandLine, Gate, is_settable
from git_lot.rules.trees import Tree
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.gate_commands import Step as Step
from git_lot.runners.wrappers.make import MAKEFILES


def steps_of(tree: Tree, words: tuple[str, ...], cwd: str) -> list[Step]:
    """Return the command itself and all that it starts, each once."""
    # A script in another language than the shell's does more than start the commands that it spells out.
    return list(GateCommands(Gate(words, cwd=cwd), tree, only_shell_scripts=True).steps.values())


def settable_variables(step: Step) -> dict[str, str]:
    """Return the step's variables that a gate can set in the same way: not those whose value is worked out."""
    variables = CommandLine.of(step.variables).variables.items()
    return {name: value for name, value in variables if is_settable(name) and is_spelled_out(value)}


def is_spelled_out(text: str) -> bool:
    return bool(text) and not re.search(r"[$`\x01]|^~|\{\w+(:.*)?\}", text)


def own_test_steps(tree: Tree, directory: str) -> list[Step]:
    """Return what `make test` and `tox` would run here."""
    names = tree.listing(directory)
    by_make = [] if names.keys().isdisjoint(MAKEFILES) else steps_of(tree, ("make", "test"), directory)
    return by_make + steps_of(tree, ("tox",), directory)
