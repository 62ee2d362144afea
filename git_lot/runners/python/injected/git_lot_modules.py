"""Notes which of the tree's files a runner's process loads, and as what.

It is loaded early, so it imports nothing that a file of the tree could stand in for unnoticed.
"""

import os
import sys
from importlib.machinery import PathFinder

from git_lot_notes import (
    INSIDE,
    file_of,
    find_source_folders,
    home_of,
    is_in_tree,
    namespace_of,
    tree_file,
    write_notes,
)
from git_lot_system import BUILTINS, FrameType, Iterable, absolute, frames, system

__builtins__ = BUILTINS
FUNCTION = type(lambda: None)
IS_STARTED_BY_TEST = INSIDE in os.environ


class Loaded:
    def __init__(self) -> None:
        self.notes: set[tuple[str, str, str, str]] = set()
        self.written: set[tuple[str, str, str, str]] = set()
        self.process = system.getpid()

    def add(self, kind: str, path: str, name: str = "", user: str = "") -> None:
        file = tree_file(str(path))
        if file:
            self.notes.add((kind, file, name, user))

    def add_class(self, cls: type) -> None:
        """Note a class of the runner's, with those that it inherits from."""
        for base in cls.__mro__:
            self.add("support", home_of(base), base.__name__)

    def add_test_class(self, cls: type) -> None:
        """Note the classes that a test class gets tests, set-up or assertions from, but no other mixin."""
        for base in cls.__mro__:
            is_case = any(ancestor.__name__ == "TestCase" for ancestor in base.__mro__)
            prefixes = ("test_", "assert", "setUp", "setup_method", "setup_class")
            if is_case or any(name.startswith(prefixes) for name in vars(base)):
                self.add("support", home_of(base), base.__name__)

    def write(self, *last: "tuple[str, str, str, str]") -> None:
        """Write the new notes and then these, unless this is a test's forked child that ran on."""
        if system.getpid() == self.process:
            write_notes([*(self.notes - self.written), *last])
            self.written = set(self.notes)

    def begin(self) -> None:
        find_source_folders()
        self.write(("begin", "", "", ""))

    def end(self, unlisted: "Iterable[object]" = ()) -> None:
        """Note every module that is loaded. `unlisted` are those that may not be in `sys.modules`."""
        for module in [*sys.modules.values(), *unlisted]:
            if tree_file(file_of(module)):
                self.add("module", file_of(module))
                self._add_uses(module)
        self.add("script", file_of(sys.modules.get("__main__")))
        settings = sys.modules.get(os.environ.get("DJANGO_SETTINGS_MODULE", ""))
        is_chosen = any(word.startswith(("--settings", "--ds")) for word in sys.argv)
        self.add("chosen-settings" if is_chosen else "settings", file_of(settings))
        self.write(("end", "", "", ""))

    def _add_uses(self, module: object) -> None:
        user = tree_file(file_of(module))
        for value in list(namespace_of(module).values()):
            if type(value) is FUNCTION or issubclass(type(value), type):
                file, name = home_of(value), str(getattr(value, "__name__", ""))
            else:
                file, name = file_of(value), ""
            if tree_file(file) != user:
                self.add("uses", file, name, user)


LOADED = Loaded()


def _is_asked_for_by_a_tool(name: str) -> bool:
    """Return True if an import statement outside the tree asks for this module, with no code of the tree running.

    A module that a config names is imported by a call instead.
    """
    stack = frames()
    for frame in stack:
        code = frame.f_code
        # Other finders may ask this one.
        if not (code.co_filename.startswith("<frozen importlib") or code.co_name == "find_spec"):
            break
    names = [word.partition(".")[0] for word in code.co_names]
    if name not in names or "__import__" in names or _runs_tree_code(frame):
        return False
    return not any(_runs_tree_code(each) for each in stack if each.f_globals.get("__name__") != "__main__")


def _runs_tree_code(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return is_in_tree(file) or file.startswith("<doctest") or not file.startswith(("/", "<"))


def _note_stand_in(name: str) -> None:
    spec = PathFinder.find_spec(name)
    if spec and spec.origin and is_in_tree(absolute(spec.origin)):
        LOADED.add("stand-in", spec.origin)
        # Now, before it can run. Of nested processes only xdist's workers write, once they know what they are.
        if not IS_STARTED_BY_TEST:
            LOADED.write()


class StandInWatcher:
    """Notes a file of the tree that is taken for a module that a tool imports. As a finder, it finds nothing."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if path is None and _is_asked_for_by_a_tool(name):
            _note_stand_in(name)


def install() -> None:
    # With the tree on PYTHONPATH, the interpreter's own start-up has been importing from it.
    if any(is_in_tree(os.path.abspath(path) + "/") for path in os.environ.get("PYTHONPATH", "").split(":")):
        for name, module in list(sys.modules.items()):
            origin = getattr(getattr(module, "__spec__", None), "origin", None)
            if "." not in name and name != "__main__" and origin not in ("built-in", "frozen"):
                _note_stand_in(name)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), StandInWatcher)
