"""The package managers of all ecosystems, and which of them a project uses."""

import posixpath
from collections.abc import Sequence

from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import parts
from git_lot.runners.javascript.packages import node_manager
from git_lot.runners.manifests import (
    upwards,
)
from git_lot.runners.packages import Lockfile, PackageManager, lockfiles_in

PACKAGE_MANAGERS: list[PackageManager] = [manager for part in parts("packages") for manager in part.MANAGERS]
# What other tools install inside a project, by the file that shows them to be in use.
VENDORED = {
    "Gemfile": ("/vendor/bundle/", "/.bundle/"),
    "gems.rb": ("/vendor/bundle/", "/.bundle/"),
    "composer.json": ("/vendor/",),
    "mvnw": ("/.mvn/wrapper/maven-wrapper.jar",),
    "gradlew": ("/gradle/wrapper/gradle-wrapper.jar",),
}


def managers_for(language: str) -> list[PackageManager]:
    return [manager for manager in PACKAGE_MANAGERS if manager.language == language]


def nearest_lockfile(tree: Tree, directory: str, language: str, command: Sequence[str]) -> Lockfile | None:
    """Of several side by side: that of the manager which the command names, else the project's own."""
    lockfiles = next(
        filter(None, (lockfiles_in(tree, at, managers_for(language)) for at in upwards(directory))), []
    )
    if len(lockfiles) > 1:
        for name in (*map(posixpath.basename, command), node_manager(tree, directory).name):
            for lockfile in lockfiles:
                if lockfile.manager.name == name:
                    return lockfile
    return next(iter(lockfiles), None)
