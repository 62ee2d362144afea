"""The nodes of Go's record of reach that an edit changes.

Its tests are the `_test.go` files, and its other nodes `code FOLDER` and `tests FOLDER` for each package.
The imports of either tree will do: a package that reaches no changed one in the first reaches the same
packages in the second.
"""

import posixpath

from git_lot.rules.reports import Selection
from git_lot.rules.trees import FILE, Change
from git_lot.runners.manifests import upwards
from git_lot.runners.reach import ANY_SOURCE, Changed, Edit, Reach

_MANIFESTS = ("go.mod", "go.sum", "go.work", "modules.txt")


def is_source(change: Change) -> bool:
    """Return True if the file is Go code, and neither test data nor a link."""
    is_file = all(entry.mode == FILE for entry in (change.old, change.new) if entry)
    return is_file and change.path.endswith(".go") and "/testdata/" not in f"/{change.path}"


def inexact_packages(record: str) -> set[str]:
    """Return the folders whose tests may depend on more than Go's test cache can see."""
    tests = Reach(record).affected(Changed((ANY_SOURCE, "import net", "import C")))
    return set(map(posixpath.dirname, tests))


def changed(record: Reach, edit: Edit) -> Changed | None:
    """Return what the edit changes, or None if it may affect any test."""
    nodes = set() if edit.is_for_advice else {ANY_SOURCE}
    # What the gate itself generates may come from any file.
    generated = (node.removeprefix("generated ") for node in record.nodes if node.startswith("generated "))
    if not (edit.is_for_advice or all(edit.old.entry(file) or edit.new.entry(file) for file in generated)):
        return None
    for path in (change.path for change in edit.changes):
        folder, name = posixpath.split(path)
        # For advice, any other file is taken to belong to the nearest package above it.
        folders = upwards(folder) if edit.is_for_advice else [folder] * path.endswith(".go")
        package = next((at for at in folders if f"code {at}" in record.nodes), None)
        if edit.is_for_advice and path.endswith(".md") and "/testdata/" not in f"/{path}":
            continue
        if package is None or name in _MANIFESTS:
            return None
        is_for_tests = name.endswith("_test.go") or "/testdata/" in f"/{path}"
        nodes.add(f"tests {package}" if is_for_tests else f"code {package}")
    new = [change.path for change in edit.changes if not change.old and change.path.endswith("_test.go")]
    return Changed(nodes, tests=list(map(Selection, new)))
