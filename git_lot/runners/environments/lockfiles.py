"""Reads the packages that a lockfile pins."""

from functools import lru_cache

from git_lot.rules.digests import digest
from git_lot.rules.trees import LINK, Tree
from git_lot.runners.environments.package_managers import PACKAGE_MANAGERS
from git_lot.runners.manifests import content, decode
from git_lot.runners.packages import LockedPackage, Lockfile


def locked_packages(tree: Tree, lockfile: Lockfile) -> frozenset[LockedPackage] | None:
    """Return the packages of a tree's lockfile, which may be larger than any config file."""
    data = content(tree, lockfile.path) or tree.read(lockfile.path)
    return parse_lockfile(lockfile.manager.name, data or b"")


def lockfile_version(tree: Tree, lockfile: Lockfile) -> str:
    """Return a value that changes with the file's content, without reading a file that is no link."""
    entry = tree.entry(lockfile.path)
    return digest(decode(content(tree, lockfile.path)) if entry and entry.mode == LINK else entry)


@lru_cache(maxsize=8)
def parse_lockfile(manager: str, data: bytes) -> frozenset[LockedPackage] | None:
    """Return the packages of this package manager's lockfile, or None if it can't be read."""
    read = next(known.read_lockfile for known in PACKAGE_MANAGERS if known.name == manager)
    try:
        return frozenset(read(decode(data)) if data else ())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
