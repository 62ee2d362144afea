"""Compares what is installed with what a lockfile pins.

A move between two versions that both stay locked is missed if yarn.lock's ranges stay, or if pnpm makes it for an
indirect dependency. A removed pin is not held against what is installed, since pip never removes a package.
"""

import re
from collections import defaultdict

from msgspec import Struct

from git_lot.runners.packages import LockedPackage, PackageManager, Packages, normal_name
from git_lot.runners.python.packages import PIP
from git_lot.runners.ruby.packages import BUNDLER

Entries = set[LockedPackage]  # of one name


class Fit(Struct):
    """How an environment fits a lockfile. Each list has a phrase for each package."""

    unfit: list[str] = []  # changes of the lockfile that are not seen to be installed
    other_versions: list[str] = []  # of all packages
    missing: list[str] = []  # which may be meant for another platform, or be in a group that was left out
    unlocked: list[str] = []  # only their names
    matching: int = 0

    @property
    def is_close(self) -> bool:
        """Return True if the environment seems to have been installed from this lockfile."""
        return not self.other_versions and self.matching >= len(self.missing)


UNREADABLE = Fit(unfit=["it can't be read"], other_versions=["it can't be read"])


def compare(manager: PackageManager, locked: Packages, earlier: Packages, installed: Packages) -> Fit:
    """Compare installed packages with a lockfile. Only its changes from the `earlier` one make them unfit."""
    now, before, present, fit = _by_name(locked), _by_name(earlier), _by_name(installed), Fit()
    for name in sorted({*now, *before}):
        have, want = _versions(present[name]), _versions(now[name])
        if manager is BUNDLER and (have & want or not want):
            have &= want  # Bundler keeps old gems, and loads only what is locked.
        difference = _described(name, have, want)
        if have and not _without(have, want):
            fit.matching += 1
        elif have and want and "" not in have | want:
            fit.other_versions.append(difference)
        elif not have and _required(now[name]):
            fit.missing.append(difference)
        # Nobody installs every file of pins, so a pin counts only where its old version is installed.
        counts = manager is not PIP or (have and want and not _without(have, _versions(before[name])))
        if counts and now[name] != before[name] and not _shows_change(have, now[name], before[name]):
            fit.unfit.append(difference)
    fit.unlocked = sorted(name for name in present if present[name] and not now[name])
    return fit


def _shows_change(have: set[str], now: Entries, before: Entries) -> bool:
    """Return True if the installed versions of a package prove that the change in its entries is installed."""
    new_versions = _required(now) - _versions(before)
    if not have and before and new_versions:
        return True  # It was left out before, as for another platform or group, and still is.
    if have and not before and _versions(now) == {""}:
        return True  # A new link or local folder has no version to compare.
    if _without(have, _versions(now)) or _without(new_versions, have):
        return False
    # No version shows a change to the entries of a version that stays.
    staying = _versions(now) & _versions(before)
    now, before = ({entry for entry in entries if entry.version in staying} for entries in (now, before))
    if _sources(now) != _sources(before):
        return False
    gained, lost = _versions(now - before), _versions(before - now)
    is_swapped = gained and lost and len(gained | lost) > 1
    return not is_swapped and not _without(_required(now) - _required(before), have)


def _by_name(packages: Packages) -> defaultdict[str, Entries]:
    entries = defaultdict[str, Entries](set)
    for package in packages:
        entries[normal_name(package.name)].add(package)
    return entries


def _versions(entries: Entries) -> set[str]:
    return {entry.version for entry in entries}


def _required(entries: Entries) -> set[str]:
    return {entry.version for entry in entries if not entry.is_optional}


def _sources(entries: Entries) -> set[str]:
    return {entry.source for entry in entries if entry.source}


def _without(versions: set[str], others: set[str]) -> set[str]:
    """Subtract versions, however each is spelled."""

    def plain(version: str) -> str:
        return re.sub(r"^v|\b0+(?=\d)|(\.0)*(\+.*)?$", "", version.lower())

    return set(map(plain, versions)) - set(map(plain, others))


def _described(name: str, have: set[str], want: set[str]) -> str:
    if not have:
        return f"{name} is not installed"
    if not want:
        return f"{name} is installed but no longer locked"
    if have == want or "" in have | want:
        return f"{name} is locked in another way"
    return f"{name} is {' and '.join(sorted(have))}, not {' and '.join(sorted(want))}"
