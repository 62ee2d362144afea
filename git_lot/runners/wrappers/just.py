"""just: the recipes that a command reaches."""

import posixpath
import re
import shlex

from git_lot.rules.patterns import below, literal
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_inside, join, nearest, text
from git_lot.runners.protecting import above
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Expansion
from git_lot.runners.wrappers.launchers import after_options
from git_lot.runners.wrappers.shell import commands_in

JUSTFILES = ("justfile", "Justfile", "JUSTFILE", ".justfile")
FILE_OPTIONS = ("-f", "--justfile")
QUOTED = r"""(?:"[^"\n]*"|'[^'\n]*')"""
# Its name, its parameters, the recipes that it needs, and its body.
RECIPE = rf"(?m)^@?([\w-]++)((?:{QUOTED}|[^:\n])*+):(?!=)([^#\n]*).*\n((?:[ \t].*\n|\n)*)"


def _justfiles(tree: Tree, first: str) -> list[str]:
    """This one and those that it imports, present or not."""
    files = [first]
    for file in files:
        for name in re.findall(rf"(?m)^import\??\s+({QUOTED})", text(tree, file)):
            path = join(posixpath.dirname(file), name[1:-1])
            if path not in files:
                files.append(path)
    return list(filter(is_inside, files))


def _filled_in(body: str, variables: dict[str, str]) -> str:
    script = re.sub(r"\{\{\s*(.*?)\s*\}\}", lambda found: variables.get(found[1], "$UNKNOWN"), body)
    return re.sub(r"(?m)^[ \t@-]+", "", script)


def _scripts(source: str, words: tuple[str, ...]) -> list[str]:
    """The bodies of the recipes that these words name, and of those that they need."""
    recipes = {name: rest for name, *rest in re.findall(RECIPE, source)}
    aliases = dict(re.findall(r"(?m)^alias\s+([\w-]+)\s*:=\s*([\w-]+)", source))
    assignments = re.findall(rf"(?m)^(?:export\s+)?([\w-]+)\s*:=.*?({QUOTED})\)?\s*(?:#.*)?$", source)
    variables = {name: value[1:-1] for name, value in assignments}
    reached = [aliases.get(word, word) for word in words] or list(recipes)[:1]
    scripts = []
    for name in reached:
        parameters, needs, body = recipes.get(name, ("", "", ""))
        reached += [need for need in re.findall(r"[\w-]+", re.sub(QUOTED, "", needs)) if need not in reached]
        arguments = words[words.index(name) + 1 :] if name in words else ()
        values = {}
        declared = re.findall(rf"([*+]?)\$?([\w-]+)(?:\s*=\s*({QUOTED}))?", parameters)
        for place, (takes_rest, parameter, default) in enumerate(declared):
            given = arguments[place:] if takes_rest else arguments[place : place + 1]
            values[parameter] = shlex.join(given) or default[1:-1]
        scripts.append(_filled_in(body, variables | values))
    return scripts


def expand_just(tree: Tree, call: Call) -> Expansion | None:
    if call.program != "just":
        return None
    words = after_options(call.args, FILE_OPTIONS)
    own = call._replace(args=call.args[: len(call.args) - len(words)])
    home = nearest(tree, call.cwd, *JUSTFILES) or ""
    named = [join(call.cwd, path) for path in own.values(*FILE_OPTIONS)]
    usual = [join(home, name) for name in JUSTFILES if name in tree.listing(home)]
    files = [file for first in named or usual for file in _justfiles(tree, first)]
    source = "".join(f"{text(tree, file)}\n" for file in files)
    directory = posixpath.dirname(files[0]) if files else home
    commands = [
        command for script in _scripts(source, words) for command in commands_in(tree, script, directory)
    ]
    modules = below(directory, ("*.just",))
    return Expansion(commands, source, (*above(call.cwd, JUSTFILES), *map(literal, files), *modules))
