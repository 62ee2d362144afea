"""The names and versions of the packages that an environment holds."""

import re
from collections.abc import Iterator
from pathlib import Path

from git_lot.repo.files import content_of
from git_lot.runners.environments import pythons
from git_lot.runners.environments.borrowed import Borrowed, Kind
from git_lot.runners.environments.files import names_in
from git_lot.runners.environments.lockfiles import parse_lockfile
from git_lot.runners.manifests import decode, parsed
from git_lot.runners.packages import LockedPackage

_IN_PLUG_N_PLAY = r'\["([^"]+)", "(?:(?:virtual:\w+#)?npm:(\d[^":]*))?[^"]*"\]'


def installed_packages(item: Borrowed) -> list[LockedPackage]:
    source = item.source
    if item.kind is Kind.PYTHON:
        sites = pythons.sites_of(source)
        names = [name.rpartition(".")[0] for site in sites for name in pythons.distributions(site)]
        return _names_and_versions(names)
    if item.kind is Kind.RUBY:
        return _names_and_versions([path.stem for path in source.glob("*/*/specifications/*.gemspec")])
    if item.kind is Kind.PHP:
        return sorted(parse_lockfile("composer", content_of(source / "composer/installed.json") or b"") or ())
    if source.name == ".pnp.cjs":
        data = content_of(source.with_name(".pnp.data.json")) or content_of(source) or b""
        return [LockedPackage(*found) for found in re.findall(_IN_PLUG_N_PLAY, decode(data))]
    return list(_node_packages(source)) if source.name == "node_modules" else []


def _names_and_versions(names: list[str]) -> list[LockedPackage]:
    """Split names such as `six-1.16.0` and `nokogiri-1.16.0-x86_64-linux`."""
    return [LockedPackage(*re.findall(r"^(.+?)(?:-(\d[^-]*).*)?$", name)[0]) for name in names if name]


def _node_packages(top: Path) -> Iterator[LockedPackage]:
    """Yield the packages that node can reach. The stores of pnpm and Bun also keep what nothing links to any more."""
    directories, seen = [top], set[Path]()
    locks_bundles = (top / ".package-lock.json").exists()  # Only npm lists what a package ships inside it.
    for directory in directories:
        for name in names_in(directory):
            path = directory / name
            if name.startswith("@"):
                directories.append(path)
            elif not name.startswith(".") and (real := path.resolve()) not in seen:
                seen.add(real)
                manifest = parsed("package.json", content_of(real / "package.json") or b"")
                holder = next((above for above in real.parents[:2] if above.name == top.resolve().name), None)
                version = manifest.get("version", "") if holder else ""
                yield LockedPackage(str(manifest.get("name", name)), str(version))
                has_bundle = manifest.get("bundleDependencies") or manifest.get("bundledDependencies")
                if holder and (locks_bundles or not has_bundle):
                    directories.append(real / "node_modules")
                if holder and path.is_symlink():
                    directories.append(holder)
