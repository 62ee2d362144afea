"""The package managers of all ecosystems, and which of them a project uses."""

import posixpath
from collections.abc import Sequence

from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import parts
from git_lot.runners.javascript.packages import node_manager
from git_lot.runners.manifests import upwards
from git_lot.runners.packages import Lockfile, PackageManager, lockfiles_in

PACKAGE_MANAGERS: list[PackageManager] = [manager for part in parts("packages") for manager in part.MANAGERS]


def managers_for(language: str) -> list[PackageManager]:
    return [manager for manager in PACKAGE_MANAGERS if manager.language == language]


def nearest_lockfile(tree: Tree, directory: str, language: str, command: Sequence[str]) -> Lockfile | None:
    """Return the nearest lockfile. Of several side by side, the command's manager decides, or the project's."""
    managers = managers_for(language)
    lockfiles = next(filter(None, (lockfiles_in(tree, at, managers) for at in upwards(directory))), [])
    if len(lockfiles) > 1:
        for name in (*map(posixpath.basename, command), node_manager(tree, directory).name):
            if chosen := [lockfile for lockfile in lockfiles if lockfile.manager.name == name]:
                return chosen[0]
    return next(iter(lockfiles), None)
