"""Notes which of the tree's files a gate's Python loads, and as what. `python_footprint.py` reads the notes.

It is loaded first of all, so it imports nothing that a file of the tree could stand in for unnoticed.
"""

import os
import sys
from importlib.machinery import PathFinder

from git_lot_system import BUILTINS, absolute, append, exists, system

__builtins__ = BUILTINS
HERE = os.path.dirname(os.path.abspath(__file__))
INSIDE = "GIT_LOT_INSIDE"
_FUNCTION, _MODULE = type(lambda: None), type(sys)

with open(os.path.join(HERE, "roots"), "rb") as _file:
    ROOTS = tuple(os.path.join(root, "") for root in os.fsdecode(_file.read()).split("\0"))
_INTERPRETER = tuple(
    prefix
    for prefix in (os.path.join(sys.prefix, ""), os.path.join(sys.base_prefix, ""))
    if prefix.startswith(ROOTS) and prefix not in ROOTS
)


def is_in_tree(path: str) -> bool:
    return path.startswith(ROOTS) and not path.startswith(_INTERPRETER) and "/site-packages/" not in path


def file_of(module: object) -> str:
    """A module's file. Asking a lazy module in the usual way would load it."""
    if not issubclass(type(module), _MODULE):
        return ""
    file = object.__getattribute__(module, "__dict__").get("__file__")
    return file if isinstance(file, str) else ""


def home_of(definition: object) -> str:
    """The file of the module that defines a class or function."""
    return file_of(sys.modules.get(str(getattr(definition, "__module__", ""))))


class Notes:
    """Facts of four fields, each ended by a NUL: kind, file, a name in that file, and the file that uses it."""

    def __init__(self) -> None:
        self.seen: set[tuple[str, str, str, str]] = set()
        self.unwritten: list[str] = []
        self.process = os.getpid()
        self.file = f"python-{self.process}-{os.urandom(4).hex()}.notes"
        self.sources: dict[str, str] = {"": ""}
        self.places: list[tuple[str, list[str]]] = []

    def source(self, path: str) -> str:
        """The file of the tree that this is, or that tox or the like installed it from. Otherwise empty."""
        if path not in self.sources:
            self.sources[path] = self._source(absolute(path))
        return self.sources[path]

    def _source(self, path: str) -> str:
        if is_in_tree(path):
            return path
        installed = path.partition("/site-packages/")[2]
        for place, names in self.places:
            if installed.partition("/")[0] in names and exists(f"{place}/{installed}"):
                return str(absolute(f"{place}/{installed}"))
        return ""

    def add(self, kind: str, path: object, name: str = "", user: str = "") -> None:
        fact = (kind, self.source(str(path)), name, user)
        if fact[1] and fact not in self.seen:
            self.seen.add(fact)
            self.unwritten += fact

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

    def write(self) -> None:
        if system.getpid() == self.process:  # and not a test's forked child that ran on
            append(self.file, "".join(field + "\0" for field in self.unwritten))
            self.unwritten = []

    def find_places(self) -> None:
        places = [os.path.join(top, below) for top in (os.getcwd(), ROOTS[0]) for below in ("src", "")]
        self.places = [
            (place, os.listdir(place)) for place in places if is_in_tree(place) and os.path.isdir(place)
        ]
        self.sources = {"": ""}

    def begin(self) -> None:
        self.find_places()
        self.unwritten += ("begin", "", "", "")
        self.write()

    def end(self, unlisted: "list[object]") -> None:
        """Note every module that is loaded. `unlisted` are those that may not be in `sys.modules`."""
        for module in [*sys.modules.values(), *unlisted]:
            file = self.source(file_of(module))
            if file:
                self.add("module", file)
                self._add_uses(file, object.__getattribute__(module, "__dict__"))
        self.add("script", file_of(sys.modules.get("__main__")))
        self._add_django_settings()
        self.unwritten += ("end", "", "", "")
        self.write()

    def _add_uses(self, user: str, namespace: "dict[str, object]") -> None:
        for value in list(namespace.values()):
            if type(value) is _FUNCTION or issubclass(type(value), type):
                file, name = home_of(value), str(getattr(value, "__name__", ""))
            else:
                file, name = file_of(value), ""
            if self.source(file) not in ("", user):
                self.add("uses", file, name, user)

    def _add_django_settings(self) -> None:
        name = os.environ.get("DJANGO_SETTINGS_MODULE", "")
        is_chosen = any(word.startswith(("--settings", "--ds")) for word in sys.argv)
        self.add("chosen-settings" if is_chosen else "settings", file_of(sys.modules.get(name)))


NOTES = Notes()
_is_nested = INSIDE in os.environ


def _is_asked_for_by_a_tool(name: str) -> bool:
    """Whether an import statement outside the tree asks for this module, with none of the tree's code running.

    A module that a config names is imported by a call instead.
    """
    frame = system.frame(2)
    # Other finders may ask this one.
    while frame.f_back and (
        frame.f_code.co_filename.startswith("<frozen importlib")
        or frame.f_code.co_name in ("find_spec", "vetted")
    ):
        frame = frame.f_back
    names = [word.partition(".")[0] for word in frame.f_code.co_names]
    if name not in names or "__import__" in names or _runs_tree_code(frame.f_code.co_filename):
        return False
    while frame.f_back:
        frame = frame.f_back
        is_script = frame.f_globals.get("__name__") == "__main__"
        if not is_script and _runs_tree_code(frame.f_code.co_filename):
            return False
    return True


def _runs_tree_code(filename: str) -> bool:
    return is_in_tree(filename) or filename.startswith("<doctest") or not filename.startswith(("/", "<"))


def _note_stand_in(name: str) -> None:
    spec = PathFinder.find_spec(name)
    if spec and spec.origin and (is_in_tree(spec.origin) or not spec.origin.startswith("/")):
        NOTES.add("stand-in", spec.origin, name)
        # Now, before it can run. Of nested processes only xdist's workers write, once they know what they are.
        if not _is_nested:
            NOTES.write()


class StandInWatcher:
    """A finder that finds nothing, but sees a file of the tree taken for a module that a tool imports."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if path is None and _is_asked_for_by_a_tool(name):
            _note_stand_in(name)


def _watch() -> None:
    # With the tree on PYTHONPATH, the interpreter's own start-up has been importing from it.
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if any(is_in_tree(os.path.join(os.path.abspath(path), "")) for path in paths):
        for name, module in list(sys.modules.items()):
            origin = getattr(getattr(module, "__spec__", None), "origin", None)
            if "." not in name and name != "__main__" and origin not in ("built-in", "frozen"):
                _note_stand_in(name)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), StandInWatcher)


_watch()
