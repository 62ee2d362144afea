"""Telling whether one command runs all the tests that another does. In doubt, the answer is no."""

import posixpath
import re
import shlex

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.detection import checks
from git_lot.runners.detection.own_variables import CHOOSE_TESTS, own_variables
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.manifests import is_directory, join, shallow_walk
from git_lot.runners.python import project
from git_lot.runners.runner import Call
from git_lot.runners.steps import Step, steps_of

# Options that choose no tests, with their values.
NEUTRAL = r"""(?x)(?<!\S)(
    -[vqxsbl]+ | -r[aAfEsxXpPN]+ | -n\ ?(auto|\d+) | -race | -cover | -count=\d+ | -p\ ?no:cacheprovider
  | --(verbose|quiet|exitfirst|failfast|buffer|showlocals|strict-markers|strict-config|doctest-modules)
  | --(locked|all-features|no-fail-fast|noinput|no-input|parallel|coverage|cov-branch)
  | --(tb|color|durations|maxfail|numprocesses|verbosity|junit-?xml)[= ]\S+
  | --cov(-report|-fail-under)?(=\S*|\ [^\s-]\S*)?
)(?!\S)"""


def _choosing_words(call: Call) -> set[str]:
    words = set(re.sub(NEUTRAL, "", shlex.join(call.args)).split())
    return words - {"discover"} if call.program == "unittest" else words


def _hold_all_tests(tree: Tree, cwd: str, words: set[str]) -> bool:
    """Return True if the words are directories, and no Python test of the project lies outside them."""
    places = [join(cwd, word) for word in words]
    if not all(is_directory(tree, place) for place in places):
        return False
    for at in shallow_walk(tree, cwd):
        is_named = any(not place or f"{at}/".startswith(f"{place}/") for place in places)
        first = posixpath.relpath(at or ".", cwd or ".").partition("/")[0]
        if not (is_named or project.is_beside_the_project(first)) and project.has_test_file(tree, at):
            return False
    return True


def _runs_as_much(tree: Tree, step: Step, wanted: Step) -> bool:
    if (step.runner, step.call.cwd) != (wanted.runner, wanted.call.cwd):
        return False
    given, needed = _choosing_words(step.call), _choosing_words(wanted.call)
    if given == needed:
        return True
    if step.runner not in ("pytest", "unittest"):
        return False
    # What the wanted call ignores lies beside the project.
    missing = {word for word in needed - given if not word.startswith("--ignore=")}
    return not missing and (given <= needed or _hold_all_tests(tree, step.call.cwd, given - needed))


def _is_plain(step: Step) -> bool:
    """Return True if the step leaves the code and the tests as they are."""
    is_known = step.is_wrapper or step.runner or checks.tool_name(step.call)
    return bool(is_known or step.call.program in checks.BYSTANDERS) and not checks.is_unfit(step.call)


def _is_named_plainly(gate: Gate, steps: list[Step]) -> bool:
    """Return True if the gate's own words only name a runner or a target, and can't change what that does."""
    words = gate.argv
    if words[0] in ("make", "npm", "pnpm", "yarn", "bun"):
        return all(re.fullmatch(r"\w[\w:.-]*", word) for word in words)
    if words[:2] in (("uv", "run"), ("poetry", "run"), ("pdm", "run")):
        words = words[2:]
    if re.fullmatch(r"python[\d.]* -m", " ".join(words[:2])):
        words = words[2:]
    return "/" not in words[0] and words == steps[-1].command.words


def runs_whole_suite(tree: Tree, gate: Gate, suite: Gate) -> bool:
    """Return True if the gate's command runs every test that the suite's command does, as read from this tree."""
    if gate.variables and not gate.variables.items() <= own_variables(tree, suite).items():
        return False  # Any variable may switch tests off.
    if (gate.argv, gate.cwd, gate.runner) == (suite.argv, suite.cwd, suite.runner):
        return True
    steps, wanted = steps_of(tree, gate.argv, gate.cwd), steps_of(tree, suite.argv, suite.cwd)
    own_commands = {step.command for step in wanted}
    if gate.runner != suite.runner or not _is_named_plainly(gate, steps):
        return False
    if not all(step.command in own_commands or _is_plain(step) for step in steps):
        return False
    if re.search(CHOOSE_TESTS, "\n".join(GateCommands(gate, tree).texts)):
        return False
    runs = [step for step in wanted if step.runner]
    return bool(runs) and all(any(_runs_as_much(tree, step, run) for step in steps) for run in runs)
