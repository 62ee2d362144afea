"""npm, pnpm, yarn and bun, and the task runners over them: the scripts of package.json."""

import re
import shlex
from fnmatch import fnmatchcase

from git_lot.rules.patterns import literal
from git_lot.rules.trees import Tree
from git_lot.runners.javascript.packages import MANAGERS, node_workspace_members
from git_lot.runners.manifests import is_directory, join, nearest, setting, table, upwards
from git_lot.runners.protecting import above, manifest_keys
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.launchers import after_options
from git_lot.runners.wrappers.shell import commands_in

SCRIPT_MANAGERS = {manager.name: manager for manager in MANAGERS}
TASK_RUNNERS = ("turbo", "lerna", "nx")
SEQUENCE_RUNNERS = ("run-s", "run-p", "npm-run-all", "npm-run-all2")
# Those of every manager, since a task runner starts one that we don't see.
SETTINGS = sorted({name for manager in SCRIPT_MANAGERS.values() for name in manager.settings})
DIRECTORY_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
MEMBER_OPTIONS = ("--workspace", "--filter", "-F", "--scope")
OTHER_OPTIONS_WITH_VALUES = (
    "--loglevel",
    "--workspace-concurrency",
    "--from",
    "--include",
    "--elide-lines",
    "--env-file",
)
EVERY_MEMBER = ("--workspaces", "-ws", "--ws", "-r", "--recursive")
ALIASES = {"t": "test", "tst": "test", "cit": "test", "it": "test"}
RUN = ("run", "run-script")
EXEC = ("exec", "x", "dlx")
OWN_COMMANDS = ("install", "i", "ci", "add", "audit", "pack", "publish", "why", "dedupe")

Words = tuple[str, ...]


def scripts_of(tree: Tree, package: str) -> dict[str, str]:
    scripts = table(tree, join(package, "package.json"), "scripts")
    return {name: script for name, script in scripts.items() if isinstance(script, str)}


def _run_scripts(tree: Tree, packages: list[str], names: list[str], arguments: Words = ()) -> Expansion:
    commands, texts = [], []
    keys = [f"{hook}{name}" for name in names for hook in ("pre", "", "post")]
    harness: list[str] = []
    for package in packages:
        harness += above(package, (*SETTINGS, "node_modules/.bin/"))
        scripts = scripts_of(tree, package)
        for key in filter(scripts.__contains__, keys):
            texts.append(f"{scripts[key]} {shlex.join(arguments) if key in names else ''}")
            commands += commands_in(tree, texts[-1], package)
    manifests = tuple(literal(join(package, "package.json")) for package in packages)
    used_scripts = manifest_keys("package.json", manifests, *(("scripts", key) for key in keys))
    return Expansion(commands, "\n".join(texts), tuple(harness), (used_scripts,))


def _member_options(call: Call) -> Words:
    return (*MEMBER_OPTIONS, "-w") if call.program == "npm" else MEMBER_OPTIONS


def _skip_options(call: Call, words: Words) -> Words:
    return after_options(words, (*DIRECTORY_OPTIONS, *_member_options(call), *OTHER_OPTIONS_WITH_VALUES))


def _own_arguments(call: Call) -> Call:
    """Return the call without what the manager hands on: for npm all after `--`, else all from the script's name."""
    if call.program == "npm":
        end = call.args.index("--") if "--" in call.args else len(call.args)
        return call._replace(args=call.args[:end])
    handed_on = _skip_options(call, call.args)
    if handed_on and handed_on[0] in RUN:
        handed_on = _skip_options(call, handed_on[1:])
    return call._replace(args=call.args[: len(call.args) - len(handed_on)])


def _selectors_and_command(call: Call) -> tuple[list[str] | None, Words]:
    """Return what selects workspace members (None if the call is for one package), and the words from the verb on."""
    own, words = _own_arguments(call), _skip_options(call, call.args)
    selectors = own.values(*_member_options(call))
    if words[:1] == ("workspace",):
        return list(words[1:2]), words[2:]
    if words[:1] in (("workspaces",), ("recursive",)):
        return selectors, _skip_options(call, words[2:] if words[1:2] == ("foreach",) else words[1:])
    if own.has(*EVERY_MEMBER, *_member_options(call)):
        return selectors, words
    return None, words


