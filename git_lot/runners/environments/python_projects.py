"""What a tree's build config says of its Python projects."""

import posixpath
import re
from typing import NamedTuple

from git_lot.rules.trees import DIRECTORY, Tree
from git_lot.runners.environments.package_managers import managers_for
from git_lot.runners.manifests import join, lookup, setting, text, within
from git_lot.runners.packages import workspace_directories, workspace_globs

_VERSION_FILES = (
    "tool.setuptools_scm.version_file",
    "tool.setuptools_scm.write_to",
    "tool.hatch.build.hooks.vcs.version-file",
    "tool.hatch.build.hooks.version.path",
    "tool.hatch.build.targets.wheel.hooks.vcs.version-file",
    "tool.versioningit.write.file",
    "tool.poetry-dynamic-versioning.files",
)
_SOURCE_ROOTS = (
    "tool.setuptools.packages.find.where",
    "tool.setuptools.package-dir.",
    "tool.maturin.python-source",
    "tool.pdm.build.package-dir",
    "tool.uv.build-backend.module-root",
)
_BUILD_TABLES = ("build-system", "tool.setuptools", "tool.hatch.build")
_BUILDS_EXTENSIONS = r"maturin|scikit[-_]build|mesonpy|ext[-_]modules|rust_extensions|cffi_modules|[Cc]ython"
_NATIVE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f90")
_NOT_BUILT = ("tests", "test", "docs", "doc", "examples", "benchmarks", "benches", "fuzz")


class PythonProject(NamedTuple):
    directory: str
    name: str  # as in the name of its dist-info directory; may be empty
    source_roots: list[str]  # from `directory`
    version_files: list[str]
    builds_extensions: bool


def python_projects(tree: Tree, directories: list[str]) -> list[PythonProject]:
    """Return the projects in these directories, and the members of their uv workspaces."""
    found = {directory: _project(tree, directory) for directory in directories}
    for project in list(filter(None, found.values())):
        globs = workspace_globs(tree, project.directory, managers_for("python"))
        for member in workspace_directories(tree, project.directory, globs):
            found[member] = _project(tree, member)
    return list(filter(None, found.values()))


def _strings(table: object, *dotted_keys: str) -> list[str]:
    """Return the string, the strings of the list, or the keys of the table, at each of these keys."""
    items: list[object] = []
    for keys in dotted_keys:
        value = lookup(table, keys.split("."))
        items += value if isinstance(value, list | dict) else [value]
    return [item for item in items if isinstance(item, str)]


def _project(tree: Tree, directory: str) -> PythonProject | None:
    table = setting(tree, join(directory, "pyproject.toml"))
    setup = text(tree, join(directory, "setup.cfg")) + text(tree, join(directory, "setup.py"))
    if not tree.entry(join(directory, "pyproject.toml")) and not setup:
        return None
    names = _strings(table, "project.name", "tool.poetry.name")
    names += re.findall(r"""(?m)(?:^|setup\()\s*name\s*=\s*["']?([\w.-]+)["']?\s*(?:[,)]|$)""", setup)
    wheel_packages = _strings(table, "tool.hatch.build.targets.wheel.packages")
    roots = [*_strings(table, *_SOURCE_ROOTS), *map(posixpath.dirname, wheel_packages)]
    roots += re.findall(r"""package_dir\s*=\s*(?:\{\s*["']{2}\s*:\s*["']|=\s*)([\w./-]+)""", setup)
    versions = _strings(table, *_VERSION_FILES)
    versions += re.findall(r"""(?:write_to|version_file)["']?\s*[:=]\s*["']?([\w./-]+)""", setup)
    for written in _strings(table, "tool.pdm.version.write_to"):
        versions += [posixpath.join(root, written) for root in (*roots, "src", "")]
    build_config = [lookup(table, keys.split(".")) for keys in _BUILD_TABLES]
    return PythonProject(
        directory,
        re.sub(r"[-_.]+", "_", names[0]).lower() if names else "",
        roots,
        list(filter(None, (within(directory, path) for path in versions))),
        bool(re.search(_BUILDS_EXTENSIONS, f"{build_config}{setup}")),
    )


def entry_points(tree: Tree, directory: str) -> set[str]:
    """Return the scripts and plugins that pyproject.toml declares, as `NAME=TARGET`."""
    tables = ("project.scripts", "project.gui-scripts", "project.entry-points", "tool.poetry.scripts")
    groups = [setting(tree, join(directory, "pyproject.toml"), *keys.split(".")) for keys in tables]
    groups += groups[2].values() if isinstance(groups[2], dict) else []
    pairs = (pair for group in groups if isinstance(group, dict) for pair in group.items())
    return {f"{name}={target}".replace(" ", "") for name, target in pairs if isinstance(target, str)}


def native_sources(tree: Tree, directory: str) -> dict[str, str]:
    """Return the blob id of each file that a project in this directory may compile."""
    found, directories = {}, [directory]
    for parent in directories:
        for name, entry in tree.listing(parent).items():
            if entry.mode == DIRECTORY and name not in _NOT_BUILT:
                directories.append(join(parent, name))
            elif name.endswith(_NATIVE_SUFFIXES):
                found[join(parent, name)] = entry.oid
    return found


def still_named(tree: Tree, removed: set[str], directory: str) -> set[str]:
    """Return those removed sources that the project's build files or remaining sources name."""
    paths = [*native_sources(tree, directory), join(directory, "setup.py"), join(directory, "pyproject.toml")]
    texts = "\n".join(text(tree, path) for path in paths) if removed else ""
    return {path for path in removed if re.search(rf"\b{re.escape(posixpath.basename(path))}\b", texts)}
