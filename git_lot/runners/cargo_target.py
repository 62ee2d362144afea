"""Cutting cargo's `target` down to the builds of dependencies.

cargo does not know which files a macro or a build script has read, so it can't tell when to build the project's
own packages again. rustc's incremental cache stays: it is keyed by the code after its macros were expanded.
"""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from git_lot.repo.files import content_of, remove_all_but, write_whole
from git_lot.rules.digests import digest
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import lookup, parsed

_BUILD_HASH = r"-([0-9a-f]{16})(?:\.|$)"  # in the names of all that one build of a crate leaves


def remove_own_builds(target: Path, root: Path, tree: Tree, outside: str, record: Path) -> None:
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
