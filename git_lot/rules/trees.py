"""Git trees as the rules see them. Paths are relative to the root, with `/` between names."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, Protocol

from git_lot.rules.ids import TreeId
from git_lot.rules.limits import CONFIG_BYTES

EMPTY_TREE = TreeId("4b825dc642cb6eb9a060e54bf8d69288fbee4904")

FILE, EXECUTABLE, LINK, SUBMODULE, DIRECTORY = "100644", "100755", "120000", "160000", "040000"


class Entry(NamedTuple):
    mode: str
    oid: str


class Change(NamedTuple):
    """One path's difference; a rename is a removal and an addition."""

    path: str
    old: Entry | None
    new: Entry | None


class Tree(Hashable, Protocol):
    def entry(self, path: str) -> Entry | None: ...

    def listing(self, directory: str = "") -> Mapping[str, Entry]:
        """Return the directory's own entries by name; none if it is no directory."""

    def read(self, path: str) -> bytes | None:
        """Return a file's content or a link's text; None for anything else."""


def text_of(tree: Tree, path: str) -> bytes:
    """Return a file's whole content, or b"" if it is absent. Raise ValueError for a link or too large a file."""
    entry, text = tree.entry(path), tree.read(path) or b""
    if (entry and entry.mode == LINK) or len(text) > CONFIG_BYTES:
        raise ValueError("no text to compare")
    return text
