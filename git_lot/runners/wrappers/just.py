"""just: the recipes that a command reaches."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import partial

from git_lot.rules.patterns import below, literal
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_inside, join, nearest, text, with_needs
from git_lot.runners.protecting import above
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Expansion
from git_lot.runners.wrappers.launchers import after_options, without_last
from git_lot.runners.wrappers.shell import commands_in

JUSTFILES = ("justfile", "Justfile", "JUSTFILE", ".justfile")
FILE_OPTIONS = ("-f", "--justfile")
QUOTED = r"""(?:"[^"\n]*"|'[^'\n]*')"""
# Its name, its parameters, the recipes that it needs, and its body.
RECIPE = rf"(?m)^@?([\w-]++)((?:{QUOTED}|[^:\n])*+):(?!=)([^#\n]*).*\n((?:[ \t].*\n|\n)*)"


def _imports(tree: Tree, file: str) -> list[str]:
    """Return the files that this one imports, present or not."""
    names = re.findall(rf"(?m)^import\??\s+({QUOTED})", text(tree, file))
    return [join(posixpath.dirname(file), name[1:-1]) for name in names]


def _filled_in(body: str, variables: dict[str, str]) -> str:
    script = re.sub(r"\{\{\s*(.*?)\s*\}\}", lambda found: variables.get(found[1], "$UNKNOWN"), body)
    return re.sub(r"(?m)^[ \t@-]+", "", script)


def _parameter_values(parameters: str, arguments: tuple[str, ...]) -> dict[str, str]:
    values = {}
    declared = re.findall(rf"([*+]?)\$?([\w-]+)(?:\s*=\s*({QUOTED}))?", parameters)
    for place, (takes_rest, name, default) in enumerate(declared):
        given = arguments[place:] if takes_rest else arguments[place : place + 1]
        values[name] = shlex.join(given) or default[1:-1]
    return values


def _scripts(source: str, words: tuple[str, ...]) -> Iterator[str]:
    """Yield the bodies of the recipes that these words name and of those that they need, as they would run."""
    recipes = {name: rest for name, *rest in re.findall(RECIPE, source)}
    aliases = dict(re.findall(r"(?m)^alias\s+([\w-]+)\s*:=\s*([\w-]+)", source))
    assignments = re.findall(rf"(?m)^(?:export\s+)?([\w-]+)\s*:=.*?({QUOTED})\)?\s*(?:#.*)?$", source)
    variables = {name: value[1:-1] for name, value in assignments}
    # `&& NAME` stands for a recipe's own body, which runs between the needs on either side of its `&&`.
    needs = {}
    for name, (_, listed, _) in recipes.items():
        before, _, after = re.sub(QUOTED, "", listed).partition("&&")
        needs[name] = [*re.findall(r"[\w-]+", before), f"&& {name}", *re.findall(r"[\w-]+", after)]
    goals = [aliases.get(word, word) for word in words] or list(recipes)[:1]
    for node in with_needs(goals, lambda name: needs.get(name, ())):
        if node.startswith("&& ") and (name := node.removeprefix("&& ")) in recipes:
            parameters, _, body = recipes[name]
            arguments = words[words.index(name) + 1 :] if name in words else ()
            yield _filled_in(body, variables | _parameter_values(parameters, arguments))


def expand_just(tree: Tree, call: Call) -> Expansion | None:
    if call.program != "just":
        return None
    words = after_options(call.args, FILE_OPTIONS)
    home = nearest(tree, call.cwd, *JUSTFILES) or ""
    named = [join(call.cwd, path) for path in without_last(call, words).values(*FILE_OPTIONS)]
    usual = [join(home, name) for name in JUSTFILES if name in tree.listing(home)]
    # The justfile comes before its imports, since its first recipe is the default.
    files = list(filter(is_inside, reversed(with_needs(named or usual, partial(_imports, tree)))))
    source = "".join(f"{text(tree, file)}\n" for file in files)
    directory = posixpath.dirname(files[0]) if files else home
    commands = [
        command for script in _scripts(source, words) for command in commands_in(tree, script, directory)
    ]
    modules = below(directory, ("*.just",))
    return Expansion(commands, source, (*above(call.cwd, JUSTFILES), *map(literal, files), *modules))
