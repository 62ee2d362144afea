"""Cutting cargo's `target` down to the builds of dependencies.

cargo does not know which files a macro or a build script has read, so it can't tell when to build the project's
own packages again. rustc's incremental cache stays: it is keyed by the code after its macros were expanded.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

from git_lot.repo.files import content_of, remove_all_but, write_whole
from git_lot.rules.contract import Gate
from git_lot.rules.digests import digest
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, lookup, parsed, upwards
from git_lot.runners.results.recordings import source
from git_lot.runners.rust.config import CONFIGS, outside_configs, read_config, with_included
from git_lot.runners.rust.manifest import workspace_of
from git_lot.runners.suite import Suite
from git_lot.runners.toolchain import RunStart, Toolchain

_BUILD_HASH = r"-([0-9a-f]{16})(?:\.|$)"  # in the names of all that one build of a crate leaves


class Rust(Toolchain):
    def __init__(self, gate: Gate, suite: Suite) -> None:
        super().__init__(gate, suite)
        by_build = {join(gate.cwd, "target")} if gate.build else set()  # A build command may run cargo too.
        self.kept_folders, self.keeps_products = tuple(sorted({*suite.caches, *by_build})), bool(suite.caches)

    def prepare(self, start: RunStart, launch: Launch) -> None:
        for path in self.kept_folders:
            if folder := start.own_folder(path):
                record = start.checkout.home / f"dependencies-{digest(path)[:8]}"
                _remove_own_builds(
                    folder, start.checkout.root.resolve(), start.tree, digest(start.outside), record
                )
        keep_builds_in_checkout(launch, self.suite.directories(self.gate))

    def hidden_programs(self, env: Mapping[str, str]) -> list[Path]:
        rustup = Path(env.get("RUSTUP_HOME", Path.home() / ".rustup"))
        return [*rustup.glob("settings.toml"), *rustup.glob("toolchains/*/bin/rustc")]


def keep_builds_in_checkout(launch: Launch, directories: list[str]) -> None:
    """Override a build directory that others share, since it would hand the gate their binaries."""
    for variable in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"):
        launch.env.pop(variable, None)
    for directory in directories:
        _override_config(launch, upwards(directory))


def _override_config(launch: Launch, around: list[str]) -> None:
    if not any(source(launch, join(at, "Cargo.toml")) for at in around):
        return
    paths = [str(launch.root / at / name) for at in around for name in CONFIGS]
    configs = [*with_included(paths, partial(read_config, launch)), *outside_configs(launch)]
    for key, variable in (("target-dir", "CARGO_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")):
        # The nearest file that sets it wins, and counts from the directory that holds its `.cargo`.
        places = [(Path(path).parent.parent, lookup(config, ("build", key))) for path, config in configs]
        start, place = next(((start, str(place)) for start, place in places if place), (launch.root, ""))
        if "{" in place or not Path(os.path.normpath(start / place)).is_relative_to(launch.root):
            launch.env.setdefault(variable, str(launch.root / workspace_of(launch, around) / "target"))


def _remove_own_builds(target: Path, root: Path, tree: Tree, outside: str, record: Path) -> None:
    """Remove all but the builds of dependencies, and those too if their sources are not as `record` has them.

    `outside` changes with the folders beside the repository.
    """
    own, vendored = set(), {}
    for directory, below, names in os.walk(root):
        below[:] = [
            name for name in below if name not in (".git", "node_modules") and Path(directory, name) != target
        ]
        if ".cargo-checksum.json" in names and (entry := tree.entry(os.path.relpath(directory, root))):
            vendored[os.path.relpath(directory, root)], below[:] = entry.oid, []
        elif "Cargo.toml" in names:
            manifest = parsed("Cargo.toml", content_of(f"{directory}/Cargo.toml") or b"")
            own.add(str(lookup(manifest, ("package", "name"))))
    # cargo takes a vendored crate never to change.
    state, kept = digest([vendored, outside]).encode(), []
    if content_of(record) == state:
        for fingerprints in target.rglob(".fingerprint/"):
            kept += [target / "CACHEDIR.TAG", *_of_dependencies(fingerprints.parent, own)]
    remove_all_but(target, kept)
    write_whole(record, state)


def _of_dependencies(profile: Path, own: Collection[str]) -> Iterator[Path]:
    """Yield what stays in a folder such as `target/debug`."""
    builds = [name for name in os.listdir(profile / ".fingerprint") if name.rpartition("-")[0] not in own]
    hashes = {name.rpartition("-")[2] for name in builds}
    # A dependency's build script may leave a library outside its own folder, and would not do so again.
    script_ends = (profile / "build" / name / "root-output" for name in builds)
    last_end = max((path.stat().st_mtime_ns for path in script_ends if path.exists()), default=0)
    yield profile / "incremental"
    for pattern in ("*", ".fingerprint/*", "build/*", "deps/*"):
        for path in profile.glob(pattern):
            if found := re.search(_BUILD_HASH, path.name):
                if found[1] in hashes:
                    yield path
            elif path.lstat().st_ctime_ns <= last_end and not path.with_suffix(".d").exists():
                yield path


TOOLCHAIN = Rust
