"""Asking a linter that runs on node which configs, plugins and rules it loaded from the tree."""

import json
import re
from collections.abc import Iterator, Sequence

from git_lot.runners.javascript.hooks import add_hook
from git_lot.runners.launch import Launch
from git_lot.runners.linters.loads import SOURCE_DIRECTORY, TOOL_DIRECTORY, project_of, text_of
from git_lot.runners.manifests import Table, join, parsed, strings_in
from git_lot.runners.results.footprints import read_loaded
from git_lot.runners.results.reading import in_repository, read_bounded
from git_lot.runners.runner import Call


def _module_name(path: str) -> str:
    """The same for `./lib`, `lib/index.js` and `lib/index.ts`."""
    return re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", join("", path), count=1)


def _entry_modules(manifest: Table) -> set[str]:
    declared = [manifest.get("main", "index.js"), *map(manifest.get, ("module", "exports", "bin"))]
    return {_module_name(entry) for entry in strings_in(declared)}


def _is_internal_config(package: str, manifest: Table) -> bool:
    """Whether a package exists only to hold rules or config for the others, as `@repo/eslint-config` does."""
    is_internal = manifest.get("private") or "version" not in manifest or re.match(TOOL_DIRECTORY, package)
    return bool(
        package and is_internal and re.search("lint|prettier|config", f"{manifest.get('name')} {package}")
    )


def _node_config(launch: Launch, package: str, files: list[str], is_checked_itself: bool) -> list[str]:
    """Those of one package's loaded files that are no part of what it ships. Paths are from the package."""
    manifest = parsed("package.json", text_of(launch, join(package, "package.json")).encode())
    if not is_checked_itself and _is_internal_config(package, manifest):
        return files
    entries = _entry_modules(manifest)
    others = [file for file in files if _module_name(file) not in entries]
    is_plugin_itself = others != files or re.search("lint|prettier", str(manifest.get("name")))
    if is_plugin_itself:
        config = rf"{TOOL_DIRECTORY}|(.*/)?(eslint|prettier|tsconfig)[^/]*$"
        return [file for file in others if re.match(config, file)]
    return [file for file in files if "lint" in file or not re.match(SOURCE_DIRECTORY, file)]


def _loaded_by_node(launch: Launch, loaded: Sequence[str], calls: Sequence[Call]) -> Iterator[str]:
    by_package: dict[str, list[str]] = {}
    for path in loaded:
        package, relative = project_of(launch, path, "package.json")
        by_package.setdefault(package, []).append(relative)
    for package, files in by_package.items():
        is_checked_itself = any(call.cwd == package for call in calls)
        yield from (join(package, file) for file in _node_config(launch, package, files, is_checked_itself))


def _imported_by_tests(launch: Launch) -> set[str]:
    """What the gate's JavaScript test runners saw imported. That is code, whichever config imports it too."""
    imported = set()
    for path in launch.results.glob("*.modules"):
        for line in read_bounded(path).split(b"\n")[:-1]:
            match json.loads(line):
                case ["import", _, str(file)]:
                    imported.add(in_repository(launch, file))
    return imported


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    add_hook("linters", launch)


def loaded_config(launch: Launch, calls: Sequence[Call]) -> set[str]:
    files = set(_loaded_by_node(launch, read_loaded("linters.node", launch).tool_config, calls))
    return files - _imported_by_tests(launch) if files else files
