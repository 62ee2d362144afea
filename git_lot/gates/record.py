"""What decides whether a stored run may be reused."""

from msgspec import Struct

from git_lot.runners.reads.files import Reads


class Record(Struct, frozen=True, kw_only=True):
    """What decides whether a run may be reused, beside its key and the states of things outside the tree."""

    made_at: float
    reads: Reads | None = None  # None if it may depend on any file of the tree
    why_unobserved: str = ""  # for a gate whose reads are usually known
    written: frozenset[str] = frozenset()  # files outside the tree that it read and changed
    doubt: str = ""  # why no later command may reuse it
