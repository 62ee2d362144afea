"""Tells which files are the tree's, and writes this process's notes about them. `notes.py` lists their kinds."""

import sys

from git_lot_system import BUILTINS, HERE, RESULTS, Any, Iterable, absolute, append, as_text, exists, system

__builtins__ = BUILTINS
INSIDE = "GIT_LOT_INSIDE"  # is set for the processes that a test starts
MODULE = type(sys)
with open(f"{HERE}/roots", "rb") as _file:
    ROOTS = tuple(root + "/" for root in as_text(_file.read()).split("\0"))
PREFIXES = (sys.prefix + "/", sys.base_prefix + "/")
_PYTHONS_IN_TREE = tuple(prefix for prefix in PREFIXES if prefix.startswith(ROOTS) and prefix not in ROOTS)
# The folders from which a package may have been installed, each with the names in it.
_source_folders: "dict[str, list[str]]" = {}
_known_files: "dict[str, str]" = {}


def write_notes(notes: "Iterable[tuple[object, ...]]") -> None:
    """Write notes of four fields each: a kind, a file from the root, a name, and who used it."""
    text = "".join([f"{field}\0" for note in notes for field in note])
    append(f"{RESULTS}/python-{system.getpid()}.notes", text)


def is_in_tree(path: str) -> bool:
    return path.startswith(ROOTS) and not path.startswith(_PYTHONS_IN_TREE) and "/site-packages/" not in path


def from_root(path: str) -> str:
    """Return the path from the tree's root, or the absolute one if it lies outside."""
    path = absolute(path)
    return next((path[len(root) :] for root in ROOTS if f"{path}/".startswith(root)), path)


def find_source_folders() -> None:
    """Look up what `tree_file` needs to recognise a copy that tox or the like has installed."""
    _source_folders.clear()
    _known_files.clear()
    for top in (system.getcwd(), ROOTS[0].rstrip("/")):
        for folder in (f"{top}/src/", f"{top}/"):
            if is_in_tree(folder) and exists(folder):
                _source_folders[folder] = system.listdir(folder)


def tree_file(path: str) -> str:
    """Return the path from the root of the tree's file that this is or was installed from, or else ""."""
    if path not in _known_files:
        _known_files[path] = _find_tree_file(absolute(path)) if path and not path.startswith("<") else ""
    return _known_files[path]


def _find_tree_file(path: str) -> str:
    if is_in_tree(path):
        return from_root(path)
    installed = path.partition("/site-packages/")[2]
    for folder, names in _source_folders.items():
        if installed.partition("/")[0] in names and exists(folder + installed):
            return from_root(folder + installed)
    return ""


def namespace_of(module: object) -> "dict[str, Any]":
    """Return a module's variables. Asking a lazy module in the usual way would load it."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), MODULE) else {}


def file_of(module: object) -> str:
    file = namespace_of(module).get("__file__")
    return file if isinstance(file, str) else ""


def home_of(definition: object) -> str:
    """Return the file of the module that defines a class or function."""
    return file_of(sys.modules.get(str(getattr(definition, "__module__", ""))))