def _selected_members(tree: Tree, package: str, selectors: list[str]) -> list[str]:
    """Return the members that the selectors name; all of them if that can't be told."""
    members = next(filter(None, (node_workspace_members(tree, at) for at in upwards(package))), [])
    chosen = [
        at
        for at in members
        for selector in selectors
        if fnmatchcase(at, join(package, selector))
        or fnmatchcase(str(setting(tree, join(at, "package.json"), "name")), selector)
    ]
    return chosen or members


def _chosen_scripts(tree: Tree, packages: list[str], name: str) -> list[str]:
    """Return the scripts that a name stands for. pnpm takes a `/pattern/` for several."""
    if not re.fullmatch(r"/.+/", name):
        return [name]
    scripts = dict.fromkeys(script for package in packages for script in scripts_of(tree, package))
    try:
        return [script for script in scripts if re.search(name[1:-1], script)]
    except re.error:  # JavaScript has syntax that Python lacks.
        return list(scripts)


def _run_command(tree: Tree, call: Call, packages: list[str], words: Words) -> Expansion | None:
    """Return the scripts or program that `words` run, or None if they run neither. They start with the verb."""
    verb = words[0] if words else ""
    if verb in (*RUN, *EXEC):
        words = _skip_options(call, words[1:])
    if not words or verb in OWN_COMMANDS:
        return None
    handed_on = call.args[len(_own_arguments(call).args) :] if call.program == "npm" else words[1:]
    arguments = tuple(word for word in handed_on if word != "--")
    expansion = _run_scripts(
        tree, packages, _chosen_scripts(tree, packages, ALIASES.get(verb, words[0])), arguments
    )
    # Where no script has that name, all but npm look for a program.
    if verb in EXEC or (call.program != "npm" and not expansion.text):
        return expansion._replace(commands=[Command(words, at) for at in packages])
    return expansion


def _expand_manager(tree: Tree, call: Call, package: str) -> Expansion:
    for path in _own_arguments(call).values(*DIRECTORY_OPTIONS):
        if is_directory(tree, join(call.cwd, path)):
            package = join(call.cwd, path)
    selectors, words = _selectors_and_command(call)
    packages = [package] if selectors is None else _selected_members(tree, package, selectors)
    expansion = _run_command(tree, call, packages, words)
    if expansion is None:
        return Expansion(harness=above(package, SCRIPT_MANAGERS[call.program].settings))
    if selectors is None:
        return expansion
    members = manifest_keys("package.json", above(package, ("package.json",)), ("workspaces",))
    harness = (*expansion.harness, *above(package, SETTINGS))
    return expansion._replace(harness=harness, partial=(*expansion.partial, members))


def _script_names(call: Call) -> list[str]:
    operands = [word for word in call.args if not word.startswith("-") and word not in (*RUN, "run-many")]
    return [word.partition(" ")[0] for word in operands]


def _expand_sequence(tree: Tree, call: Call, package: str) -> Expansion:
    scripts = scripts_of(tree, package)
    names = [name for glob in _script_names(call) for name in scripts if fnmatchcase(name, glob)]
    return _run_scripts(tree, [package], names)


def _expand_task_runner(tree: Tree, call: Call, package: str) -> Expansion:
    names = _script_names(call) + call.values("--target", "--targets")
    expansion = _run_scripts(tree, node_workspace_members(tree, package), names)
    return expansion._replace(harness=(*expansion.harness, *above(package, (f"{call.program}.json",))))


def _expand_node_run(tree: Tree, call: Call, package: str) -> Expansion:
    return _run_scripts(tree, [package], call.values("--run"))


def expand_package_script(tree: Tree, call: Call) -> Expansion | None:
    if call.program in SCRIPT_MANAGERS and (call.program, *call.args[:1]) != ("bun", "build"):
        expand = _expand_manager
    elif call.program in SEQUENCE_RUNNERS:
        expand = _expand_sequence
    elif call.program in TASK_RUNNERS:
        expand = _expand_task_runner
    elif call.program == "node" and call.has("--run"):
        expand = _expand_node_run
    else:
        return None
    package = nearest(tree, call.cwd, "package.json")
    return expand(tree, call, call.cwd if package is None else package)


def _expand_installed_program(tree: Tree, call: Call) -> Expansion | None:
    """Look into `node node_modules/PROGRAM`."""
    words = after_options(call.args)
    if call.program == "node" and words and "node_modules/" in words[0]:
        return Expansion([Command(words, call.cwd)])
    return None


WRAPPERS = (expand_package_script, _expand_installed_program)
