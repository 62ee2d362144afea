"""The scripts of composer.json."""

import re
import shlex

from git_lot.rules.patterns import literal
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_directory, join, table
from git_lot.runners.protecting import manifest_keys
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.launchers import after_options
from git_lot.runners.wrappers.shell import commands_in

DIRECTORY_OPTIONS = ("-d", "--working-dir")


def _as_shell(step: str) -> str:
    """Return a script's step as shell text. `@php` and `@composer` name programs, and any other `@NAME` a script."""
    return re.sub(r"^@", "composer ", re.sub(r"^@(?=(?:php|composer)\s)", "", step))


def expand_composer(tree: Tree, call: Call) -> Expansion | None:
    if call.program not in ("composer", "composer.phar"):
        return None
    named = (join(call.cwd, path) for path in call.values(*DIRECTORY_OPTIONS))
    directory = next((at for at in named if is_directory(tree, at)), call.cwd)
    words = after_options(call.args, DIRECTORY_OPTIONS)
    if words[:1] == ("exec",):
        return Expansion([Command(after_options(words[1:], DIRECTORY_OPTIONS), directory)], " ".join(words))
    if words[:1] in (("run",), ("run-script",)):
        words = after_options(words[1:], (*DIRECTORY_OPTIONS, "--timeout"))
    manifest = join(directory, "composer.json")
    steps = table(tree, manifest, "scripts").get(words[0]) if words else None
    if steps is None:
        return None
    arguments = shlex.join(word for word in words[1:] if word != "--")
    listed = steps if isinstance(steps, list) else [steps]
    script = "\n".join(f"{_as_shell(str(step))} {arguments}" for step in listed)
    used = manifest_keys("composer.json", (literal(manifest),), ("scripts", words[0]))
    return Expansion(commands_in(tree, script, directory), script, partial=(used,))


WRAPPERS = (expand_composer,)
