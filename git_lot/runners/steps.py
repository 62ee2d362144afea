"""Every command that a project's own target starts on its way, whether it is a test runner or not."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import runners_of
from git_lot.runners.gate_commands import DEEPEST, expand_wrapper
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.make import MAKEFILES
from git_lot.runners.wrappers.scripts import expand_script, script_of


class Step(NamedTuple):
    command: Command
    call: Call
    is_wrapper: bool  # whether the commands that it starts are steps too
    runner: str  # the test runner that it is, if any


def _runner_of(call: Call) -> str:
    return next(iter(runners_of(call)), "")


def _look_into(tree: Tree, command: Command) -> tuple[Call, Expansion | None]:
    if script := script_of(tree, command):
        path, args = script
        expansion = expand_script(tree, command, path)
        # Any other program does more than start the commands that it spells out.
        is_shell = path.endswith(".sh") or re.match(r"#!.*sh\b", expansion.text)
        return Call(posixpath.basename(path), args, command.cwd), expansion if is_shell else None
    call = Call(posixpath.basename(command.words[0]), command.words[1:], command.cwd)
    return call, None if _runner_of(call) else expand_wrapper(tree, call)


def _walk(tree: Tree, command: Command, seen: set[Command], depth: int) -> Iterator[Step]:
    if not command.words or command in seen or depth > DEEPEST:
        return
    seen.add(command)
    call, expansion = _look_into(tree, command)
    started = [*expansion.commands, *expansion.uncertain] if expansion else []
    yield Step(command, call, bool(started), "" if started else _runner_of(call))
    for inner in started:
        yield from _walk(tree, inner, seen, depth + 1)


def steps_of(tree: Tree, words: tuple[str, ...], cwd: str) -> list[Step]:
    """The command itself, and all that it reaches, each once."""
    return list(_walk(tree, Command(words, cwd), set(), 0))


def own_test_steps(tree: Tree, directory: str) -> list[Step]:
    """What `make test` and `tox` would run here."""
    names = tree.listing(directory)
    by_make = [] if names.keys().isdisjoint(MAKEFILES) else steps_of(tree, ("make", "test"), directory)
    return by_make + steps_of(tree, ("tox",), directory)
