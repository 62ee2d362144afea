"""What a tree's manifests say of its node packages."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from git_lot.gates.environments.files import names_in
from git_lot.gates.environments.places import manifest_text, within
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import lookup
from git_lot.runners.package_managers import YARN, workspace_directories, workspace_globs

ARCHIVES = (".tgz", ".tar", ".gz")
YARN_FILES = YARN.borrowed


def _manifest(tree: Tree, directory: str) -> object:
    try:
        return json.loads(manifest_text(tree, directory, "package.json") or "{}")
    except (ValueError, RecursionError):
        return {}  # the gate's own tools will say what is wrong with it


def workspace_packages(base: Tree, tree: Tree, directory: str) -> Iterator[str]:
    """The base's globs count too, since `inputs` may have cut the manifest from the tree."""
    for source in (base, tree):
        yield from workspace_directories(tree, directory, workspace_globs(source, directory, "node"))


def installed_copies(base: Tree, tree: Tree, lender: Path, package: str) -> Iterator[tuple[str, str]]:
    """(copy, original) for each of the tree's packages that was copied for this one instead of linked."""
    for manifest in (_manifest(base, package), _manifest(tree, package)):
        for section in ("dependencies", "devDependencies", "optionalDependencies"):
            wanted = lookup(manifest, [section])
            for name, version in wanted.items() if isinstance(wanted, dict) else ():
                if not str(version).startswith("file:"):
                    continue
                original = within(package, str(version).removeprefix("file:"))
                for holder in (package, ""):
                    copy = os.path.relpath(os.path.realpath(lender / holder / "node_modules" / name), lender)
                    is_copy = within("", copy) and "node_modules/" in copy and os.path.isdir(lender / copy)
                    if original is not None and is_copy and not original.endswith(ARCHIVES):
                        yield copy, original
    yield from _injected(lender, package)


def _injected(lender: Path, package: str) -> Iterator[tuple[str, str]]:
    """pnpm's own list, which also has injected workspace packages and indirect `file:` dependencies."""
    store = posixpath.join(package, "node_modules/.pnpm")
    slots = [name for name in names_in(lender / store) if "file+" in name]
    if not slots or not os.path.isfile(lock := lender / store / "lock.yaml"):
        return
    entries = r"(?m)^  '?(\S+)@file:.*\n\s+resolution: \{directory: '?(.+?)'?, type: directory"
    for name, directory in re.findall(entries, lock.read_text(errors="replace")):
        for slot in slots:
            copy, original = f"{store}/{slot}/node_modules/{name}", within(package, directory)
            if original is not None and os.path.isdir(lender / copy) and not os.path.islink(lender / copy):
                yield copy, original
