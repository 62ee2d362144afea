"""The nodes of cargo's record of reach that an edit changes. Its tests are the test programs, by their root files.

Only an edit within them narrows a run: all tests of a package link its library, and leaving packages out
would change the features with which the others are built.
"""

from git_lot.runners.reach import Changed, Edit, Reach

ANY_SOURCE = "<any source>"  # used by programs that can start a process, or read Rust source


def changed(record: Reach, edit: Edit) -> Changed | None:
    """Return what the edit changes, or None if it may affect any test."""
    sources = {f"source {change.path}" for change in edit.changes}
    return Changed({ANY_SOURCE, *sources}) if sources <= record.nodes else None
