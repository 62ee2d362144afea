"""What the real index tracks. Only paths, modes and blobs are taken from it, never stat data."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from git_lot.repo.git import Git, decode
from git_lot.rules.trees import SUBMODULE, Entry

_PATH_AT = len("H 100644 ") + 40 + len(" 0\t")


def index_sum(index: Path) -> str:
    """Return the checksum that an index file ends with."""
    with index.open("rb") as file:
        file.seek(-20, os.SEEK_END)
        return file.read().hex()


def is_large(index: Path) -> bool:
    """Return True if the index has some thousands of files, or more."""
    return index.exists() and index.stat().st_size > 400_000


class Listing:
    """The output of `ls-files -z --stage -v`, with a NUL before it. It is kept as bytes, since it may be large."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw

    @classmethod
    def of(cls, git: Git, paths: Iterable[str] = ()) -> "Listing":
        """List these paths, or else all."""
        pathspecs = [f":(literal){path}" for path in paths]
        return cls(b"\0" + git.run("ls-files", "-z", "--stage", "-v", "--", *pathspecs))

    @cached_property
    def _unusual(self) -> list[str]:
        return [decode(record) for record in re.findall(rb"\0([^H\0][^\0]*)", self.raw)]

    @property
    def unmerged(self) -> list[str]:
        return sorted({record[_PATH_AT:] for record in self._unusual if record[_PATH_AT - 2] != "0"})

    @cached_property
    def flagged(self) -> dict[str, str]:
        """Return the paths that git does not look at, with the flag's name."""
        return {
            record[_PATH_AT:]: "skip-worktree" if record[0] == "S" else "assume-unchanged"
            for record in self._unusual
        }

    def submodules(self) -> dict[str, Entry]:
        records = re.findall(rb"\0(. %s [^\0]*)" % SUBMODULE.encode(), self.raw)
        return dict(_path_and_entry(decode(record)) for record in records)

    def entries(self, paths: set[str]) -> dict[str, Entry]:
        records = decode(self.raw).split("\0") if paths else []
        return dict(_path_and_entry(record) for record in records if record[_PATH_AT:] in paths)

    def paths_unlike(self, other: "Listing") -> set[str]:
        """Return the paths whose entries differ."""
        if self.raw == other.raw:
            return set()
        records = set(self.raw.split(b"\0")) ^ set(other.raw.split(b"\0"))
        return {decode(record[_PATH_AT:]) for record in records}


def _path_and_entry(record: str) -> tuple[str, Entry]:
    return record[_PATH_AT:], Entry(record[2:8], record[9:49])
