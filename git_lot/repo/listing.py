"""What the real index tracks. Only paths, modes and blobs are taken from it, never stat data."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from git_lot.repo.git import Git, decode
from git_lot.repo.objects import records_with
from git_lot.rules.trees import SUBMODULE, Entry

_PATH_AT = len("H 100644 ") + 40 + len(" 0\t")


def index_sum(index: Path) -> str:
    """An index file's own trailing checksum."""
    with index.open("rb") as file:
        file.seek(-20, os.SEEK_END)
        return file.read().hex()


def is_large(index: Path) -> bool:
    """From some thousands of files on, work on them is worth spreading over processes."""
    return index.exists() and index.stat().st_size > 400_000


def _entry(record: str) -> tuple[str, Entry]:
    return record[_PATH_AT:], Entry(record[2:8], record[9:49])


class Listing:
    """The output of `ls-files -z --stage -v`, searched as bytes so that nothing loops over every file."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw

    @classmethod
    def of(cls, git: Git, paths: Iterable[str] = ()) -> "Listing":
        return cls(
            b"\0" + git.run("ls-files", "-z", "--stage", "-v", "--", *(f":(literal){path}" for path in paths))
        )

    @cached_property
    def _unusual(self) -> list[str]:
        return [decode(record) for record in re.findall(rb"\0([^H\0][^\0]*)", self.raw)]

    @property
    def unmerged(self) -> list[str]:
        return sorted({record[_PATH_AT:] for record in self._unusual if record[_PATH_AT - 2] != "0"})

    @cached_property
    def flagged(self) -> dict[str, str]:
        """Paths that git does not look at, with the flag's name."""
        return {
            record[_PATH_AT:]: "skip-worktree" if record[0] == "S" else "assume-unchanged"
            for record in self._unusual
        }

    def submodules(self) -> dict[str, Entry]:
        found = map(_entry, records_with(self.raw, f" {SUBMODULE} ".encode()))
        return {path: entry for path, entry in found if entry.mode == SUBMODULE}

    def entries(self, paths: set[str]) -> dict[str, Entry]:
        if len(paths) > 20:
            records = decode(self.raw).split("\0")
        else:
            needles = (os.fsencode(f"\t{path}\0") for path in paths)
            records = [record for needle in needles for record in records_with(self.raw, needle)]
        return dict(_entry(record) for record in records if record[_PATH_AT:] in paths)

    def paths_unlike(self, other: "Listing") -> set[str]:
        if self.raw == other.raw:
            return set()
        # Most of both is the same at each end, and only what lies between is split.
        ours, theirs = self.raw, other.raw
        sizes, view = range(min(len(ours), len(theirs)) + 1), memoryview(theirs)
        first_difference = bisect_left(sizes, True, key=lambda n: not ours.startswith(view[:n])) - 1
        head = ours.rindex(b"\0", 0, first_difference)
        sizes = sizes[: len(sizes) - head]
        common_end = bisect_left(sizes, True, key=lambda n: not ours.endswith(view[len(view) - n :])) - 1
        tail = len(ours) - ours.index(b"\0", len(ours) - common_end)
        middles = [set(raw[head : len(raw) - tail].split(b"\0")) for raw in (ours, theirs)]
        return {decode(record[_PATH_AT:]) for record in middles[0] ^ middles[1] if record}
