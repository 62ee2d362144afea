"""The names and versions of the packages that an environment holds."""

import re
from collections.abc import Iterator
from pathlib import Path

from git_lot.gates.environments import pythons
from git_lot.gates.environments.borrowed import Borrowed, Kind
from git_lot.gates.environments.files import names_in
from git_lot.repo.files import content_of
from git_lot.runners.manifests import decode, parsed
from git_lot.runners.package_managers import COMPOSER

Package = tuple[str, str]  # its name and its version, which is empty if there is none, as for a link
_IN_PLUG_N_PLAY = r'\["([^"]+)", "(?:(?:virtual:\w+#)?npm:(\d[^":]*))?[^"]*"\]'


def installed_packages(item: Borrowed) -> list[Package]:
    source = item.source
    if item.kind is Kind.PYTHON:
        sites = pythons.sites_of(source)
        names = [name.rpartition(".")[0] for site in sites for name in pythons.distributions(site)]
        return _names_and_versions(names)
    if item.kind is Kind.RUBY:
        return _names_and_versions([path.stem for path in source.glob("*/*/specifications/*.gemspec")])
    if item.kind is Kind.PHP:
        entries = COMPOSER.entries_in(decode(content_of(source / "composer/installed.json") or b""))
        return [(entry.name, entry.version) for entry in entries]
    if source.name == ".pnp.cjs":
        data = content_of(source.with_name(".pnp.data.json")) or content_of(source) or b""
        return re.findall(_IN_PLUG_N_PLAY, decode(data))
    return list(_node_packages(source)) if source.name == "node_modules" else []


def _names_and_versions(names: list[str]) -> list[Package]:
    """Split names such as `six-1.16.0` and `nokogiri-1.16.0-x86_64-linux`."""
    return re.findall(r"(?m)^(.+?)(?:-(\d[^-\n]*).*)?$", "\n".join(names))


def _node_packages(top: Path) -> Iterator[Package]:
    """Yield those that node can reach. The stores of pnpm and Bun also keep what nothing links to any more."""
    directories, seen = [top], set[Path]()
    for directory in directories:
        for name in names_in(directory):
            path = directory / name
            if name.startswith("@"):
                directories.append(path)
            elif not name.startswith(".") and (real := path.resolve()) not in seen:
                seen.add(real)
                manifest = parsed("package.json", content_of(real / "package.json") or b"")
                holder = next((above for above in real.parents[:2] if above.name == top.resolve().name), None)
                yield str(manifest.get("name", name)), str(manifest.get("version", "")) if holder else ""
                if holder:
                    directories += [real / "node_modules", *([holder] if path.is_symlink() else [])]
