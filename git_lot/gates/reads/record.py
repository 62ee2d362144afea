"""What a run read, and the changes that may matter to it."""

from fnmatch import fnmatchcase

from msgspec import Struct

from git_lot.rules.trees import EXECUTABLE, FILE, Change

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

    def covers(self, path: str) -> bool:
        return path in self.files or any(fnmatchcase(f"/{path}", f"*/{end}") for end in self.patterns)


def can_matter_unread(change: Change) -> bool:
    """Whether a run could notice the change in a way that we don't see: by a listing, a mode, or `test -s`."""
    old, new = change.old, change.new
    if old is None or new is None or old.mode != new.mode or old.mode not in (FILE, EXECUTABLE):
        return True
    return _EMPTY_BLOB in (old.oid, new.oid) or change.path.rpartition("/")[2] in _READ_FOR_THE_GATE
