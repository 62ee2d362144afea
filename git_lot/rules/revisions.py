"""Deliberate changes of a lot's rules, and approvals. Both travel in receipts, so their form is fixed."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from git_lot.rules.digests import canonical
from git_lot.rules.trees import Entry, Tree


class RevisedPath(Struct, frozen=True):
    path: str
    old: Entry | None
    new: Entry | None


class Revision(Struct, frozen=True, omit_defaults=True):
    NAMESPACE: ClassVar = "git-lot-revision"  # of its SSH signature

    # `start`: protected files as they were when the lot was started. `suite`: the suite chosen then.
    # `waive`: tests that fail on the base too.
    kind: Literal["revise", "start", "suite", "waive"]
    reason: str
    by: str
    at: int
    paths: tuple[RevisedPath, ...] = ()
    lost: dict[str, tuple[str, ...]] = {}  # gate -> digests of test ids, which may themselves hold secrets
    fewer: dict[str, int] = {}  # gate -> how many tests fewer may run
    waived: dict[str, tuple[str, ...]] = {}  # gate -> test ids
    test_command: str = ""
    package: str = ""
    signature: str = ""


class Waiver(Struct, frozen=True):
    revision: Revision
    tests: Mapping[str, Sequence[str]]  # by gate: those for which it has not ended

    @classmethod
    def whole(cls, revision: Revision) -> "Waiver":
        return cls(revision, revision.waived)


class Approval(Struct, frozen=True, omit_defaults=True):
    NAMESPACE: ClassVar = "git-lot-approval"

    lot: str
    contract: str
    base: str
    scope: tuple[str, ...]
    by: str
    expires: int
    signature: str = ""


def signed_content(statement: Revision | Approval) -> bytes:
    return canonical(replace(statement, signature=""))


def id_digest(test_id: str) -> str:
    return sha256(test_id.encode(errors="surrogatepass")).hexdigest()[:20]


def revisions_in_force(
    revisions: Iterable[Revision], base: Tree, candidate: Tree
) -> tuple[tuple[Revision, ...], dict[str, Entry | None]]:
    """Return the revisions in force, and what they put in place of the base's files.

    A path's revision holds while its old blob is the base's, or an earlier revision's new one, and the work
    has not gone back to the base's. The latest wins.
    """
    in_force = []
    entries: dict[str, Entry | None] = {}
    for revision in revisions:
        holding = {
            item.path: item.new
            for item in revision.paths
            if ((original := base.entry(item.path)) != candidate.entry(item.path) or item.new == original)
            and item.old in (original, entries.get(item.path, original))
        }
        if holding or not revision.paths:
            in_force.append(revision)
            entries |= holding
    return tuple(in_force), entries
