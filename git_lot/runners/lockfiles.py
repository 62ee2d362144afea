"""Reading the packages that a lockfile pins."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from git_lot.rules.digests import digest
from git_lot.rules.trees import LINK, Tree
from git_lot.runners.manifests import Table, content, decode
from git_lot.runners.package_managers import Lockfile

_NODE_PACKAGE = r"/?((?:@[^/]+/)?[^@/]+)[@/]?(?:npm:)?(\d[^(_]*)?"
# Python markers that seldom hold where a gate runs.
_ELSEWHERE = r"version (<|==)|== .(win32|Windows|nt)\b"


class LockedPackage(NamedTuple):
    name: str
    version: str  # empty for a link, or a project that computes its own
    source: str = ""  # tells two packages of one version apart: a commit, an archive, a patch or a group
    place: str = ""  # tells which of several versions is used where: a path or a range
    is_optional: bool = False  # whether an install may leave it out, as for another platform
    alias: str = ""  # the name that imports it


Packages = Iterable[LockedPackage]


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
    try:
        return frozenset(_READERS[manager](decode(data)) if data else ())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _source(*values: object) -> str:
    return json.dumps(values, sort_keys=True) if any(values) else ""


def _is_for_elsewhere(marker: object) -> bool:
    return all(re.search(_ELSEWHERE, alternative) for alternative in str(marker).split(" or "))


def _is_fork_for_elsewhere(entry: Table) -> bool:
    """Return True for a version that uv locks only for older Pythons or other platforms."""
    return _is_for_elsewhere(" or ".join(entry.get("resolution-markers", [])))


def _uv_poetry_or_pdm(text: str) -> Packages:
    import tomllib

    entries = tomllib.loads(text).get("package", [])
    groups = _uv_groups(entries)
    for entry in entries:
        name, needed_in = entry["name"], groups[entry["name"]]
        origin = [entry.get(key) for key in ("source", "groups", "revision", "url", "path")]
        source = _source(*origin, [] if "" in needed_in else sorted(needed_in))
        is_optional = (
            needed_in == {"elsewhere"}
            or _is_for_elsewhere(entry.get("markers") or entry.get("marker"))
            or _is_fork_for_elsewhere(entry)
            or "virtual" in entry.get("source", {})
        )
        yield LockedPackage(name, str(entry.get("version", "")), source, is_optional=is_optional)


def _uv_groups(entries: list[Table]) -> defaultdict[str, set[str]]:
    """Return the groups and extras that need each package. A plain dependency is in the group ""."""
    groups = defaultdict[str, set[str]](set)
    for entry in entries:
        lists = [*entry.get("optional-dependencies", {}).items(), *entry.get("dev-dependencies", {}).items()]
        for group, dependencies in [("", entry.get("dependencies", [])), *lists]:
            for item in dependencies:
                if isinstance(item, dict):  # Poetry and PDM list strings, and give each entry its groups.
                    is_elsewhere = _is_fork_for_elsewhere(entry) or _is_for_elsewhere(item.get("marker"))
                    groups[item["name"]].add("elsewhere" if is_elsewhere else group)
    return groups


def _pipenv(text: str) -> Packages:
    for group, entries in json.loads(text).items():
        for name, entry in entries.items() if group != "_meta" else ():
            source = _source(*map(entry.get, ("ref", "file", "path")))
            version = entry.get("version", "").removeprefix("==")
            yield LockedPackage(name, version, source, is_optional=_is_for_elsewhere(entry.get("markers")))


def _pip(text: str) -> Packages:
    for name, version in re.findall(r"(?m)^\s*(\w[\w.-]*)(?:\[.*])?\s*==\s*([\w.!+-]+)(?![\w.*])", text):
        yield LockedPackage(name, version)


def _name_and_version(package: str) -> tuple[str, str]:
    """Split `ms@2.1.2`, `ms@npm:2.1.2` or `/ms/2.1.2`. There is no version in `ms@file:ms`."""
    name, version = re.findall(_NODE_PACKAGE, package)[0]
    return name, version


def _is_optional(entry: Table) -> bool:
    return any(map(entry.get, ("optional", "os", "cpu", "conditions")))


def _npm(text: str) -> Packages:
    lock = json.loads(text)
    for path, entry in lock["packages"].items() if "packages" in lock else _npm_6_entries(lock, ""):
        if "node_modules/" in path:
            alias = path.rpartition("node_modules/")[2]
            name, version = entry.get("name", alias), entry.get("version", "")
            source = _source(entry.get("integrity") or entry.get("resolved"))
            yield LockedPackage(name, version, source, path, _is_optional(entry), alias)


def _npm_6_entries(parent: Table, directory: str) -> Iterator[tuple[str, Table]]:
    for name, entry in parent.get("dependencies", {}).items():
        yield f"{directory}node_modules/{name}", entry
        yield from _npm_6_entries(entry, f"{directory}node_modules/{name}/")


def _yaml(text: str) -> Any:
    """Return the last document of a YAML file, with every scalar as a string."""
    import yaml

    try:
        return list(yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))[-1]
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None


def _patch(lock: Table, name: str, version: str) -> object:
    patches = lock.get("patchedDependencies", {})
    return patches.get(f"{name}@{version}") or patches.get(name)


def _pnpm(text: str) -> Packages:
    lock = _yaml(text)
    for key in lock.get("snapshots", lock.get("packages", {})):
        yield _pnpm_package(lock, key)
    for member, manifest in lock.get("importers", {".": lock}).items():
        for kind in ("dependencies", "devDependencies", "optionalDependencies"):
            for alias, entry in manifest.get(kind, {}).items():
                target = entry if isinstance(entry, str) else entry["version"]
                has_name = target in lock.get("packages", {}) or re.match(r"[/@]|[^\d:][^:]*@", target)
                package = _pnpm_package(lock, target if has_name else f"{alias}@{target}")
                # A member can import only what it declares, however much is installed.
                yield package._replace(source=_source(member, package.version or target), alias=alias)


def _pnpm_package(lock: Table, key: str) -> LockedPackage:
    packages: Table = lock.get("packages", {})
    entry = lock.get("snapshots", {}).get(key, {}) | packages.get(key.partition("(")[0], {})
    name, version = _name_and_version(key)
    name, version = entry.get("name", name), entry.get("version", version)
    source = _source(entry.get("resolution"), _patch(lock, name, version))
    return LockedPackage(name, version, source, is_optional=_is_optional(entry))


def _yarn(text: str) -> Packages:
    entries = _yaml(text) if "__metadata" in text else _yarn_1_entries(text)
    entries.pop("__metadata", None)
    optional = {name for entry in entries.values() for name in entry.get("optionalDependencies", ())}
    for key, entry in entries.items():
        version = entry["version"].removesuffix("0.0.0-use.local")
        source = _source(entry.get("resolution") or entry.get("integrity") or entry.get("resolved"))
        is_optional = _is_optional(entry) or key.endswith("@workspace:.")
        for request in key.replace('"', "").split(", "):
            alias = _name_and_version(request)[0]
            real_name = re.search(r"@npm:(@?[^@]+)@", request)
            name = real_name[1] if real_name else alias
            yield LockedPackage(name, version, source, request, is_optional or alias in optional, alias)


def _yarn_1_entries(text: str) -> Table:
    """Return the nested tables of a Yarn 1 lockfile, in which a line that ends with a colon opens one."""
    entries: Table = {}
    open_tables = [(-1, entries)]  # each with the indentation of the line that opened it
    for indentation, line in re.findall(r"(?m)^([ \t]*)([^#\s].*?)\s*$", text):
        while open_tables[-1][0] >= len(indentation):
            open_tables.pop()
        table = open_tables[-1][1]
        if line.endswith(":"):
            open_tables.append((len(indentation), table.setdefault(line[:-1], {})))
        else:
            key, value = line.replace('"', "").split(maxsplit=1)
            table[key] = value
    return entries


def _bun(text: str) -> Packages:
    lock = json.loads(re.sub(r'("(?:[^"\\]|\\.)*")|,(?=\s*[]}])', r"\1", text))  # without trailing commas
    for path, (package, *details) in lock.get("packages", {}).items():
        name, version = _name_and_version(package)
        source = _source(package, _patch(lock, name, version), [d for d in details if isinstance(d, str)])
        is_optional = any(_is_optional(detail) for detail in details if isinstance(detail, dict))
        yield LockedPackage(name, version, source, path, is_optional, path)


def _bundler(text: str) -> Packages:
    revision = ""
    for line in text.splitlines():
        if gem := re.fullmatch(
            r"\s+(\S+) \((\d[^)-]*)\S*\)\s*", line
        ):  # A requirement starts with an operator.
            yield LockedPackage(gem[1], "" if revision else gem[2], revision)
        elif line.strip().startswith("revision:"):
            revision = line.split()[-1]
        elif re.fullmatch(r"[A-Z][A-Z ]*", line):
            revision = ""
        elif line[:1].strip():
            raise ValueError(f"not a section: {line}")


def _composer(text: str) -> Packages:
    lock = json.loads(text)
    for entry in [*lock["packages"], *lock.get("packages-dev", [])]:
        origin = entry.get("dist") or entry.get("source") or {}
        yield LockedPackage(entry["name"], entry["version"], _source(origin.get("reference")))


_READERS = {
    "uv": _uv_poetry_or_pdm,
    "poetry": _uv_poetry_or_pdm,
    "pdm": _uv_poetry_or_pdm,
    "pipenv": _pipenv,
    "pip": _pip,
    "npm": _npm,
    "pnpm": _pnpm,
    "yarn": _yarn,
    "bun": _bun,
    "bundle": _bundler,
    "composer": _composer,
}
