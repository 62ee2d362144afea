"""The one audit hook: it sees what a gate's Python reads, starts and connects to.

It writes the requests that `reads/requests.py` describes, and passes on what belongs in the record of reach.
"""

import os
import sys

from git_lot_calls import CALLS
from git_lot_notes import PREFIXES, ROOTS, tree_file
from git_lot_system import (
    BUILTINS,
    HERE,
    RESULTS,
    SCRATCH,
    Any,
    Callable,
    absolute,
    append,
    as_text,
    exists,
    frames,
    quietly,
    resolved,
    system,
)

__builtins__ = BUILTINS
UNREAD = 10**18  # the access time of a file that nothing has read
SIZES_AND_TIMES = ("st_size", "st_blocks", "st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns")
# These modules call servers from native code, where no hook sees it.
NATIVE_CLIENTS = """
    psycopg psycopg2 MySQLdb mariadb pyodbc pymssql oracledb cx_Oracle pycurl confluent_kafka grpc zmq uvloop
""".split()


class Requests:
    def __init__(self, temporary: str) -> None:
        # Python may be installed in a folder that also holds the repository, such as /usr.
        prefixes = [prefix + "lib/" if ROOTS[0].startswith(prefix) else prefix for prefix in PREFIXES]
        own = [folder + "/" for folder in (SCRATCH, temporary) if not ROOTS[0].startswith(folder + "/")]
        self.passed_over = (*prefixes, *own)
        self.own_folders = (*ROOTS, temporary + "/")
        self.variables = os.environ._data  # type: ignore[attr-defined]
        self.file = f"{RESULTS}/requests-{system.getpid()}.asked"
        self.written: set[tuple[str, str, str]] = set()
        self.followed: set[str] = set()

    def note(self, kind: str, place: str, name: str = "") -> None:
        if (kind, place, name) not in self.written:
            self.written.add((kind, place, name))
            append(self.file, "".join([field.replace("\0", " ") + "\0" for field in (kind, place, name)]))

    def is_installed(self, path: str) -> bool:
        return path.startswith(self.passed_over) or "/site-packages/" in path

    def caller(self) -> str:
        """Return the innermost file of the tree on the stack, or "" if the caller is a tool or an import."""
        for frame in frames():
            if frame.f_code.co_filename.startswith("<frozen importlib._bootstrap>"):
                break
            file = frame.f_globals.get("__file__")
            if isinstance(file, str) and tree_file(file) and not self.is_installed(file):
                return ROOTS[0] + tree_file(file)
        return ""

    def read(self, given: Any) -> None:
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
        if path.startswith(ROOTS) and exists(path):
            self.status_used(system.stat(path))  # A seek to its end would tell its size.

    def follow_links(self, path: str) -> None:
        """Note the file that a path in the run's own folders leads to, since the link may not outlast the run."""
        if path.startswith(self.own_folders) and "/site-packages/" not in path and path not in self.followed:
            self.followed.add(path)
            real = resolved(path)
            if not real.startswith(self.own_folders):
                self.note("loaded", real)

    def opened(self, path: Any, mode: "str | None", flags: int) -> None:
        if isinstance(path, int) or flags & system.O_WRONLY:
            return
        if not flags & system.O_CREAT:
            self.read(path)
        if mode:  # `os.open` gives none, and its path may be from any directory.
            CALLS.read(path)

    def executed(self, code: object) -> None:
        file = getattr(code, "co_filename", "")
        if file.endswith(".py"):  # A source is not opened if it has bytecode.
            self.read(file)
        CALLS.executed(file, code)

    def imported(self, name: str, *_: object) -> None:
        if name in NATIVE_CLIENTS:
            self.note("client", "", name)

    def listed(self, given: Any) -> None:
        if isinstance(given, int):
            return
        path = absolute(given or ".")
        is_outside = not f"{path}/".startswith(ROOTS) and not self.is_installed(path)
        # mypy's native parser opens modules unseen, but mypy has listed their folders.
        if is_outside and (self.caller() or "mypy.build" in sys.modules):
            self.note("listed", path)
        CALLS.read(path, is_folder=True)

    def started(self, program: Any, words: Any, env: Any = None, cwd: Any = None) -> None:
        variables = (self.variables if env is None else env).items()
        env = {as_text(name): as_text(value) for name, value in variables}
        has_hooks = HERE in env.get("PYTHONPATH", "")
        line = " ".join(map(as_text, words if isinstance(words, (list, tuple)) else [words]))
        CALLS.started_program(line, has_hooks)
        program, here = as_text(program), absolute(cwd or ".")
        for folder in [""] if "/" in program else env.get("PATH", "/bin:/usr/bin").split(":"):
            place = f"{folder}/{program}" if folder else program
            place = absolute(place if place.startswith("/") else f"{here}/{place}")
            if system.access(place, system.X_OK):
                self.note("started" if has_hooks else "started bare", place, line)
                return
            self.note("loaded", place)  # A program that is put here later would be taken instead.

    def connected(self, _socket: object, address: Any) -> None:
        if isinstance(address, tuple):
            self.note("connected", "", f"{address[0]}:{address[1]}")
        elif address:
            path = as_text(address)
            self.note("connected", "", f"@{path[1:]}" if path.startswith("\0") else absolute(path))

    def status_used(self, status: os.stat_result) -> None:
        if status.st_atime_ns == UNREAD:
            quietly(self.note, "status", "", str(status.st_ino))

    def watch_status(self, name: str) -> None:
        """Note each use of this field or method of a `stat` result. Asking only for a file's type is no use."""
        original = getattr(os.stat_result, name)
        is_field = name in SIZES_AND_TIMES
        give = original.__get__ if is_field else original

        def watched(status: os.stat_result, *args: object) -> object:
            self.status_used(status)
            return give(status, *args)

        setattr(os.stat_result, name, property(watched) if is_field else watched)


def install(temporary: str) -> None:
    """Add an audit hook that notes the files, servers and programs that this process uses."""
    requests = Requests(temporary)
    handlers: dict[str, Callable[..., None]] = {
        "open": requests.opened,
        "exec": requests.executed,
        "import": requests.imported,
        "sqlite3.connect": requests.read,
        "os.listdir": requests.listed,
        "os.scandir": requests.listed,
        "socket.connect": requests.connected,
        "socket.sendto": requests.connected,
        "os.system": lambda command: requests.started("/bin/sh", command),
        "os.exec": requests.started,
        "os.posix_spawn": requests.started,
        "subprocess.Popen": lambda program, words, cwd, env: requests.started(program, words, env, cwd),
    }

    def audit(event: str, args: "tuple[object, ...]") -> None:
        if event in handlers:
            quietly(handlers[event], *args)

    try:
        sys.addaudithook(audit)
        for name in (*SIZES_AND_TIMES, "__getitem__", "__iter__", "__repr__"):
            requests.watch_status(name)
    except (AttributeError, TypeError):  # before Python 3.8, or where the class can't be changed
        quietly(requests.note, "unknown", "", "this Python does not tell what it asks of files")
    quietly(requests.note, "interpreter", sys.executable or "", "python")
