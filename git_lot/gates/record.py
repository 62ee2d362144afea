"""What a run turned out to depend on, beyond its key."""

from msgspec import Struct

from git_lot.runners.reads.files import Reads


class Record(Struct, kw_only=True):
    made_at: float
    reads: Reads | None = None  # None if it may depend on any file of the tree
    why_unobserved: str = ""  # for a gate whose reads are usually known
    states: dict[str, str] = {}  # of things outside the tree, by the names that `outside.state_for` takes
    written: set[str] = set()  # the files among those that the run changed
    doubt: str = ""  # why no later command may reuse the run
    has_server: bool = False  # whether it may have called one that it did not start
    worker: str = ""  # that made the run, if a cluster did
