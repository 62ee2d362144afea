"""The nodes of JavaScript's record of reach that an edit changes. Its nodes are files, and `ANY_FILE`."""

import re

from git_lot.rules.reports import Selection
from git_lot.runners.reach import Changed, Edit, Reach

ANY_FILE = "<any file>"  # used by what starts a process, lists a folder or imports by a computed name
SCRIPT = r"\.(?:[cm]?[jt]s|[jt]sx|vue|svelte|coffee)$"
_NAMED_FOR_TESTS = r"[._-](?:test|spec)\.[cm]?[jt]sx?$"
# The runners collect these too. But in a folder of tests, a file may be a helper that changes what the others find.
_AMONG_TESTS = r"(?:^|/)(?:test|test-[^/]*|(?:__tests__|test|spec)/.*)\.[cm]?[jt]sx?$"
_STEERS_EVERYTHING = (
    r"(?:^|/)(?:package(?:-lock)?\.json|[^/]*\.lock|pnpm-[^/]*\.yaml|[^/]*\.config\.[^/]*|\.env[^/]*)$"
)


def changed(record: Reach, edit: Edit) -> Changed | None:
    """Return what the edit changes, or None if it may affect any test."""
    paths = {change.path for change in edit.changes}
    test_name = f"{_NAMED_FOR_TESTS}|{_AMONG_TESTS}" if edit.is_for_advice else _NAMED_FOR_TESTS
    new_tests = {
        change.path for change in edit.changes if not change.old and re.search(test_name, change.path)
    }
    unused = paths - new_tests - record.nodes
    if edit.is_for_advice:
        if any(re.search(_STEERS_EVERYTHING, path) for path in paths):
            return None
    elif unused or not all(re.search(SCRIPT, path) for path in paths):
        return None
    # What no test is known to use may be used through a process, or be built into a script that is not in the tree.
    if unused or not edit.is_for_advice:
        paths.add(ANY_FILE)
        paths.update(node for node in record.nodes if re.search(SCRIPT, node) and not edit.old.entry(node))
    return Changed(paths, tests=[Selection(path) for path in sorted(new_tests)])
