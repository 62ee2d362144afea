"""The suites of a repository that has no contract."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping

from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import ecosystems, runner_names, runners_with
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.javascript.needed_builds import Builds
from git_lot.runners.javascript.packages import node_manager, node_workspace_members
from git_lot.runners.javascript.wrappers import scripts_of
from git_lot.runners.manifests import join, subdirectories, table, text, upwards
from git_lot.runners.packages import member_globs, workspace_directories
from git_lot.runners.python import ECOSYSTEM as PYTHON
from git_lot.runners.python import project
from git_lot.runners.python.detection import tested_members
from git_lot.runners.runner import Detects
from git_lot.runners.steps import steps_of
from git_lot.runners.wrappers.make import MAKEFILES

GROUPS = ("packages", "apps", "services", "libs", "crates", "modules", "projects")
NOT_PROJECTS = ("docs", "doc", "example", "examples", "samples", "vendor", "third_party", "tools", "scripts")
PLACEHOLDER = r"""\s*(?:(?:echo\b(?:"[^"]*"|'[^']*'|[^&;|])*+|exit(?: \d+)?|true|:)\s*(?:&&|;)?\s*)*+"""
TEST_SCRIPTS = ("test", "test:ci", "test:run", "test:unit", "tests")
WATCHES = r"--watch(All)?(\s|$)(?!false)|\bvitest (watch|dev)\b"
BARE_RUNNERS = {"vitest": ("vitest", "run"), "jest": ("jest",)}
BROWSER_RUNNERS = ("playwright", "cypress")
TEST_FILE = r"(\.(test|spec)|/__tests__/.*)\.[cm]?[jt]sx?$"
OTHER_RUNNERS = r"\b(bun|node):test\b|@playwright/test"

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


def _has_tests_without_script(tree: Tree, directory: str) -> bool:
    """Return True if a test lies here or below, that no package's script and no other runner is meant for."""
    if _test_script(tree, directory):
        return False
    files = (join(directory, name) for name in tree.listing(directory))
    tests = (file for file in files if re.search(TEST_FILE, f"/{file}"))
    has_test = any(not re.search(OTHER_RUNNERS, text(tree, file)) for file in tests)
    return has_test or any(_has_tests_without_script(tree, at) for at in subdirectories(tree, directory))


def _bare_runner(tree: Tree, package: str) -> Found:
    """Return the runner that a package depends on, if it has tests and no script for them."""
    needed = table(tree, join(package, "package.json"), "devDependencies")
    words = next((words for name, words in BARE_RUNNERS.items() if name in needed), None)
    if not (words and _has_tests_without_script(tree, package)):
        return {}
    manager = node_manager(tree, package).name
    launcher = {"npm": ("npx", "--no-install"), "pnpm": ("pnpm", "exec")}.get(manager, (manager, "run"))
    return {(package, "npm"): Gate((*launcher, *words), cwd=package)}


def _test_scripts(tree: Tree, directory: str) -> Found:
    """Return the package's own test script, or else the suites of its workspace's members, or else its runner."""
    found = _test_script(tree, directory)
    if not found:
        for member in node_workspace_members(tree, directory):
            found |= _test_script(tree, member) or _bare_runner(tree, member)
    found = found or _bare_runner(tree, directory)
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


def _needs_browser(tree: Tree, gate: Gate) -> bool:
    """Return True if the suite only drives a browser. It needs the application running, and we can't read it."""
    steps = steps_of(tree, gate.argv, gate.cwd) if gate.runner else []
    return any(step.call.program in BROWSER_RUNNERS for step in steps)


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
    if all(_needs_browser(tree, gate) for gate in found.values()):
        for directory in _projects_below(tree, package):
            found |= _in_directory(tree, directory)
    found = {key: gate for key, gate in found.items() if not _needs_browser(tree, gate)} or found
    if len(found) == 1:
        return {"test": next(iter(found.values()))}
    suites_in = Counter(directory for directory, _ in found)
    gates: dict[str, Gate] = {}
    for (directory, kind), gate in found.items():
        suffix = kind if suites_in[directory] > 1 else ""
        gates[free_name(f"test {directory.removeprefix(package)[-80:]} {suffix}", gates)] = gate
    return gates


def _places(tree: Tree, gates: Iterable[Gate]) -> set[str]:
    return {step.call.cwd for gate in gates for step in steps_of(tree, gate.argv, gate.cwd)}


def suites_left_out(tree: Tree, gates: Mapping[str, Gate], tested: Collection[str]) -> dict[str, Gate]:
    """Return the suites that these gates leave out, given the files whose tests they ran."""
    in_root = _in_directory(tree, "").values()
    left = [gate for gate in in_root if gate not in gates.values() and _needs_browser(tree, gate)]
    reached = _places(tree, [*gates.values(), *left]) | {at for file in tested for at in upwards(file)}
    for directory in _projects_below(tree, ""):
        left += [gate for gate in _in_directory(tree, directory).values() if gate.cwd not in reached]
    named: dict[str, Gate] = {}
    for gate in dict.fromkeys(left):
        named[free_name(f"test {gate.cwd[-80:] or 'browser'}", {*gates, *named})] = gate
    return named
