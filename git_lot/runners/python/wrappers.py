"""poe, pdm, hatch and their like: the tasks of pyproject.toml."""

import re
import shlex
from collections.abc import Iterator

from git_lot.rules.patterns import literal
from git_lot.rules.trees import Tree
from git_lot.runners.linters.known import BY_PROGRAM
from git_lot.runners.manifests import Table, join, nearest, table
from git_lot.runners.protecting import manifest_keys
from git_lot.runners.python.protection import shadows
from git_lot.runners.python.tox import expand_tox
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.launchers import after_options, is_python
from git_lot.runners.wrappers.scripts import names_module
from git_lot.runners.wrappers.shell import commands_in

Keys = tuple[str, ...]
# For each program: its table in `tool`, the key of the tasks in that, and a file that may hold the table instead.
TOOLS = {
    "poe": ("poe", "tasks", "poe_tasks.toml"),
    "task": ("taskipy", "tasks", ""),
    "pdm": ("pdm", "scripts", ""),
    "rye": ("rye", "scripts", ""),
    "pixi": ("pixi", "tasks", "pixi.toml"),
    "hatch": ("hatch", "scripts", "hatch.toml"),
}
WRAPPER_MODULES = ("tox", "nox", "pre_commit")
STEP_KEYS = ("deps", "depends-on", "cmd", "shell", "ref", "sequence", "parallel", "composite", "chain")
ARGUMENTS = r"\{args(?::([^{}]*))?\}"


def _steps(task: object) -> Iterator[str]:
    """Yield a task's steps as shell text. One may begin with the name of another task."""
    if isinstance(task, str):
        yield task.removeprefix("- ")
    elif isinstance(task, list):
        for item in task:
            yield from _steps(item)
    elif isinstance(task, dict):
        for key in STEP_KEYS:
            value = task.get(key)
            if key == "cmd" and isinstance(value, list):
                value = shlex.join(map(str, value))
            yield from _steps(value)


def _with_arguments(step: str, arguments: Keys) -> str:
    given = shlex.join(arguments)
    if re.search(ARGUMENTS, step):
        return re.sub(ARGUMENTS, lambda found: given or found[1] or "", step)
    return f"{step.rstrip()} {given}"


def _commands(tree: Tree, tasks: Table, first: Command) -> tuple[list[Command], list[str]]:
    """Return the programs that the task starts, and the names of all tasks that could take part."""
    programs, names, waiting = [], [], [first]
    for command in waiting:
        name, arguments = command.words[0], command.words[1:]
        # A task may be named after the program that it starts.
        if name in names or name not in tasks:
            programs.append(command)
            continue
        for key in (f"pre_{name}", name, f"post_{name}"):
            names.append(key)
            for step in _steps(tasks.get(key)):
                waiting += commands_in(
                    tree, _with_arguments(step, arguments if key == name else ()), first.cwd
                )
    return programs, names


def _task_and_tables(call: Call, key: str) -> tuple[Keys, list[Keys]]:
    """Return the words from the task's name on, and the tool's tables of tasks, of which the last wins."""
    words = after_options(call.args)
    if words[:1] == ("run",) and call.program not in ("poe", "task"):
        words = after_options(words[1:])
    elif call.program in ("hatch", "rye", "pixi"):
        return (), []
    if call.program != "hatch" or not words:
        return words, [(key,)]
    environment, _, name = words[0].rpartition(":")
    return (name, *words[1:]), [("envs", each, key) for each in ("default", environment) if each]


def expand_python_task(tree: Tree, call: Call) -> Expansion | None:
    if call.program not in TOOLS:
        return None
    tool, key, own_file = TOOLS[call.program]
    words, tables = _task_and_tables(call, key)
    home = nearest(tree, call.cwd, "pyproject.toml", own_file) or ""
    places = {"pyproject.toml": [("tool", tool, *keys) for keys in tables]}
    if own_file:
        places[own_file] = tables
    tasks: Table = {}
    for file, paths in places.items():
        for keys in paths:
            tasks |= table(tree, join(home, file), *keys)
    if not words or words[0] not in tasks:
        return None
    commands, names = _commands(tree, tasks, Command(words, home))
    used = tuple(
        manifest_keys(
            file, (literal(join(home, file)),), *{(*keys, name) for keys in paths for name in names}
        )
        for file, paths in places.items()
    )
    return Expansion(commands, repr([tasks.get(name) for name in names]), partial=used)


def _expand_module(tree: Tree, call: Call) -> Expansion | None:
    """Look into `python -m MODULE`."""
    if not (is_python(call.program) or call.program.startswith("$")):
        return None
    words = after_options(call.args)
    options = call.args[: len(call.args) - len(words)]
    joined = [word[2:] for word in options if word.startswith("-m") and word != "-m"]
    if joined:
        words = (joined[0], *words)
    elif not (words and names_module(options)):
        return None
    # Any other module may be one that the work is meant to add.
    is_tool = words[0] in BY_PROGRAM or words[0] in WRAPPER_MODULES
    harness = shadows(tree, call.cwd, words[0]) if is_tool else ()
    return Expansion([Command(words, call.cwd)], harness=harness)


WRAPPERS = (expand_python_task, expand_tox, _expand_module)
