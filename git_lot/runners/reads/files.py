"""What a run read, and the changes that may matter to it."""

import time
from fnmatch import fnmatchcase

from msgspec import Struct, field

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


class Inputs(Struct):
    """All that some runs depended on."""

    begun: float = field(default_factory=time.time)
    reads: Reads | None = Reads(frozenset(), frozenset())  # None if they may depend on any file of the tree
    outside: dict[str, str] = {}  # the states of things outside the tree


class Seen(Struct):
    """What a run used, beyond what the access times of the checkout show."""

    files: set[str] = set()  # of the tree
    patterns: set[str] = set()  # as in `Reads`
    paths: set[str] = set()  # absolute ones, of programs and files that the hooks have not told of


class Unobserved(Exception):
    """The run may have used the tree in a way that we can't see. The message says how."""
