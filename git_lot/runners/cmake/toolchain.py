"""What may stay of CMake's build folder after edits of C and C++ files alone.

The compiler lists the files that each object was made from. All else, such as CMake's cache and the output of
custom commands, rests on what the project has declared, and so is made again.
"""

import re
from pathlib import Path

from git_lot.repo.files import remove, remove_all_but
from git_lot.rules.contract import Gate
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import within
from git_lot.runners.suite import Suite
from git_lot.runners.toolchain import RunStart, Toolchain

_SOURCE = r".*\.([ch]|cc|hh|[chit]pp|[ch]xx|cuh?|inl|mm?)"


def _build_folder(gate: Gate) -> str:
    """Return the folder that the gate builds in, if only CMake builds there and it is inside the checkout."""
    commands = gate.build_commands
    if any(words[0] != "cmake" for words in commands):
        return ""
    folders = (words[2] for words in commands if words[1:2] == ("--build",) and words[2:])
    return within(gate.cwd, next(folders, "/")) or ""


def _remove_all_but_objects(folder: Path) -> None:
    """Leave the objects, the records of what they were made from, and the dependencies that were fetched."""
    kept = ("**/CMakeFiles/*.dir", ".ninja_deps", ".ninja_log", "_deps", "CMakeFiles/fc-*")
    remove_all_but(folder, [path for pattern in kept for path in folder.glob(pattern)])
    for counts in list(folder.rglob("*.gcda")):  # A program that measures coverage would add to these.
        remove(counts)


class CMake(Toolchain):
    def __init__(self, gate: Gate, suite: Suite) -> None:
        super().__init__(gate, suite)
        if folder := _build_folder(gate):
            self.kept_folders = (folder,)
            self.keeps_products = self.counts_whole_seconds = True  # as macOS's make does

    def builds_outside(self) -> bool | None:
        if self.kept_folders:
            return False
        return True if "ctest" in self.suite.runners else None

    def prepare(self, start: RunStart, launch: Launch) -> None:
        for folder in filter(None, map(start.own_folder, self.kept_folders)):
            edited = start.edited_files
            if edited is not None and all(re.fullmatch(_SOURCE, path) for path in edited):
                _remove_all_but_objects(folder)
            else:
                remove(folder)


TOOLCHAIN = CMake
