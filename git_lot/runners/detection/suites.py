"""The suites of a repository that has no contract."""

import posixpath
import re
from collections import Counter
from collections.abc import Container

from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import ecosystems, runner_names, runners_with
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.javascript.needed_builds import Builds
from git_lot.runners.javascript.packages import node_manager, node_workspace_members
from git_lot.runners.javascript.wrappers import scripts_of
from git_lot.runners.manifests import join, subdirectories, table, upwards
from git_lot.runners.packages import member_globs, workspace_directories
from git_lot.runners.python import ECOSYSTEM as PYTHON
from git_lot.runners.python import project
from git_lot.runners.python.detection import tested_members
from git_lot.runners.runner import Detects
from git_lot.runners.wrappers.make import MAKEFILES

GROUPS = ("packages", "apps", "services", "libs", "crates", "modules", "projects")
NOT_PROJECTS = ("docs", "doc", "example", "examples", "samples", "vendor", "third_party", "tools", "scripts")
PLACEHOLDER = r"""\s*(?:(?:echo\b(?:"[^"]*"|'[^']*'|[^&;|])*+|exit(?: \d+)?|true|:)\s*(?:&&|;)?\s*)*+"""
TEST_SCRIPTS = ("test", "test:ci", "test:run", "test:unit", "tests")
WATCHES = r"--watch(All)?(\s|$)(?!false)|\bvitest (watch|dev)\b"

Found = dict[tuple[str, str], Gate]  # by directory and kind


def _likely_runner(tree: Tree, package: str) -> str:
    """Guess the runner of a script that can't be followed. TAP is safe: without results, it does not pass."""
    needed = (
        name for at in upwards(package) for name in table(tree, join(at, "package.json"), "devDependencies")
    )
    return next((name for name in needed if name in ("jest", "vitest", "mocha")), "tap")


def _test_script(tree: Tree, package: str) -> Found:
    scripts, manager = scripts_of(tree, package), node_manager(tree, package).name
    names = [name for name in TEST_SCRIPTS if not re.fullmatch(PLACEHOLDER, scripts.get(name, ""))]
    if not names:
        return {}
    name = next((name for name in names if not re.search(WATCHES, scripts[name])), names[0])
    has_short_form = name == "test" and manager != "bun"  # `bun test` is a runner of its own.
    gate = Gate((manager, "test") if has_short_form else (manager, "run", name), cwd=package)
    if not GateCommands(gate, tree).calls:
        gate = replace(gate, runner=_likely_runner(tree, package))
    return {(package, "npm"): gate}


def _test_scripts(tree: Tree, directory: str) -> Found:
    """Return the package's own test script, or else those of its workspace's members."""
    found = _test_script(tree, directory)
    if not found:
        for member in node_workspace_members(tree, directory):
            found |= _test_script(tree, member)
    if not found:
        return {}
    builds = Builds(tree, directory)
    return {key: replace(gate, build=builds.commands_for(gate)) for key, gate in found.items()}


def _detected_by(name: str, tree: Tree, directory: str) -> Found:
    for runner in runners_with(Detects, [name]):
        if gate := runner.detect(tree, directory):
            return {(directory, name): replace(gate, cwd=join(directory, gate.cwd))}
    return {}


def _python_places(tree: Tree, directory: str) -> list[str]:
    """Return the projects below the directory, if its Python tests are all theirs; or else the directory."""
    globs = member_globs(tree, join(directory, "pyproject.toml"), "tool", "uv")
    if not (globs or project.sample_tests(tree, directory)):
        return [directory]
    below = workspace_directories(tree, directory, globs) or _projects_below(tree, directory)
    members = tested_members(tree, directory, below)
    has_suites = all(any(_detected_by(name, tree, at) for name in PYTHON.runners) for at in members)
    return members if members and has_suites else [directory]


def _in_directory(tree: Tree, directory: str) -> Found:
    found, python_places = _test_scripts(tree, directory), _python_places(tree, directory)
    reached = {name for gate in found.values() for name in (gate.runner, *GateCommands(gate, tree).calls)}
    for name in runner_names():
        if name not in reached:
            for place in python_places if name in PYTHON.runners else [directory]:
                found |= _detected_by(name, tree, place)
    if not found and any(name in tree.listing(directory) for name in MAKEFILES):
        gate = Gate(("make", "test"), cwd=directory)
        if GateCommands(gate, tree).calls:
            found[directory, "make"] = gate
    return found


def _projects_below(tree: Tree, directory: str) -> list[str]:
    children = [at for at in subdirectories(tree, directory) if posixpath.basename(at) not in NOT_PROJECTS]
    children += [at for group in GROUPS for at in subdirectories(tree, join(directory, group))]
    manifests = [name for ecosystem in ecosystems().values() for name in ecosystem.manifests.split()]
    return [at for at in children if any(tree.entry(join(at, name)) for name in manifests)]


def free_name(words: str, taken: Container[str]) -> str:
    """Return a valid gate name that is not yet taken, whatever characters the words hold."""
    wanted = re.sub(r"\W+", "-", words)[:90].strip("-")
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def detect_gates(tree: Tree, package: str = "") -> dict[str, Gate]:
    """Return the suites of a repository with no contract, or of one package in it, in normal form."""
    package = join("", package)
    found = _in_directory(tree, package)
    if not found:
        for directory in _projects_below(tree, package):
            found |= _in_directory(tree, directory)
    if len(found) == 1:
        return {"test": next(iter(found.values()))}
    suites_in = Counter(directory for directory, _ in found)
    gates: dict[str, Gate] = {}
    for (directory, kind), gate in found.items():
        suffix = kind if suites_in[directory] > 1 else ""
        gates[free_name(f"test {directory.removeprefix(package)[-80:]} {suffix}", gates)] = gate
    return gates
