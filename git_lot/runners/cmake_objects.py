"""What may stay of CMake's build folder after edits of C and C++ files alone.

The compiler lists the files that each object was made from. All else, such as CMake's cache and the output of
custom commands, rests on what the project has declared, and so is made again.
"""

from pathlib import Path

from git_lot.repo.files import remove, remove_all_but
from git_lot.rules.contract import Gate
from git_lot.runners.manifests import within

SOURCE = r".*\.([ch]|cc|hh|[chit]pp|[ch]xx|cuh?|inl|mm?)"


def build_folder(gate: Gate) -> str:
    """Return the folder that the gate builds in, if only CMake builds there and it is inside the checkout."""
    commands = gate.build_commands
    if any(words[0] != "cmake" for words in commands):
        return ""
    folders = (words[2] for words in commands if words[1:2] == ("--build",) and words[2:])
    return within(gate.cwd, next(folders, "/")) or ""


def remove_all_but_objects(folder: Path) -> None:
    """Leave the objects, the records of what they were made from, and the dependencies that were fetched."""
    kept = ("**/CMakeFiles/*.dir", ".ninja_deps", ".ninja_log", "_deps", "CMakeFiles/fc-*")
    remove_all_but(folder, [path for pattern in kept for path in folder.glob(pattern)])
    for counts in list(folder.rglob("*.gcda")):  # A program that measures coverage would add to these.
        remove(counts)
