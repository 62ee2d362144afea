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
    """The beginning of `change_digest`, which takes no reading of files."""
    return digest([change.path for change in changes])[:_PATHS_DIGITS]


def paths_part(change: str) -> str:
    return change[:_PATHS_DIGITS]


def change_digest(objects: Objects, changes: Sequence[Change]) -> str:
    """Of the lines that each file gains and loses. It is stored in receipts, so it must never change.

    Unlike a patch id, it depends on no diff algorithm, attribute or line of context.
    """
    parts = [(path, new and new.mode, _lines(objects, Change(path, old, new))) for path, old, new in changes]
    return paths_digest(changes) + digest(parts)[:28]


def _lines(objects: Objects, change: Change) -> str:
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
