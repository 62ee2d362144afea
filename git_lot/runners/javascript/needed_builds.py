"""The packages that must be built before a JavaScript suite can load them."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.javascript.imports import imports_in
from git_lot.runners.javascript.packages import node_manager, node_workspace_members
from git_lot.runners.javascript.wrappers import Words, scripts_of
from git_lot.runners.manifests import is_inside, join, shallow_walk, table, text, upwards
from git_lot.runners.protecting import is_named_for_tests

BUILD_SCRIPTS = ("build", "compile")
DIRECTORY_OPTIONS = {"npm": "--prefix", "pnpm": "--dir", "yarn": "--cwd", "bun": "--cwd"}
RUNNER_CONFIG = r"(vite|vitest|jest)\.(config|workspace|shared)\..*|package\.json"
SAMPLED_FILES, SEARCHED_DIRECTORIES = 8, 20


def _manifest(tree: Tree, package: str) -> dict[str, Any]:
    return table(tree, join(package, "package.json"))


def _build_script(tree: Tree, package: str) -> str:
    return next(filter(scripts_of(tree, package).__contains__, BUILD_SCRIPTS), "")


def _is_output(tree: Tree, package: str, path: str) -> bool:
    """Return True if the path lies in a folder of the package that the tree lacks, and that a .gitignore names."""
    first = posixpath.relpath(path or ".", package or ".").partition("/")[0]
    if not is_inside(path) or first in (".", "..", "node_modules") or tree.entry(join(package, first)):
        return False
    line = rf"(?m)(^|/){re.escape(first)}/?\**\s*$"
    return any(re.search(line, text(tree, join(at, ".gitignore"))) for at in upwards(package))


def _targets(exports: Any) -> Iterator[str]:
    """Yield the files that importing the package by its bare name may load."""
    if isinstance(exports, str):
        yield exports
    elif isinstance(exports, dict):
        for key, value in exports.items():
            if key != "types" and not key.startswith("./"):
                yield from _targets(value)


def _is_loaded_from_output(tree: Tree, package: str) -> bool:
    manifest = _manifest(tree, package)
    entries = list(_targets(manifest.get("exports"))) or list(_targets(manifest.get("main")))
    # One condition that leads to the source is there so that tests need no build.
    return bool(entries) and all(_is_output(tree, package, join(package, entry)) for entry in entries)


def _is_aliased(tree: Tree, user: str, name: str) -> bool:
    """Return True if a test runner's config sends that name to the package's source."""
    scope = re.escape(name.partition("/")[0])
    alias = rf"(?is)tsconfig-?paths|pathsToModuleNameMapper|(\balias|moduleNameMapper).*{scope}"
    files = (
        join(at, file)
        for at in upwards(user)
        for file in tree.listing(at)
        if re.fullmatch(RUNNER_CONFIG, file)
    )
    # A manifest's dependencies name the package too.
    configs = "\n".join(text(tree, file).partition('ependencies"')[0] for file in files)
    to_output = rf"""(?m)^\W*{re.escape(name)}\W*:.*/(dist|build)\b"""
    return bool(re.search(alias, configs)) and not re.search(to_output, configs)


def _tests_of(tree: Tree, package: str) -> Iterator[str]:
    for at in shallow_walk(tree, package, SEARCHED_DIRECTORIES):
        for name in tree.listing(at):
            path = join(at, name)
            if re.search(r"\.[cm]?[jt]sx?$", name) and is_named_for_tests(path.removeprefix(package)):
                yield path


def _loads_own_output(tree: Tree, package: str) -> bool:
    tests = islice(_tests_of(tree, package), SAMPLED_FILES)
    imports = {(posixpath.dirname(test), name) for test in tests for name, _ in imports_in(text(tree, test))}
    paths = {join(place, name) for place, name in imports if name.startswith(".")}
    if any(_is_output(tree, package, path) for path in paths):
        return True
    own_name = str(_manifest(tree, package).get("name"))
    by_name = any(name == own_name for _, name in imports) and not _is_aliased(tree, package, own_name)
    return (by_name or package in paths) and _is_loaded_from_output(tree, package)


class Builds:
    """Finds the build commands for the gates of one workspace, or of a single package."""

    def __init__(self, tree: Tree, directory: str) -> None:
        self.tree, self.root, self.members = tree, directory, dict[str, str]()
        for at in upwards(directory):
            if members := node_workspace_members(tree, at):
                self.root = at
                self.members = {str(_manifest(tree, member).get("name")): member for member in members}
                break

    def _add_dependencies(self, package: str, user: str, seen: set[str], order: list[str]) -> None:
        """Add to `order` the members that the package loads from their output, each after its own."""
        for kind in ("dependencies", "devDependencies", "peerDependencies"):
            for name in table(self.tree, join(package, "package.json"), kind):
                member = self.members.get(name)
                if member is not None and member not in seen:
                    seen.add(member)
                    self._add_dependencies(member, user, seen, order)
                    if _is_loaded_from_output(self.tree, member) and not _is_aliased(self.tree, user, name):
                        order.append(member)

    def _packages_to_build(self, tested: list[str]) -> list[str]:
        seen: set[str] = set()
        order: list[str] = []
        for package in tested:
            self._add_dependencies(package, package, seen, order)
            if _build_script(self.tree, package) and _loads_own_output(self.tree, package):
                order.append(package)
        return order

    def _command(self, package: str, cwd: str) -> Words:
        manager = node_manager(self.tree, package).name
        place = (DIRECTORY_OPTIONS[manager], posixpath.relpath(package or ".", cwd or "."))
        if manager == "bun" and package != cwd:  # Its manual has the option after `run`.
            return (manager, "run", *place, _build_script(self.tree, package))
        return (manager, *(place if package != cwd else ()), "run", _build_script(self.tree, package))

    def _is_built_by(self, graph: GateCommands, package: str) -> bool:
        script = scripts_of(self.tree, package).get(_build_script(self.tree, package))
        ran = "\n".join(graph.texts)
        # These run the tasks that a test task depends on.
        task_runners = [name for name in ("turbo", "nx") if re.search(rf"\b{name} ", ran)]
        tasks = "".join(text(self.tree, join(self.root, f"{name}.json")) for name in task_runners)
        return bool(script and script in ran) or 'build"' in tasks

    def _tested(self, graph: GateCommands, cwd: str) -> list[str]:
        """Return the packages whose tests may run. A runner at the workspace's root may run any member's."""
        tested = [call.cwd for calls in graph.calls.values() for call in calls] or [cwd]
        if self.root in tested:
            tested += [at for at in self.members.values() if any(_tests_of(self.tree, at))]
        return list(dict.fromkeys(tested))

    def commands_for(self, gate: Gate) -> tuple[Words, ...]:
        """Return the builds that the gate needs and does not run itself, in order, as run from its directory."""
        if not (self.members or _build_script(self.tree, gate.cwd)):
            return ()
        graph = GateCommands(gate, self.tree)
        if self._is_built_by(graph, self.root):
            return ()
        commands = []
        for package in self._packages_to_build(self._tested(graph, gate.cwd)):
            builder = package if _build_script(self.tree, package) else self.root
            if _build_script(self.tree, builder) and not self._is_built_by(graph, builder):
                commands.append(self._command(builder, gate.cwd))
        return tuple(dict.fromkeys(commands))
