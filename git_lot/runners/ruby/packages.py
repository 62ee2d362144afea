"""Bundler, with its lockfile."""

import re

from git_lot.runners.packages import LockedPackage, PackageManager, Packages


def _bundler(text: str) -> Packages:
    revision = ""
    for line in text.splitlines():
        # A version starts with a digit, and a requirement with an operator.
        if gem := re.fullmatch(r"\s+(\S+) \((\d[^)-]*)\S*\)\s*", line):
            yield LockedPackage(gem[1], "" if revision else gem[2], revision)
        elif line.strip().startswith("revision:"):
            revision = line.split()[-1]
        elif re.fullmatch(r"[A-Z][A-Z ]*", line):
            revision = ""
        elif line[:1].strip():
            raise ValueError(f"not a section: {line}")


BUNDLER = PackageManager(
    "bundle",
    "ruby",
    _bundler,
    lockfiles=("Gemfile.lock", "gems.locked"),
    install="install",
    user_variables=("bundle_",),
    assignments=("BUNDLE_PATH=vendor/bundle", "BUNDLE_FROZEN=true"),
)
MANAGERS = (BUNDLER,)
