"""Notes what a gate's Python asks for, and what it starts; `requests.py` gives the format.

A call of `install` with this run's settings is appended to the copy that the gate gets.
"""

# mypy: ignore-errors
import genericpath
import os
import sys

# Kept from the start, since tests replace them.
from os import access, close, fsdecode, fsencode, fspath, getcwd, stat, write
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
UNREAD = 10**18  # the access time of a file that nothing has read
SIZES_AND_TIMES = ("st_size", "st_blocks", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns")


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
        self.own_folders = (f"{os.path.dirname(results)}/lookups", os.path.dirname(__file__))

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

    def opened(self, path, mode, flags):
        # `os.open` gives no mode, and its path may be from any directory.
        if mode and not flags & WRITES:
            self.looked_for(path)
        if not self.is_installed(fspath(path)):
            self.status_used(stat(path))  # A seek to its end would tell its size.

    def executed(self, code):
        """A module's source is not opened if it has bytecode."""
        if not self.watches_pathlib:
            self.watch_pathlib()
        if not code.co_filename.startswith("<"):
            self.looked_for(code.co_filename)

    def started(self, program, words, env=None, cwd=None):
        env = {fsdecode(key): fsdecode(value) for key, value in (os.environ if env is None else env).items()}
        program, path = fsdecode(program), env.get("PATH", os.defpath)
        words = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        here = os.path.join(getcwd(), fsdecode(cwd or ""))
        places = (
            os.path.join(here, entry, program) for entry in ([""] if "/" in program else path.split(":"))
        )
        found = next((place for place in places if access(place, os.X_OK)), None)
        if found:
            lookups, modules = self.own_folders
            # A search that finds the system's programs before our links leaves no trace.
            first = next((entry for entry in path.split(":") if entry in (lookups, "/usr/bin", "/bin")), None)
            is_watched = first == lookups and modules in env.get("PYTHONPATH", "")
            self.note("started" if is_watched else "started bare", found, " ".join(map(fsdecode, words)))

    def status_used(self, status):
        if status.st_atime_ns == UNREAD:
            self.note("status", "", str(status.st_ino))

    def watch_status(self, name):
        """Replace a field or method of every `stat` result, since asking only for a file's type is no use of it."""
        original = getattr(os.stat_result, name)
        is_field = name in SIZES_AND_TIMES
        give = original.__get__ if is_field else original

        def watched(status, *args):
            if status.st_atime_ns == UNREAD:
                quietly(self.status_used, status)
            return give(status, *args)

        setattr(os.stat_result, name, property(watched) if is_field else watched)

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

    handlers = {
        "open": recorder.opened,
        "exec": recorder.executed,
        "os.system": lambda command: recorder.started("/bin/sh", command),
        "os.exec": recorder.started,
        "os.posix_spawn": recorder.started,
        "subprocess.Popen": lambda program, words, cwd, env: recorder.started(program, words, env, cwd),
    }

    def audit(event, args):
        if event in handlers:
            quietly(handlers[event], *args)

    os.environ._data = os.environb._data = Variables(os.environ._data)
    for name in ("exists", "isfile", "isdir"):
        setattr(os.path, name, recorder.watch_test(genericpath, name))
    sys.meta_path.append(recorder)
    try:
        sys.addaudithook(audit)
        for name in (*SIZES_AND_TIMES, "__getitem__", "__iter__", "__repr__"):
            recorder.watch_status(name)
    except (AttributeError, TypeError):  # before Python 3.8, or where the class can't be changed
        quietly(recorder.note, "unknown", "", "this Python does not tell what it asks of files")
    quietly(recorder.note, "interpreter", "", "python")
