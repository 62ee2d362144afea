"""What a run read, and the changes that may matter to it."""

from fnmatch import fnmatchcase

from msgspec import Struct

from git_lot.rules.trees import EXECUTABLE, FILE, Change

REUSE_SECONDS = 24 * 3600  # Tests look at the date.
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
# We read these from the tree itself, to write the checkout or to set up what the gate borrows.
_READ_FOR_THE_GATE = (
    *(".gitattributes", ".gitmodules", ".lfsconfig"),
    *("pyproject.toml", "setup.cfg", "setup.py", "package.json"),
)


class Reads(Struct, frozen=True):
    """The tree's files whose content, size or time a run may have seen."""

    files: frozenset[str]
    patterns: frozenset[str]  # for the ends of further paths; `*` also matches `/`

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(self.files | other.files, self.patterns | other.patterns)

    def can_notice(self, change: Change) -> bool:
        """Return True if the change may alter the run. A listing, a mode or `test -s` leaves no trace."""
        path, old, new = change
        if old is None or new is None or old.mode != new.mode or old.mode not in (FILE, EXECUTABLE):
            return True
        if _EMPTY_BLOB in (old.oid, new.oid) or path.rpartition("/")[2] in _READ_FOR_THE_GATE:
            return True
        return path in self.files or any(fnmatchcase(f"/{path}", f"*/{end}") for end in self.patterns)


class Record(Struct, frozen=True, kw_only=True):
    """What decides whether a run may be reused, beside its key and the states of things outside the tree."""

    made_at: float
    reads: Reads | None = None  # None if it may depend on any file of the tree
    why_unobserved: str = ""  # for a gate whose reads are usually known
    written: frozenset[str] = frozenset()  # files outside the tree that it read and changed
    doubt: str = ""  # why no later command may reuse it


class Unobserved(Exception):
    """The run may have used the tree in a way that we can't see. The message says how."""
