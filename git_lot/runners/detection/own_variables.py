"""The variables that a project's own script sets for its tests."""

import re
from collections.abc import Iterator

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_file, join
from git_lot.runners.steps import settable_variables, steps_of

CHOOSE_TESTS = r"PYTEST_(ADDOPTS|PLUGINS)|NODE_OPTIONS|GOFLAGS"
_FOLDERS = ("", "scripts", "script", "bin", "ci")
_SCRIPT = r"(run[-_]?)?tests?(\.(ba)?sh)?"


def _own_commands(tree: Tree, directory: str) -> Iterator[tuple[str, ...]]:
    yield from (("make", "test"), ("just", "test"), ("pdm", "run", "test"), ("composer", "test"))
    for folder in _FOLDERS:
        paths = (
            join(folder, name)
            for name in tree.listing(join(directory, folder))
            if re.fullmatch(_SCRIPT, name)
        )
        yield from ((f"./{path}",) for path in paths if is_file(tree, join(directory, path)))


def own_variables(tree: Tree, suite: Gate) -> dict[str, str]:
    """Return what the first such script sets for each call of the suite's runner, and the suite does not."""
    wanted = [step for step in steps_of(tree, suite.argv, suite.cwd) if step.runner]
    places = {(step.runner, step.call.cwd) for step in wanted}
    known = {name for step in wanted for name in settable_variables(step)}
    for directory in dict.fromkeys((suite.cwd, "")):
        for words in _own_commands(tree, directory):
            steps = [
                step for step in steps_of(tree, words, directory) if (step.runner, step.call.cwd) in places
            ]
            calls = [settable_variables(step).items() for step in steps]
            shared = [item for item in calls[0] if all(item in call for call in calls)] if calls else []
            if found := {
                n: value for n, value in shared if n not in known and not re.fullmatch(CHOOSE_TESTS, n)
            }:
                return found
    return {}
