"""Composer, with its lockfile."""

import json

from git_lot.runners.packages import LockedPackage, PackageManager, Packages, source_key


def _composer(text: str) -> Packages:
    lock = json.loads(text)
    for entry in [*lock["packages"], *lock.get("packages-dev", [])]:
        origin = entry.get("dist") or entry.get("source") or {}
        yield LockedPackage(entry["name"], entry["version"], source_key(origin.get("reference")))


COMPOSER = PackageManager(
    "composer",
    "php",
    _composer,
    lockfiles=("composer.lock",),
    install="install --no-interaction",
    user_variables=("composer_",),
)
MANAGERS = (COMPOSER,)
