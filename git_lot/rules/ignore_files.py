"""Whether an edit of a file such as .gitignore can keep a linter from a tracked file."""

import posixpath
from collections.abc import Iterator

from git_lot.rules.patterns import matches
from git_lot.rules.trees import DIRECTORY, Tree, text_of


def _lines(tree: Tree, path: str) -> list[str]:
    # Some tools match in any case.
    return text_of(tree, path).decode("utf-8-sig").lower().replace("\r\n", "\n").split("\n")


def _hiding_patterns(old: list[str], new: list[str]) -> Iterator[str]:
    """Yield the patterns that were added, and the exceptions that were removed. A moved line is both."""
    from difflib import SequenceMatcher

    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield from (line[1:] for line in old[old_start:old_end] if line.startswith("!"))
            yield from (line for line in new[new_start:new_end] if line and line[0] not in "!#")


def _files_below(tree: Tree, directory: str) -> Iterator[str]:
    """Yield the path of every file below the directory, from there."""
    queue = [""]
    for inner in queue:
        for name, entry in tree.listing(posixpath.join(directory, inner).rstrip("/")).items():
            if entry.mode == DIRECTORY:
                queue.append(posixpath.join(inner, name))
            else:
                yield posixpath.join(inner, name)


def may_hide_more(path: str, originals: Tree, candidate: Tree) -> bool:
    """Return True if the candidate's version may hide one of the candidate's files that the original does not."""
    try:
        patterns = tuple(_hiding_patterns(_lines(originals, path), _lines(candidate, path)))
        if not patterns:
            return False
        if any("{" in pattern for pattern in patterns):  # to ruff, `{a,b}` is either; to git, it is text
            return True
        return any(
            matches(patterns, file.lower()) for file in _files_below(candidate, posixpath.dirname(path))
        )
    except ValueError:
        return True
