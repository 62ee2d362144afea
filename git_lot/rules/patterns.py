"""Gitignore-style path patterns."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache


@cache
def _compiled(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns, backend="simple").match_file


def matches(patterns: tuple[str, ...], path: str) -> bool:
    # pathspec's wildcards stop at a newline, which git's do not.
    return bool(patterns) and _compiled(patterns)(path.replace("\n", "\ufffd"))


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


@cache
def _all_folded(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(pattern if "[" in pattern else _folded(pattern) for pattern in patterns)


def matches_any_spelling(patterns: tuple[str, ...], path: str) -> bool:
    """Match as macOS would, where a tool that opens `pytest.ini` gets `Pytest.ini`. All clones must agree."""
    return matches(patterns, path) or matches(_all_folded(patterns), _folded(path))


def literal(path: str) -> str:
    """Return the pattern for exactly this path, and for what lies below it."""
    return "/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path).replace("\n", "?")


def below(directory: str, patterns: Iterable[str]) -> tuple[str, ...]:
    """Return the patterns as they would apply from a `.gitignore` in that directory."""
    if not directory:
        return tuple(patterns)
    moved = []
    for pattern in patterns:
        negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
        depth = "" if "/" in body.rstrip("/") else "**/"
        moved.append(f"{negation}{literal(directory)}/{depth}{body.removeprefix('/')}")
    return tuple(moved)
