"""The modules that a source file names in its imports."""

from typing import NamedTuple

from git_lot.runners.ecosystems import part_for_file


class Import(NamedTuple):
    name: str  # `a.b` for Python's `from a import b`
    is_certain: bool  # False if it is indented, as in a `try` or a function


def language_of(path: str) -> str | None:
    """Return the language as package managers name it, or None if we can't read this file's imports."""
    reader = part_for_file(path, "imports")
    return reader.LANGUAGE if reader else None


def imports_in(path: str, source: str) -> set[Import]:
    reader = part_for_file(path, "imports")
    return set(reader.imports_in(source)) if reader else set()
