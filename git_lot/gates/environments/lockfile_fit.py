"""Comparing what is installed with what a lockfile pins."""

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from git_lot.gates.environments.installed_packages import Package
from git_lot.runners.package_managers import BUNDLER, PIP, LockedPackage, PackageManager, normal_name


class Fit(Struct):
    """Each list describes one package in each of its phrases."""

    unfit: list[str] = []  # differences in the packages that the lockfile changes
    other_versions: list[str] = []  # of all packages
    missing: list[str] = []  # which may be meant for another platform, or be in a group that was left out
    unlocked: list[str] = []  # only their names
    matching: int = 0

    @property
    def is_close(self) -> bool:
        """Whether the environment seems to have been installed from this lockfile."""
        return not self.other_versions and self.matching >= len(self.missing)


def compare(
    manager: PackageManager, lockfile: str, earlier: str, packages: Iterable[Package], may_have_more: bool
) -> Fit:
    """Compare installed packages with a lockfile. Only its changes from the `earlier` one make them unfit."""
    locked, before = _by_name(manager, lockfile), _by_name(manager, earlier)
    installed, fit = defaultdict[str, set[str]](set), Fit()
    for name, version in packages:
        installed[normal_name(name)].add(version)
    for name in sorted(locked if may_have_more else {*locked, *before}):
        have, want = installed[name], {entry.version for entry in locked[name]}
        difference = _described(name, have, want)
        if have and not _without(have, want):
            fit.matching += 1
        elif have and want and "" not in have | want and (manager is not BUNDLER or have.isdisjoint(want)):
            fit.other_versions.append(difference)
        elif not have and not all(entry.is_optional for entry in locked[name]):
            fit.missing.append(difference)
        if locked[name] != before[name] and not _has_followed(manager, have, locked[name], before[name]):
            fit.unfit.append(difference)
    fit.unlocked = sorted(name for name, have in installed.items() if have and not locked[name])
    return fit


def _has_followed(
    manager: PackageManager, have: set[str], now: list[LockedPackage], before: list[LockedPackage]
) -> bool:
    """Return True if the installed versions of a package suit the change in its entries."""
    want, wanted_before = {entry.version for entry in now}, {entry.version for entry in before}
    if not have:
        # A new version of what was left out, as for another platform, still is. Nobody installs every file of pins.
        was_left_out = bool(before) and want != wanted_before
        return was_left_out or manager is PIP or all(entry.is_optional for entry in now)
    if manager is PIP:  # Its files count only for a version that was installed from them.
        return not (want and _without(have, want)) or bool(_without(have, wanted_before))
    if want == wanted_before:  # Only its source or its place has changed, which a version does not show.
        return False
    has_others = manager is not BUNDLER and _without(have, want)  # Bundler loads only what is locked.
    return not has_others and not _without(want - wanted_before, have)


def _by_name(manager: PackageManager, lockfile: str) -> defaultdict[str, list[LockedPackage]]:
    entries = defaultdict[str, list[LockedPackage]](list)
    for entry in sorted(manager.entries_in(lockfile)):
        entries[normal_name(entry.name)].append(entry)
    return entries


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


def briefly(differences: list[str]) -> str:
    more = [f"and {len(differences) - 3} more"] if differences[3:] else []
    return "; ".join(differences[:3] + more)
