"""Borrowed build output, which stands for the tree's code only if it was built from the tree's sources."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from git_lot.rules.patterns import matches
from git_lot.rules.trees import DIRECTORY, Entry, Tree
from git_lot.runners.environments.borrowed import Borrowed
from git_lot.runners.javascript.packages import node_workspace_members
from git_lot.runners.manifests import is_directory, join, nearest, strings_in, table, upwards
from git_lot.runners.protecting import is_named_for_tests

_ENTRY_POINTS = ("main", "module", "browser", "types", "bin", "exports", "imports")
_USUAL_NAMES = ("dist", "build", "out", "lib")
_CODE = r"\.([cm]?[jt]s|[jt]sx|vue|svelte|coffee|res|s?css|graphql|proto)$"
_NOT_BUILT = r"(^|/)(\.|(docs?|examples?|scripts|bench\w*|__\w+__)/)|\.(config|stories)\.\w+$|\.md$"
# A single file, and the one beside it that it is made from.
_MADE_FROM = {".mo": ".po", "_pb2.py": ".proto", "_pb2_grpc.py": ".proto", ".pb.go": ".proto"}


def _outputs_of(tree: Tree, package: str) -> set[str]:
    """Return the paths that a node package's build may make: entry points, their folders, and the usual."""
    manifest = table(tree, join(package, "package.json"))
    names = list(strings_in([manifest.get(key) for key in _ENTRY_POINTS]))
    if "build" in table(tree, join(package, "package.json"), "scripts"):
        names += _USUAL_NAMES
    return {join(package, above) for name in names for above in upwards(join("", name)) if above}


def _files_of_package(tree: Tree, top: str) -> Iterator[tuple[str, Entry]]:
    directories = [top]
    for directory in directories:
        for name, entry in tree.listing(directory).items():
            path = join(directory, name)
            if entry.mode != DIRECTORY:
                yield path, entry
            elif "package.json" not in tree.listing(path):
                directories.append(path)


def sources_of(tree: Tree, output: str) -> dict[str, str]:
    """Return the blob id of each file that this path is built from. Empty if it is not known to be build output."""
    for ending, source_ending in _MADE_FROM.items():
        source = output.removesuffix(ending) + source_ending
        if output.endswith(ending) and (entry := tree.entry(source)):
            return {source: entry.oid}
    package = nearest(tree, posixpath.dirname(output), "package.json")
    if package is None or output not in _outputs_of(tree, package):
        return {}
    top = join(package, "src") if is_directory(tree, join(package, "src")) else package
    sources = {}
    for path, entry in _files_of_package(tree, top):
        inner = path.removeprefix(f"{top}/")
        is_code = re.search(_CODE, path) or (top != package and path.endswith(".json"))
        if is_code and not is_named_for_tests(inner) and not re.search(_NOT_BUILT, inner):
            sources[path] = entry.oid
    return sources


def sources_of_borrowed(tree: Tree, root: str, borrow: tuple[str, ...]) -> dict[str, str]:
    """Return the sources of whatever output of the node workspace at `root` these patterns name."""
    sources: dict[str, str] = {}
    for package in (root, *node_workspace_members(tree, root)) if borrow else ():
        for output in _outputs_of(tree, package):
            if matches(borrow, output) or matches(borrow, f"{output}/"):
                sources |= sources_of(tree, output)
    return sources


def built_at_ns(item: Borrowed) -> int:
    """Return when its newest file was written; an incremental build leaves the others alone."""
    paths = [part.source for part in item.parts]
    paths += [Path(at, name) for path in paths for at, _, names in os.walk(path) for name in names]
    files = [path.stat() for path in paths if path.is_file()]
    return max((status.st_mtime_ns for status in files), default=0)
