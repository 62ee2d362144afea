"""Notes what a gate's Python reads, starts and connects to. `requests.py` gives the format.

A call of `install` with this run's settings is appended to the copy that the gate gets.
"""

# mypy: ignore-errors
import os
import sys

from git_lot_system import BUILTINS, RESULTS, absolute, append, as_text, exists, resolved, system

__builtins__ = BUILTINS
SCRATCH = RESULTS.rpartition("/")[0]
UNREAD = 10**18  # the access time of a file that nothing has read
SIZES_AND_TIMES = ("st_size", "st_blocks", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns")


class Recorder:
    def __init__(self, roots, temporary):
        self.roots = tuple(root + "/" for root in roots)
        prefixes = {prefix + "/" for prefix in (sys.prefix, sys.base_prefix)}
        # Python may be installed in a folder that also holds the repository, such as /usr.
        prefixes = [prefix + "lib/" if self.roots[0].startswith(prefix) else prefix for prefix in prefixes]
        own = [folder + "/" for folder in (SCRATCH, temporary) if not self.roots[0].startswith(folder + "/")]
        self.passed_over = (*prefixes, *own)
        self.own_folders = (*self.roots, temporary + "/")
        self.variables = os.environ._data
        self.file = f"requests-{system.getpid()}.asked"
        self.written, self.followed, self.tree_files = set(), set(), {}

    def note(self, kind, place, name=""):
        if (kind, place, name) not in self.written:
            self.written.add((kind, place, name))
            append(self.file, "".join([field.replace("\0", " ") + "\0" for field in (kind, place, name)]))

    def is_installed(self, path):
        return path.startswith(self.passed_over) or "/site-packages/" in path

    def caller(self):
        """Return the innermost file of the tree on the stack, or "" if the caller is a tool or an import."""
        frame = system.frame()
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib._bootstrap>"):
            given = frame.f_globals.get("__file__")
            if given not in self.tree_files:
                file = absolute(given) if isinstance(given, str) else ""
                is_in_tree = file.startswith(self.roots) and not self.is_installed(file)
                self.tree_files[given] = file if is_in_tree else ""
            if self.tree_files[given]:
                return self.tree_files[given]
            frame = frame.f_back
        return ""

    def read(self, given):
        path = absolute(given)
        if "/__pycache__/" in path:
            return
        self.follow_links(path)
        if self.is_installed(path):
            return
        if path.endswith(".py"):
            self.note("loaded", path)
        else:
            self.note("read", path, self.caller())
        if path.startswith(self.roots) and exists(path):
            self.status_used(system.stat(path))  # A seek to its end would tell its size.

    def follow_links(self, path):
        """Note the file that a path in the run's own folders leads to, since the link may not outlast the run."""
        if path.startswith(self.own_folders) and "/site-packages/" not in path and path not in self.followed:
            self.followed.add(path)
            real = resolved(path)
            if not real.startswith(self.own_folders):
                self.note("loaded", real)

    def opened(self, path, mode, flags):
        if not isinstance(path, int) and not flags & (system.O_WRONLY | system.O_CREAT):
            self.read(path)

    def executed(self, code):
        """Note a module's source, which is not opened if it has bytecode."""
        if getattr(code, "co_filename", "").endswith(".py"):
            self.read(code.co_filename)

    def listed(self, given):
        path = "" if isinstance(given, int) else absolute(given or ".")
        is_outside = path and not f"{path}/".startswith(self.roots) and not self.is_installed(path)
        # mypy's native parser opens modules unseen, but mypy has listed their folders.
        if is_outside and (self.caller() or "mypy.build" in sys.modules):
            self.note("listed", path)

    def started(self, program, words, env=None, cwd=None):
        variables = (self.variables if env is None else env).items()
        env = {as_text(name): as_text(value) for name, value in variables}
        program, here = as_text(program), absolute(cwd or ".")
        words = words if isinstance(words, (list, tuple)) else [words]
        for folder in [""] if "/" in program else env.get("PATH", "/bin:/usr/bin").split(":"):
            place = f"{folder}/{program}" if folder else program
            place = absolute(place if place.startswith("/") else f"{here}/{place}")
            if system.access(place, system.X_OK):
                kind = "started" if SCRATCH in env.get("PYTHONPATH", "") else "started bare"
                self.note(kind, place, " ".join(map(as_text, words)))
                return
            self.note("loaded", place)  # A program that is put here later would be taken instead.

    def connected(self, _socket, address):
        if isinstance(address, tuple):
            self.note("connected", "", f"{address[0]}:{address[1]}")
        elif address:
            path = as_text(address)
            self.note("connected", "", f"@{path[1:]}" if path.startswith("\0") else absolute(path))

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


def quietly(action, *args):
    """Call the action. If that fails, mark the notes as incomplete, and let nothing reach the watched code."""
    try:
        try:
            action(*args)
        except (TypeError, ValueError):
            pass  # The watched call has arguments with which it will fail too.
        except Exception:
            system.mkdir(f"{RESULTS}/lost")  # This needs no free descriptor.
    except Exception:
        pass


def install(roots, temporary, native_clients):
    recorder = Recorder(roots, temporary)

    def imported(name, *_):
        if name in native_clients:
            recorder.note("client", "", name)

    handlers = {
        "open": recorder.opened,
        "exec": recorder.executed,
        "import": imported,
        "sqlite3.connect": recorder.read,
        "os.listdir": recorder.listed,
        "os.scandir": recorder.listed,
        "socket.connect": recorder.connected,
        "socket.sendto": recorder.connected,
        "os.system": lambda command: recorder.started("/bin/sh", command),
        "os.exec": recorder.started,
        "os.posix_spawn": recorder.started,
        "subprocess.Popen": lambda program, words, cwd, env: recorder.started(program, words, env, cwd),
    }

    def audit(event, args):
        if event in handlers:
            quietly(handlers[event], *args)

    try:
        sys.addaudithook(audit)
        for name in (*SIZES_AND_TIMES, "__getitem__", "__iter__", "__repr__"):
            recorder.watch_status(name)
    except (AttributeError, TypeError):  # before Python 3.8, or where the class can't be changed
        quietly(recorder.note, "unknown", "", "this Python does not tell what it asks of files")
    quietly(recorder.note, "interpreter", sys.executable or "", "python")
