"""Sees which of the tree's modules, functions and files a Python uses. `git_lot_reach.py` says for which test.

A process that a test has started writes each down at once, with the time, since it may be killed.
"""

# mypy: ignore-errors
import os
import sys
import time

from git_lot_modules import HERE, INSIDE, NOTES, ROOTS
from git_lot_system import BUILTINS, RESULTS, absolute, append, as_text, exists, system

__builtins__ = BUILTINS
# These nodes are explained in `python_reach.py`.
PROGRAM, UNSEEN = "<program>", "<unseen>"
MONITORING = getattr(sys, "monitoring", None)  # from Python 3.12
TOOL = 4
IS_FUNCTION = 1  # among a code object's flags
CODE = type((lambda: None).__code__)
# A source that one of these opens is being imported or quoted, and is no data.
MACHINERY = (
    "<frozen importlib",
    "/linecache.py",
    "/tokenize.py",
    "/_pytest/",
    "/unittest/loader.py",
    "/coverage/",
)


def in_tree(path):
    """Return the path from the root, or "" if it is not the tree's."""
    source = "" if path.startswith("<") else NOTES.source(path)
    return source and next(source[len(root) :] for root in ROOTS if source.startswith(root))


def is_called_by(marks):
    """Return True if a file whose path has one of these marks is on the stack, nearer than any of the tree."""
    frame = system.frame()
    while frame and not in_tree(frame.f_code.co_filename):
        if any(mark in frame.f_code.co_filename for mark in marks):
            return True
        frame = frame.f_back
    return False


def functions_in(code, prefix="", outer=""):
    """Yield each code object in a module's, with the name of the outermost function around it, if any."""
    for inner in code.co_consts:
        if type(inner) is not CODE:
            continue
        if outer or inner.co_name.startswith("<generic parameters"):
            name, below = outer, prefix
        elif inner.co_flags & IS_FUNCTION:
            name, below = prefix + inner.co_name, prefix
        else:
            name, below = "", f"{prefix}{inner.co_name}."
        yield inner, name
        yield from functions_in(inner, below, name)


class Calls:
    def __init__(self):
        self.on_use = self.write  # gets a node, and the module that is loading, if one is
        self.on_event, self.places = None, set()  # the profiler, and where it has seen a call
        self.modules = {}  # the code of each, by its file
        self.sees_calls = self.is_watching = self.is_loading = False
        self.armed, self.fired = {}, {}  # a function's code and node, by the code's identity
        self.clock, self.written = time.time, set()

    def write(self, node, _loading=""):
        if node not in self.written:
            self.written.add(node)
            append(f"python-{system.getpid()}.used", f"{self.clock()}\0{node}\0")

    def watch(self):
        if self.is_watching or not hasattr(sys, "addaudithook"):
            return
        self.is_watching = True
        NOTES.find_places()
        if MONITORING and MONITORING.get_tool(TOOL) is None:
            self.sees_calls, self.set_events = True, MONITORING.set_local_events
            MONITORING.use_tool_id(TOOL, "git lot")
            MONITORING.register_callback(TOOL, MONITORING.events.PY_START, self.started)
        elif not MONITORING and exists(f"{HERE}/profile"):
            self.profile()
        os.register_at_fork(after_in_child=self.forked)
        handlers = {
            "exec": self.executed,
            "open": self.opened,
            "os.listdir": self.listed,
            "os.scandir": self.listed,
            "os.system": lambda command: self.spawned([command], None),
            "os.exec": lambda _, words, env: self.spawned(words, env),
            "os.posix_spawn": lambda _, words, env: self.spawned(words, env),
            "subprocess.Popen": lambda _, words, _cwd, env: self.spawned(words, env),
        }

        def audit(event, args):
            if event in handlers:
                self.quietly(handlers[event], *args)

        sys.addaudithook(audit)

    def quietly(self, action, *args):
        """Call the action. If that fails, the test may have used anything, and nothing reaches its code."""
        for step, given in ((action, args), (self.on_use, (UNSEEN, ""))):
            try:
                return step(*given)
            except Exception:
                pass
        try:  # noqa: SIM105 - a test may replace contextlib's functions
            system.mkdir(f"{RESULTS}/lost")
        except Exception:
            pass

    def profile(self):
        import threading

        places, self.sees_calls, self.set_events = self.places, True, None

        def on_event(frame, event, _value):
            # Asking for a frame's code calls every audit hook, so it is done once for each place.
            if event == "call":
                place = (frame.f_globals.get("__file__"), frame.f_lineno)
                if place not in places:
                    places.add(place)
                    self.started(frame.f_code)

        self.on_event = on_event
        threading.setprofile(on_event)
        sys.setprofile(on_event)

    def keep_profiler(self):
        """Put the profiler back if it was taken away. What was called meanwhile is not known."""
        if self.on_event and system.getprofile() is not self.on_event:
            self.use(UNSEEN)
            system.setprofile(self.on_event)

    def started(self, code, _offset=0):
        found = self.armed.pop(id(code), None)
        if found:
            self.fired[id(code)] = found
            self.quietly(self.use, found[1])
        return MONITORING and MONITORING.DISABLE

    def arm(self, functions):
        """Have the next call of each of these seen."""
        self.armed.update(functions)
        self.places.clear()
        for code, _ in list(functions.values()) if self.set_events else ():
            self.set_events(TOOL, code, 0)
            self.set_events(TOOL, code, MONITORING.events.PY_START)

    def arm_again(self):
        fired, self.fired = self.fired, {}
        if fired:
            self.arm(fired)

    def forked(self):
        self.on_use, self.written = self.write, set()
        self.arm_again()

    def use(self, node):
        frame, loading = system.frame() if self.is_loading else None, ""
        while frame and not loading:
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
                loading = in_tree(frame.f_code.co_filename)
            frame = frame.f_back
        self.is_loading = bool(loading)
        self.on_use(node, loading)

    def executed(self, code):
        file = in_tree(getattr(code, "co_filename", "<"))
        if not (file and exists(ROOTS[0] + file)):
            return
        self.is_loading = True
        self.use(file)
        self.is_loading, self.modules[file] = True, code
        if self.sees_calls:
            self.arm_again()
            self.arm({id(inner): (inner, f"{file}:{name}") for inner, name in functions_in(code) if name})

    def opened(self, path, mode, flags):
        # `os.open` gives no mode, and its path may be from any directory.
        if mode and not isinstance(path, int) and not flags & system.O_WRONLY:
            self.read(path)

    def listed(self, path):
        if not isinstance(path, int):
            self.read(path or ".", is_folder=True)

    def read(self, path, is_folder=False):
        file = in_tree(absolute(path))
        if not file or "__pycache__" in file:
            return
        if not ((is_folder or file.endswith(".py")) and is_called_by(MACHINERY)):
            self.use(f"text {file}")

    def spawned(self, words, env):
        if is_called_by(("<frozen importlib", "/platform.py")):  # A library asks for a version as it loads.
            return
        words = " ".join(map(as_text, words if isinstance(words, (list, tuple)) else [words]))
        variables = {as_text(name): as_text(value) for name, value in (env or {}).items()}
        has_no_hook = env is not None and HERE not in variables.get("PYTHONPATH", "")
        is_isolated = any(f" -{flag} " in words for flag in "IES") and "python" in words
        self.use(UNSEEN if has_no_hook or is_isolated else PROGRAM)


CALLS = Calls()
if INSIDE in os.environ:
    CALLS.write("")  # When it began.
    CALLS.watch()
