"""`bun run SCRIPT`, which finds and runs a package's scripts as npm does."""

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import join, nearest, table
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion


def _expand_script(tree: Tree, call: Call) -> Expansion | None:
    if call.program != "bun" or call.args[:1] != ("run",) or len(call.args) < 2:
        return None
    _, name, *arguments = call.args
    package = nearest(tree, call.cwd, "package.json")
    if package is None or name not in table(tree, join(package, "package.json"), "scripts"):
        return None
    return Expansion([Command(("npm", "run", name, "--", *arguments), call.cwd)])


WRAPPERS = (_expand_script,)
