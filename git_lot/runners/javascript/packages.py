"""pnpm, npm, Yarn and Bun as package managers, with their lockfiles."""

import json
import re
from collections.abc import Iterator
from typing import Any

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import Table, is_file, join, setting, upwards
from git_lot.runners.packages import (
    LockedPackage,
    PackageManager,
    Packages,
    lockfiles_in,
    source_key,
    workspace_directories,
    workspace_globs,
)

_NODE_PACKAGE = r"/?((?:@[^/]+/)?[^@/]+)[@/]?(?:npm:)?(\d[^(_]*)?"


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
            source = source_key(entry.get("integrity") or entry.get("resolved"))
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
                yield package._replace(source=source_key(member, package.version or target), alias=alias)


def _pnpm_package(lock: Table, key: str) -> LockedPackage:
    packages: Table = lock.get("packages", {})
    entry = lock.get("snapshots", {}).get(key, {}) | packages.get(key.partition("(")[0], {})
    name, version = _name_and_version(key)
    name, version = entry.get("name", name), entry.get("version", version)
    source = source_key(entry.get("resolution"), _patch(lock, name, version))
    return LockedPackage(name, version, source, is_optional=_is_optional(entry))


def _yarn(text: str) -> Packages:
    entries = _yaml(text) if "__metadata" in text else _yarn_1_entries(text)
    entries.pop("__metadata", None)
    optional = {name for entry in entries.values() for name in entry.get("optionalDependencies", ())}
    for key, entry in entries.items():
        version = entry["version"].removesuffix("0.0.0-use.local")
        source = source_key(entry.get("resolution") or entry.get("integrity") or entry.get("resolved"))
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
        source = source_key(package, _patch(lock, name, version), [d for d in details if isinstance(d, str)])
        is_optional = any(_is_optional(detail) for detail in details if isinstance(detail, dict))
        yield LockedPackage(name, version, source, path, is_optional, path)


PNPM = PackageManager(
    "pnpm",
    "node",
    _pnpm,
    lockfiles=("pnpm-lock.yaml",),
    install="install --frozen-lockfile",
    settings=(".npmrc", "pnpm-workspace.yaml", ".pnpmfile.cjs"),
    workspace=("pnpm-workspace.yaml", "packages"),
    user_variables=("pnpm_",),
    run_variables={
        "npm_config_verify_deps_before_run": "false",
        "npm_config_confirm_modules_purge": "false",
        "npm_config_package_import_method": "clone-or-copy",
        "pnpm_config_verify_deps_before_run": "false",
        "pnpm_config_confirm_modules_purge": "false",
        "pnpm_config_package_import_method": "clone-or-copy",
    },
)
NPM = PackageManager(
    "npm",
    "node",
    _npm,
    lockfiles=("npm-shrinkwrap.json", "package-lock.json"),
    install="ci",
    add="install",
    rewrites=("yarn.lock",),
    settings=(".npmrc",),
    workspace=("package.json", "workspaces"),
    user_variables=("npm_",),
    withheld_variables=("npm_config_local_prefix", "npm_config_global"),
)
YARN = PackageManager(
    "yarn",
    "node",
    _yarn,
    lockfiles=("yarn.lock",),
    install="install --frozen-lockfile",
    settings=(".npmrc", ".yarnrc", ".yarnrc.yml"),
    workspace=("package.json", "workspaces", "packages"),
    borrowed=(".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz"),
    user_variables=("yarn_",),
)
BUN = PackageManager(
    "bun",
    "node",
    _bun,
    lockfiles=("bun.lock",),
    install="install --frozen-lockfile",
    settings=("bunfig.toml",),
)
# Where nothing else decides between two lockfiles, the earlier manager is used.
MANAGERS = (PNPM, NPM, YARN, BUN)


def node_manager(tree: Tree, package: str) -> PackageManager:
    """Return the manager that a package's scripts are meant to be run with."""
    for directory in upwards(package):
        name = str(setting(tree, join(directory, "package.json"), "packageManager")).partition("@")[0]
        if declared := next((manager for manager in MANAGERS if manager.name == name), None):
            return declared
        if PNPM.workspace[0] in tree.listing(directory):
            return PNPM
        if lockfiles := lockfiles_in(tree, directory, MANAGERS):
            return lockfiles[0].manager
        if "bun.lockb" in tree.listing(directory):  # It is binary, so we can't read it as a lockfile.
            return BUN
    return NPM


def node_workspace_members(tree: Tree, root: str) -> list[str]:
    directories = workspace_directories(tree, root, workspace_globs(tree, root, MANAGERS))
    return [at for at in directories if is_file(tree, join(at, "package.json"))]
