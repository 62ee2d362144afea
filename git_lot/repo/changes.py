"""A digest of a change that stays the same when a rebase or a squash puts the change on another base."""

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256

from git_lot.repo.objects import Objects
from git_lot.rules.digests import digest
from git_lot.rules.trees import SUBMODULE, Change

_TEXT_BYTES = 2_000_000  # A larger file counts by its id.
_PATHS_DIGITS = 12


def paths_digest(changes: Sequence[Change]) -> str:
    """Return the beginning of `change_digest`, for which no file has to be read."""
    return digest([change.path for change in changes])[:_PATHS_DIGITS]


def paths_part(change: str) -> str:
    """Return the `paths_digest` that a `change_digest` begins with."""
    return change[:_PATHS_DIGITS]


def change_digest(objects: Objects, changes: Sequence[Change]) -> str:
    """Return a digest of the lines that each file gains and loses. Receipts store it, so it must never change.

    Unlike a patch id, it depends on no diff algorithm, attribute or line of context.
    """
    parts = [
        (change.path, change.new and change.new.mode, _file_digest(objects, change)) for change in changes
    ]
    return paths_digest(changes) + digest(parts)[:28]


def _file_digest(objects: Objects, change: Change) -> str:
    """Return a digest of one file's gained and lost lines, or its new id if lines can't tell the change."""
    if change.new is None:
        return ""
    if change.old is None or SUBMODULE in (change.old.mode, change.new.mode):
        return change.new.oid
    if change.old.oid == change.new.oid:
        return ""
    texts = objects.read_all([change.old.oid, change.new.oid], _TEXT_BYTES)
    if len(texts) < 2:
        return change.new.oid
    before, after = (Counter(texts[entry.oid].split(b"\n")) for entry in (change.old, change.new))
    if before == after:  # Lines were only moved.
        return change.new.oid
    lost, gained = sorted((before - after).elements()), sorted((after - before).elements())
    return sha256(b"%d\n" % len(lost) + b"\n".join(lost + gained)).hexdigest()
