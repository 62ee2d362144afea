"""Notes what a gate's Python asks for beyond the tree; `requests.py` gives the format. No value is written.

A call of `install` with this run's settings is appended to the copy that the gate gets.
"""

# mypy: ignore-errors
import genericpath
import os
import sys

# Kept from the start, since tests replace them.
from os import access, close, fsdecode, fsencode, fspath, getcwd, write
from os import open as open_descriptor
from os.path import normpath
from sys import _getframe

# These only pass a question on.
OS, MAPPINGS = vars(os), vars(sys.modules["_collections_abc"])
# These look a variable up only to put it back later.
RESTORERS = ("_pytest.monkeypatch", "unittest.mock")
# Looking at the stack is slow, and code may ask for one name in a loop.
MOST_LOOKS, MOST_LOOKS_FOR_A_LIBRARY = 2000, 20
WRITES = os.O_WRONLY | os.O_CREAT


class Recorder:
    def __init__(self, roots, results):
        self.roots = tuple(root + "/" for root in roots)
        prefixes = {prefix + "/" for prefix in (sys.prefix, sys.base_prefix)}
        # Python may be installed in a folder that also holds the repository, such as /usr.
        prefixes = [prefix + "lib/" if self.roots[0].startswith(prefix) else prefix for prefix in prefixes]
        self.passed_over = (*prefixes, os.path.dirname(results) + "/")
        self.file = f"{results}/requests-{os.getpid()}.asked"
        self.written, self.paths = set(), set()
        self.tree_files, self.looks = {}, {}
        self.watches_pathlib = False

    def note(self, kind, place, name=""):
        if (kind, place, name) not in self.written:
            self.written.add((kind, place, name))
            # Not kept open, since tests count and close descriptors.
            descriptor = open_descriptor(self.file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            try:
                write(descriptor, fsencode(f"{kind}\0{place}\0{name}\0"))
            finally:
                close(descriptor)

    def is_installed(self, path):
        return path.startswith(self.passed_over) or "/site-packages/" in path

    def tree_file(self, frame):
        # A condition that pytest compiles from a string has its module's globals, but no file of its own.
        given = frame.f_globals.get("__file__")
        if given not in self.tree_files:
            file = normpath(os.path.join(getcwd(), given)) if isinstance(given, str) else ""
            self.tree_files[given] = (
                file if file.startswith(self.roots) and not self.is_installed(file) else ""
            )
        return self.tree_files[given]

    def naming_frame(self, frame, name):
        """The tree's frame that handed this name to the library which asks for it, if one did."""
        for _ in range(8):
            if frame is None or frame.f_globals.get("__name__") in RESTORERS:
                return None
            if self.tree_file(frame):
                return frame if name in frame.f_code.co_consts else None
            frame = frame.f_back
        return None

    def asker(self, frame):
        """The module that is being imported, or else the test that is running, or else the set-up's file."""
        found, is_direct = "", True
        while frame:
            file = self.tree_file(frame)
            function = frame.f_code.co_name if file else ""
            if function == "<module>" and frame.f_globals.get("__name__") != "__main__":
                return file
            if function.startswith("test"):
                return f"{file}::{function}"
            is_direct = is_direct and bool(file)
            if is_direct:
                found = file
            frame = frame.f_back
        return found

    def unset_variable(self, key, frame):
        while frame.f_globals is OS or frame.f_globals is MAPPINGS:
            frame, inner = frame.f_back, frame
        question, file = (key, frame.f_globals.get("__file__")), self.tree_file(frame)
        looks = self.looks[question] = self.looks.get(question, 0) + 1
        if not file:
            frame = self.naming_frame(frame, fsdecode(key)) if looks < MOST_LOOKS_FOR_A_LIBRARY else None
            if frame is None:
                return
            self.looks[question] = 0
        if inner.f_code.co_name != "pop":
            self.note("variable", self.asker(frame) if looks < MOST_LOOKS else file, fsdecode(key))

    def looked_for(self, path):
        path = fspath(path)
        if not path.startswith("/"):
            path = f"{getcwd()}/{path}"
        if path in self.paths or self.is_installed(path):
            return
        self.paths.add(path)
        path = normpath(path)
        if not path.startswith(self.roots):
            self.note("outside", path)
        elif "/__pycache__/" not in path and not access(path, os.F_OK):
            self.note("missing", path)

    def audit(self, event, args):
        if event == "open":
            # `os.open` gives no mode, and its path may be from any directory.
            if args[1] and not args[2] & WRITES:
                quietly(self.looked_for, args[0])
        elif event == "exec":  # a module's source is not opened if it has bytecode
            file = getattr(args[0], "co_filename", "<")
            if not file.startswith("<"):
                quietly(self.looked_for, file)
            if not self.watches_pathlib:
                quietly(self.watch_pathlib)

    def watch_test(self, holder, name):
        """Replace a function that says whether a path is there with one that notes a "no" in the tree."""
        original = getattr(holder, name)

        def watched(*args, **options):
            answer = original(*args, **options)
            if not answer and args:
                quietly(self.looked_for, args[0])
            return answer

        for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(watched, attribute, getattr(original, attribute))
        watched.__wrapped__ = original
        setattr(holder, name, watched)
        return watched

    def watch_pathlib(self):
        path_class = getattr(sys.modules.get("pathlib"), "Path", None)
        if path_class:
            self.watches_pathlib = True
            for name in ("exists", "is_file", "is_dir"):
                self.watch_test(path_class, name)

    def find_spec(self, name, path=None, target=None):
        """As the last finder, this is asked for the modules that no other has."""
        for directory in sys.path if path is None else path:
            if isinstance(directory, str) and f"{directory}/".startswith(self.roots):
                quietly(self.looked_for, f"{directory}/{name.rpartition('.')[2]}")

    def invalidate_caches(self):
        self.paths.clear()


def quietly(action, *args):
    """Nothing that goes wrong with a note may reach the code that is being watched."""
    try:  # noqa: SIM105 - contextlib is slow to import
        action(*args)
    except Exception:
        pass


def install(roots, results):
    recorder = Recorder(roots, results)

    class Variables(dict):
        def __missing__(self, key):
            quietly(recorder.unset_variable, key, _getframe(1))
            raise KeyError(key)

    def audit(event, args):
        if event in {"open", "exec"}:
            recorder.audit(event, args)

    os.environ._data = os.environb._data = Variables(os.environ._data)
    for name in ("exists", "isfile", "isdir"):
        setattr(os.path, name, recorder.watch_test(genericpath, name))
    sys.meta_path.append(recorder)
    if hasattr(sys, "addaudithook"):  # from Python 3.8
        sys.addaudithook(audit)
