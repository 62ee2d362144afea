"""Every command that a project's own target starts, whether it is a test runner or not."""

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.gate_commands import Step as Step
from git_lot.runners.wrappers.make import MAKEFILES


def steps_of(tree: Tree, words: tuple[str, ...], cwd: str) -> list[Step]:
    """Return the command itself and all that it starts, each once."""
    # A script in another language than the shell's does more than start the commands that it spells out.
    return list(GateCommands(Gate(words, cwd=cwd), tree, only_shell_scripts=True).steps.values())


def own_test_steps(tree: Tree, directory: str) -> list[Step]:
    """Return what `make test` and `tox` would run here."""
    names = tree.listing(directory)
    by_make = [] if names.keys().isdisjoint(MAKEFILES) else steps_of(tree, ("make", "test"), directory)
    return by_make + steps_of(tree, ("tox",), directory)
