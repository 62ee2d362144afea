"""Beginning a failure's message with the place in the repository where it arose, and adding its stack."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from git_lot.rules.stacks import encode_stack
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, is_inside, join
from git_lot.runners.results.reading import in_repository
from git_lot.runners.results.recordings import source

_DEPENDENCIES = {"vendor", "node_modules", "site-packages", "_deps"}
# Such as `src/a.c:5`, `(/abs/a.js:5:1)`, `A.java:[5,1]` and `"a.py", line 5`.
_NAMED_PLACE = r"""(?<![^\s(\["':])([^\s(\["':]{1,300}\.\w{1,9})(?::\[?|", line )(\d{1,9})"""


class Place(NamedTuple):
    file: str
    line: int
    stack: tuple[str, ...] = ()  # all the frames that it was found among


def own_file(launch: Launch, path: str, directories: Sequence[str] = ("",)) -> str:
    """Return the path from the root, given one that is absolute or starts in one of these directories.

    It is empty if the file is not the project's own.
    """
    for directory in directories:
        file = in_repository(launch, join(directory, path))
        is_own = is_inside(file) and _DEPENDENCIES.isdisjoint(file.split("/"))
        if is_own and os.path.isfile(launch.checkout / file):
            return file
    return ""


def first_own(
    launch: Launch, frames: Iterable[tuple[str, str]], directories: Sequence[str] = ("",)
) -> Place | None:
    """Return the first of these (path, line) that is in the project's own files. The deepest comes first."""
    places = [Place(own_file(launch, path, directories), int(line)) for path, line in frames]
    stack = tuple(place.file and f"{place.file}:{place.line}" for place in places)
    return next((place._replace(stack=stack) for place in places if place.file), None)


def frames_in(launch: Launch, text: str, pattern: str) -> list[tuple[str, str]]:
    """Return the (path, line) that each match captures. To the pattern, the checkout's path is one NUL."""
    for root in launch.roots:  # which may hold spaces
        for spelling in (Path(root).as_uri(), f"file://{root}", root):
            text = text.replace(f"{spelling}/", "\0")
    frames = (filter(None, groups) for groups in re.findall(pattern, text))
    return [(path.replace("\0", f"{launch.root}/"), line) for path, line in frames]


def named_in(
    launch: Launch, text: str, directories: Sequence[str] = ("",), *, is_stack: bool = True
) -> Place | None:
    """Return the deepest of the project's own places in a stack trace or a compiler's message."""
    frames = frames_in(launch, text, _NAMED_PLACE)
    is_python = any(path.endswith(".py") for path, _ in frames)
    place = first_own(launch, frames[::-1] if is_python else frames, directories)
    return place._replace(stack=()) if place and not is_stack else place


def declared_at(launch: Launch, files: Iterable[str], pattern: str) -> Place | None:
    """Return where the pattern first matches in these files, for a failure that names no place itself."""
    for file in files:
        text = decode(source(launch, file))
        if found := re.search(pattern, text):
            return Place(file, text.count("\n", 0, found.start()) + 1)
    return None


def located(place: Place | None, message: str) -> str:
    """Return the message, headed by its place and followed by its stack, if they are known."""
    if place is None:
        return message
    message = message.strip() or "it failed without a message"
    return f"{place.file}:{place.line}: {message}{encode_stack(place.stack)}"
