"""Lists and copies files."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from git_lot.repo.changed_files import PATHS_PER_COMMAND, system_path
from git_lot.repo.files import remove
from git_lot.repo.tracing import traced
from git_lot.rules.problems import Code, LotError

_SHARE_BLOCKS = "-c" if sys.platform == "darwin" else "--reflink=auto"


def names_in(directory: Path) -> list[str]:
    """Return the directory's names in order, or none if there is no such directory."""
    try:
        return sorted(os.listdir(directory))
    except OSError:
        return []


def is_directory(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def run_system_tool(*argv: str | Path) -> None:
    with traced(str(argv[0])):
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, env={"PATH": system_path()}
        )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        hint = "check the free space in the cache directory and that the path is readable, then run it again"
        raise LotError.of(Code.STORAGE, f"could not copy a borrowed path for the gate: {reason}", hint)


def copy(sources: Sequence[Path], target: Path) -> None:
    """Copy as `cp` does, sharing blocks where possible but never inodes: a write must not reach the original."""
    is_into_directory = is_directory(target)
    for start in range(0, len(sources), PATHS_PER_COMMAND):
        batch = sources[start : start + PATHS_PER_COMMAND]
        try:
            run_system_tool("cp", "-PRp", _SHARE_BLOCKS, *batch, target)
        except LotError:
            # Not every `cp` has the option, and that of macOS can fail half-way, between two volumes.
            for begun in [target / source.name for source in batch] if is_into_directory else [target]:
                remove(begun)
            run_system_tool("cp", "-PRp", *batch, target)


def remove_oldest_siblings(path: Path, keep: int) -> None:
    """Leave `keep` entries in the directory that holds `path`: that one, and the newest others."""
    others = [other for other in path.parent.iterdir() if other != path]
    for other in sorted(others, key=os.path.getmtime, reverse=True)[keep - 1 :]:
        remove(other)
