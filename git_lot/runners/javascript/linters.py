"""Asking a linter that runs on node which configs, plugins and rules it loaded from the tree."""

import re
from collections.abc import Sequence

from git_lot.runners.javascript.hooks import add_hook
from git_lot.runners.javascript.module_graph import Graph
from git_lot.runners.launch import Launch
from git_lot.runners.linters.loads import SOURCE_DIRECTORY, TOOL_DIRECTORY, project_of, text_of
from git_lot.runners.manifests import Table, join, parsed, strings_in
from git_lot.runners.results.footprints import read_loaded
from git_lot.runners.runner import Call


def _module_name(path: str) -> str:
    """Return one name for `./lib`, `lib/index.js` and `lib/index.ts`."""
    return re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", join("", path), count=1)


def _entry_modules(manifest: Table) -> set[str]:
    declared = [manifest.get("main", "index.js"), *map(manifest.get, ("module", "exports", "bin"))]
    return {_module_name(entry) for entry in strings_in(declared)}


def _is_internal_config(package: str, manifest: Table) -> bool:
    """Return True if a package exists only to hold rules or config for the others, as `@repo/eslint-config` does."""
    is_internal = manifest.get("private") or "version" not in manifest or re.match(TOOL_DIRECTORY, package)
    return bool(
        package and is_internal and re.search("lint|prettier|config", f"{manifest.get('name')} {package}")
    )


def _not_shipped(launch: Launch, package: str, files: list[str], is_checked_itself: bool) -> list[str]:
    """Return those of one package's loaded files that are no part of what it ships. Paths are from the package."""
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


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    add_hook("linters", launch)


def loaded_config(launch: Launch, calls: Sequence[Call]) -> set[str]:
    """Return the files that the linters loaded, less the project's code."""
    by_package: dict[str, list[str]] = {}
    for path in read_loaded("linters.node", launch).tool_config:
        package, relative = project_of(launch, path, "package.json")
        by_package.setdefault(package, []).append(relative)
    config = set()
    for package, files in by_package.items():
        is_checked_itself = any(call.cwd == package for call in calls)
        config |= {join(package, file) for file in _not_shipped(launch, package, files, is_checked_itself)}
    # What a test runner saw imported is code, whichever config imports it too.
    return config - Graph(launch, "*").all_imported() if config else config
