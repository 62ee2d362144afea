"""Directories of a tree: those that globs name, and where a path can be put."""

import posixpath

from git_lot.rules.trees import DIRECTORY, SUBMODULE, Tree
from git_lot.runners.manifests import is_inside, join, lookup, text, upwards


def within(directory: str, path: str) -> str | None:
    """Where a manifest in that directory means by `path`, unless that is outside the tree."""
    joined = join(directory, path)
    return joined if is_inside(joined) else None


def subdirectories(tree: Tree, directory: str) -> list[str]:
    entries = tree.listing(directory).items()
    return [posixpath.join(directory, name) for name, entry in entries if entry.mode == DIRECTORY]


def has_room(tree: Tree, path: str) -> bool:
    """False where a link or file of the tree is in the way: through a link we would write elsewhere."""
    above = (tree.entry(directory) for directory in upwards(path)[1:-1])
    return all(entry is None or entry.mode in (DIRECTORY, SUBMODULE) for entry in above)


def manifest_text(tree: Tree, directory: str, name: str) -> str:
    return text(tree, join(directory, name))


def strings(table: object, *paths: str) -> list[str]:
    """The string, the strings of the list, or the keys of the table, at each of the dotted keys."""
    values = (lookup(table, keys.split(".")) for keys in paths)
    items = (item for value in values for item in (value if isinstance(value, list | dict) else [value]))
    return [item for item in items if isinstance(item, str)]
