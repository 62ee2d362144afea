"""What a tool's config pulled in during a run: other configs, plugins and rules, but not the project's code."""

import json
import os
import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial

from git_lot.rules.limits import CONFIG_BYTES
from git_lot.rules.reports import Footprint
from git_lot.rules.trees import Change
from git_lot.runners.footprints import read_loaded
from git_lot.runners.javascript import add_hook
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.linters.config import extended_files, shared_files
from git_lot.runners.linters.known import BY_PROGRAM, Linter
from git_lot.runners.manifests import Table, decode, join, parsed, strings_in, upwards
from git_lot.runners.python import instrument_python
from git_lot.runners.results import in_repository, read_bounded
from git_lot.runners.runner import Call

LinterCalls = Sequence[tuple[Linter, Call]]

SOURCE_DIRECTORY = r"(src|lib|bin|app|cmd)/"
TOOL_DIRECTORY = r"\.|(tools?|tooling|scripts?|ci|hack|config)/"
NAMED_FOR_CHECKS = r"(?i)lint|mypy|flake8|plugin|check|rule"
PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
DEPENDENCIES_OF_TOOLS = ("pyflakes", "pycodestyle", "mccabe", "astroid")
# These are protected by name or in part, if at all.
NEVER_WHOLE = ("package.json", "pyproject.toml", ".gitignore", ".eslintignore", "eslint-suppressions.json")


def instrument(launch: Launch, linters: LinterCalls) -> None:
    if calls := [call for linter, call in linters if linter.runtime == "python"]:
        instrument_python(launch, calls)
        launch.add_python_module(INJECTED / "git_lot_linters.py", at_startup=True)
        # A recipe often sets PYTHONPATH for a plugin, which drops our module.
        for program in {call.program for call in calls if "PYTHONPATH" in "".join(call.via)}:
            launch.add_shim(program, (INJECTED / "python.sh").read_text())
    if calls := [call for linter, call in linters if linter.runtime == "node"]:
        add_hook("linters", launch, calls)


def _is_file(launch: Launch, path: str) -> bool:
    return os.path.isfile(launch.checkout / path)


def _text(launch: Launch, path: str) -> str:
    file = launch.checkout / path
    if not _is_file(launch, path) or file.stat().st_size > CONFIG_BYTES:
        return ""
    return decode(file.read_bytes())


def _project_of(launch: Launch, path: str, *manifests: str) -> tuple[str, str]:
    """The nearest directory above the file that has one of these manifests, and the file's path from there."""
    for at in upwards(posixpath.dirname(path)):
        if at and any(_is_file(launch, join(at, name)) for name in manifests):
            return at, path.removeprefix(f"{at}/")
    return "", path


def _is_python_plugin(launch: Launch, path: str, is_loaded_by_tool: bool) -> bool:
    """`is_loaded_by_tool` is false for a module that only another of the tree's modules imported."""
    home, relative = _project_of(launch, path, *PYTHON_MANIFESTS)
    top = re.split(r"[/.]", relative)[0]
    declarations = "\n".join(_text(launch, join(home, name)) for name in PYTHON_MANIFESTS)
    names = re.findall(r"""\bname\s*=\s*["']?([\w.-]+)""", declarations)
    if top.lower() in [re.sub(r"[-.]", "_", name.lower()) for name in names]:
        return False
    if re.match(SOURCE_DIRECTORY, relative):
        return False
    if re.match(TOOL_DIRECTORY, relative) or re.search(NAMED_FOR_CHECKS, top):
        return True
    if not is_loaded_by_tool:
        return False
    stands_in = top in sys.stdlib_module_names or top in BY_PROGRAM or top in DEPENDENCIES_OF_TOOLS
    is_in_package = _is_file(launch, join(home, f"{top}/__init__.py"))
    return stands_in or not is_in_package or bool(re.search(NAMED_FOR_CHECKS, relative))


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
    manifest = parsed("package.json", _text(launch, join(package, "package.json")).encode())
    if not is_checked_itself and _is_internal_config(package, manifest):
        return files
    entries = _entry_modules(manifest)
    others = [file for file in files if _module_name(file) not in entries]
    is_plugin_itself = others != files or re.search("lint|prettier", str(manifest.get("name")))
    if is_plugin_itself:
        config = rf"{TOOL_DIRECTORY}|(.*/)?(eslint|prettier|tsconfig)[^/]*$"
        return [file for file in others if re.match(config, file)]
    return [file for file in files if "lint" in file or not re.match(SOURCE_DIRECTORY, file)]


def _loaded_by_node(launch: Launch, loaded: Sequence[str], linters: LinterCalls) -> Iterator[str]:
    by_package: dict[str, list[str]] = {}
    for path in loaded:
        package, relative = _project_of(launch, path, "package.json")
        by_package.setdefault(package, []).append(relative)
    for package, files in by_package.items():
        is_checked_itself = any(call.cwd == package for _, call in linters)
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


def _extended_by_nested(launch: Launch, linter: Linter, directory: str) -> list[str]:
    """Finding the nested configs takes a walk, so it is done once for each run and not for each verdict."""
    names = {*linter.files, *shared_files(linter)}
    configs = []
    for at, directories, files in os.walk(launch.checkout / directory):
        directories[:] = [name for name in directories if not re.match(r"\.|(node_modules|target)$", name)]
        configs += [os.path.relpath(f"{at}/{name}", launch.checkout) for name in names.intersection(files)]
    return extended_files(linter, configs, partial(_is_file, launch), partial(_text, launch))


def observe(launch: Launch, linters: LinterCalls) -> Footprint:
    by_node, by_python, by_plugins = (
        read_loaded(f"linters.{by}", launch) for by in ("node", "python", "plugin")
    )
    files = set(_loaded_by_node(launch, by_node.tool_config, linters))
    if files:
        files -= _imported_by_tests(launch)
    files.update(path for path in by_python.tool_config if _is_python_plugin(launch, path, True))
    files.update(path for path in by_plugins.tool_config if _is_python_plugin(launch, path, False))
    for linter, directory in {(linter, call.cwd) for linter, call in linters}:
        if linter.is_nested and linter.links:
            files.update(_extended_by_nested(launch, linter, directory))
    return Footprint(tool_config=tuple(sorted(path for path in files if not _is_shared(path))))


def may_change_loads(changes: Sequence[Change], candidate: Footprint) -> bool:
    """Whether the base's footprint may list a changed file, given the candidate's."""
    for path, _, new in changes:
        # A config may load all that a directory holds, and a manifest says which files are the project's own.
        is_dropped = new is None and (candidate.tool_config or candidate.tests)
        is_manifest = posixpath.basename(path) in ("package.json", *PYTHON_MANIFESTS)
        if path in candidate.tool_config or is_dropped or is_manifest:
            return True
    return False


def _is_shared(path: str) -> bool:
    return posixpath.basename(path) in NEVER_WHOLE
