"""What we read from a Cargo.toml: its workspace, harnesses, default features and dev-dependencies."""

import os
import re
from collections.abc import Iterator

from git_lot.rules.protection import ProtectedPart
from git_lot.rules.toml import parse_toml
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import (
    Table,
    content,
    join,
    lookup,
    parsed,
    shallow_walk,
    table_at,
    with_needs,
    words,
)
from git_lot.runners.protecting import is_named_for_tests
from git_lot.runners.results.recordings import source

_FEATURE = rb'feature\s*=\s*"([^"]+)"'
_MOST_DIRECTORIES = 5000


def is_workspace(manifest: bytes) -> bool:
    return bool(re.search(rb"(?m)^\s*\[workspace[\].]", manifest))


def manifest_in(launch: Launch, directory: str) -> Table:
    """Return the Cargo.toml in this directory of the checkout; empty if there is none."""
    return parsed("Cargo.toml", source(launch, join(directory, "Cargo.toml")))


def workspace_of(launch: Launch, directories: list[str]) -> str:
    """Return the nearest of these directories that is a workspace, or else the nearest package."""
    manifests = {at: manifest for at in directories if (manifest := source(launch, join(at, "Cargo.toml")))}
    return next((at for at in manifests if is_workspace(manifests[at])), next(iter(manifests), ""))


def own_harnesses(launch: Launch) -> str:
    """Return which targets have a harness of their own: `tested` if `cargo test` runs one, else `other` or none."""
    found = ""
    for directory, below, names in os.walk(launch.checkout):
        below[:] = [name for name in below if name not in ("target", "node_modules", ".git")]
        if "Cargo.toml" not in names:
            continue
        manifest = manifest_in(launch, os.path.relpath(directory, launch.checkout))
        for kind in ("lib", "bin", "test", "bench", "example"):
            targets = manifest.get(kind)
            for target in targets if isinstance(targets, list) else [targets]:
                if not isinstance(target, dict) or target.get("harness", True):
                    continue
                if target.get("test", kind in ("lib", "bin", "test")):
                    return "tested"
                found = "other"
    return found


def dependency_tables(manifest: Table, *kinds: str) -> dict[tuple[str, ...], Table]:
    """Return the tables of these kinds, for all platforms and for each one, by their keys."""
    platforms = [(), *(("target", platform) for platform in table_at(manifest, "target"))]
    return {(*keys, kind): table_at(manifest, *keys, kind) for keys in platforms for kind in kinds}


def _default_features(manifest: Table) -> set[str]:
    features = table_at(manifest, "features")
    enabled = with_needs(["default"], lambda name: features.keys() & words(features.get(name)))
    return set(enabled) - {"default"}


def _features_named(tree: Tree, directory: str) -> tuple[set[str], set[str]]:
    """Return the features on which tests depend, and those on which code does."""
    from git_lot.runners.rust.source import without_tests

    by_tests, by_code = set(), set()
    for at in shallow_walk(tree, directory, _MOST_DIRECTORIES):
        for path in (join(at, name) for name in tree.listing(at) if name.endswith(".rs")):
            text = content(tree, path)
            if named := re.findall(_FEATURE, text):
                is_test = is_named_for_tests(path.removeprefix(directory))
                in_code = [] if is_test else re.findall(_FEATURE, without_tests(text))
                by_code |= {name.decode() for name in in_code}
                by_tests |= {name.decode() for name in named if named.count(name) > in_code.count(name)}
    return by_tests, by_code


def _restore_features(base: Table, manifest: Table, tree: Tree, directory: str) -> None:
    """Give the manifest the base's default features, as far as tests depend on them.

    Those of the code alone stay as they are now, or the replay would test the old behaviour.
    """
    before, now = _default_features(base), _default_features(manifest)
    if before == now:
        return
    by_tests, by_code = _features_named(tree, directory)
    features = table_at(manifest, "features")
    unwanted = (now - before) & (by_tests - by_code)
    for name, enabled in features.items():
        features[name] = [other for other in words(enabled) if other not in unwanted]
    for name in sorted((before - now) & by_tests):
        features.setdefault(name, [])
        features.setdefault("default", []).append(name)
        manifest["features"] = features


def _redirections(manifest: Table) -> Iterator[tuple[tuple[str, ...], str, object]]:
    """Yield each dev-dependency that is taken from a path, directly or by a `[patch]`."""
    tables = dependency_tables(manifest, "dev-dependencies")
    names = {name for table in tables.values() for name in table}
    names -= {name for table in dependency_tables(manifest, "dependencies").values() for name in table}
    tables |= {
        ("patch", source): table_at(manifest, "patch", source) for source in table_at(manifest, "patch")
    }
    for keys, table in tables.items():
        for name, entry in table.items():
            if name in names and (path := lookup(entry, ("path",))):
                yield keys, name, path


def _restore_dev_dependencies(base: Table, manifest: Table) -> None:
    """Lead the base's dev-dependencies back to the same copies. A new one stays, as the lockfile names it."""
    known = {name for table in dependency_tables(base, "dev-dependencies").values() for name in table}
    for keys, name, path in list(_redirections(manifest)):
        original = table_at(base, *keys).get(name)
        if name not in known or lookup(original, ("path",)) == path:
            continue
        if original is not None:
            table_at(manifest, *keys)[name] = original
        elif keys[0] == "patch":
            del table_at(manifest, *keys)[name]


def features_and_dev_dependencies(
    patterns: tuple[str, ...], base_tree: Tree, directory: str
) -> ProtectedPart:
    """Return the part of a manifest that can hide tests or replace their libraries."""

    def split(data: bytes) -> tuple[object, object]:
        manifest = parse_toml(data)
        return [*sorted(_default_features(manifest)), *_redirections(manifest)], manifest

    def restore(base: bytes, candidate: bytes) -> bytes:
        import tomli_w

        original, manifest = parse_toml(base), parse_toml(candidate)
        if base:
            _restore_features(original, manifest, base_tree, directory)
            _restore_dev_dependencies(original, manifest)
        return candidate if manifest == parse_toml(candidate) else tomli_w.dumps(manifest).encode()

    return ProtectedPart(patterns, split, restore)
