"""Beginning a failure's message with the place in the repository where it arose."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, is_inside, join
from git_lot.runners.results.reading import in_repository
from git_lot.runners.results.recordings import source

_DEPENDENCIES = {"vendor", "node_modules", "site-packages", "_deps"}
# Such as `src/a.c:5`, `(/abs/a.js:5:1)`, `A.java:[5,1]` and `"a.py", line 5`. NUL stands for the checkout.
_NAMED_PLACE = r"""(?<![^\s(\["':])([^\s(\["':]{1,300}\.\w{1,9})(?::\[?|", line )(\d{1,9})"""


class Place(NamedTuple):
    file: str
    line: int


def own_file(launch: Launch, path: str, directories: Sequence[str] = ("",)) -> str:
    """From the root, for a path that is absolute or starts in one of these. Empty if it is not the project's."""
    for directory in directories:
        file = in_repository(launch, join(directory, path))
        is_own = is_inside(file) and _DEPENDENCIES.isdisjoint(file.split("/"))
        if is_own and os.path.isfile(launch.checkout / file):
            return file
    return ""


def first_own(
    launch: Launch, frames: Iterable[tuple[str, str]], directories: Sequence[str] = ("",)
) -> Place | None:
    """The first of these (path, line) that is in the project's own files."""
    for path, line in frames:
        if file := own_file(launch, path, directories):
            return Place(file, int(line))
    return None


def named_in(launch: Launch, text: str, directories: Sequence[str] = ("",)) -> Place | None:
    """The deepest of the project's own places in a stack trace or a compiler's message."""
    for root in launch.roots:  # which may hold spaces
        text = text.replace(f"file://{root}/", "\0").replace(f"{root}/", "\0")
    frames = [(path.replace("\0", f"{launch.root}/"), line) for path, line in re.findall(_NAMED_PLACE, text)]
    is_python = any(path.endswith(".py") for path, _ in frames)
    return first_own(launch, frames[::-1] if is_python else frames, directories)


def declared_at(launch: Launch, files: Iterable[str], pattern: str) -> Place | None:
    """Where the pattern first matches in these files. It serves a failure that names no place itself."""
    for file in files:
        text = decode(source(launch, file))
        if found := re.search(pattern, text):
            return Place(file, text.count("\n", 0, found.start()) + 1)
    return None


def located(place: Place | None, message: str) -> str:
    if place is None:
        return message
    return f"{place.file}:{place.line}: {message.strip() or 'it failed without a message'}"
