"""Cutting a tree down to a gate's `inputs`."""

from collections.abc import Iterable

from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.limits import CONFIG_BYTES
from git_lot.rules.patterns import matches
from git_lot.rules.trees import EMPTY_TREE, FILE, Change, Entry
from git_lot.runners.detection.monorepos import CARGO, STAND_IN, cargo_targets


def sees(inputs: tuple[str, ...], path: str) -> bool:
    return not inputs or matches(inputs, path)


def cut(repo: Repository, ledger: Ledger, inputs: tuple[str, ...], tree: TreeId, near: TreeId) -> TreeId:
    """Worked out by difference from the cut of `near`, which is remembered."""
    if not inputs:
        return tree

    def extended(start: TreeId, old: TreeId, new: TreeId) -> TreeId:
        # A checkout needs these two to give LFS content and submodules.
        kept = ("/.gitattributes", "/.gitmodules")
        changes = repo.objects.diff(old, new)
        return repo.objects.edit(
            start,
            _stand_ins(repo, inputs, changes)
            | {
                path: entry
                for path, _, entry in changes
                if sees(inputs, path) or (f"/{path}".endswith(kept) and _is_above(inputs, path))
            },
        )

    key = f"cut 2 {near} {digest(inputs)}"
    start = ledger.recall(key, TreeId)
    if start is None or not repo.objects.info(start):
        ledger.remember(key, start := extended(EMPTY_TREE, EMPTY_TREE, near))
    return extended(start, near, tree)


def _stand_ins(
    repo: Repository, inputs: tuple[str, ...], changes: Iterable[Change]
) -> dict[str, Entry | None]:
    """Return the edits that let cargo load a crate of which the gate sees only the manifest."""
    edits: dict[str, Entry | None] = {}
    for path, old, new in changes:
        folder, _, name = path.rpartition("/")
        if (
            folder
            and name == CARGO.manifest
            and sees(inputs, path)
            and not sees(inputs, f"{folder}/src/lib.rs")
        ):
            for manifest, entry in (old, None), (new, Entry(FILE, repo.objects.write_blob(STAND_IN))):
                targets = (
                    cargo_targets(repo.objects.head(manifest.oid, CONFIG_BYTES), folder) if manifest else []
                )
                edits |= {target: entry for target in targets if not sees(inputs, target)}
    return edits


def _is_above(inputs: tuple[str, ...], path: str) -> bool:
    directory = path.rpartition("/")[0]
    return not directory or any(pattern.lstrip("/").startswith(f"{directory}/") for pattern in inputs)
