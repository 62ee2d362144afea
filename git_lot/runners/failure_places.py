"""Beginning a failure's message with the place in the repository where it arose."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, is_inside, join
from git_lot.runners.recordings import source
from git_lot.runners.results import in_repository

_DEPENDENCIES = {"vendor", "node_modules", "site-packages", "_deps"}


class Place(NamedTuple):
    file: str
    line: int


def own_file(launch: Launch, path: str, directories: Iterable[str] = ("",)) -> str:
    """From the root, for a path that is absolute or starts in one of these. Empty if it is not the project's."""
    for directory in directories:
        file = in_repository(launch, join(directory, path))
        is_own = is_inside(file) and _DEPENDENCIES.isdisjoint(file.split("/"))
        if is_own and os.path.isfile(launch.checkout / file):
            return file
    return ""


def first_own(
    launch: Launch, frames: Iterable[tuple[str, str]], directories: Iterable[str] = ("",)
) -> Place | None:
    """The first of these (path, line) that is in the project's own files."""
    for path, line in frames:
        if file := own_file(launch, path, directories):
            return Place(file, int(line))
    return None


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
