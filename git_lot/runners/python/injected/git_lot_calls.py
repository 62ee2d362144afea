"""Sees which of the tree's modules, functions and files a Python uses. `reach.py` explains these nodes.

A runner's process collects them for each test. A process that a test has started writes each down at once, with the
time, since it may be killed.
"""

import os
import sys
import time

from git_lot_notes import INSIDE, ROOTS, find_source_folders, tree_file, write_notes
from git_lot_system import (
    BUILTINS,
    HERE,
    Any,
    Callable,
    CodeType,
    FrameType,
    Iterator,
    absolute,
    exists,
    frames,
    quietly,
    system,
)

__builtins__ = BUILTINS
PROGRAM, UNSEEN = "<program>", "<unseen>"
MONITORING: Any = getattr(sys, "monitoring", None)  # from Python 3.12
TOOL = 4  # our id there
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


def is_called_by(marks: "tuple[str, ...]") -> bool:
    """Return True if a file whose path has one of these marks is on the stack, nearer than any of the tree."""
    for frame in frames():
        file = frame.f_code.co_filename
        if tree_file(file):
            break
        if any(mark in file for mark in marks):
            return True
    return False


def loading_module() -> str:
    """Return the innermost module of the tree that is being imported, or ""."""
    for frame in frames():
        code = frame.f_code
        is_import = code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
        if is_import and tree_file(code.co_filename):
            return tree_file(code.co_filename)
    return ""


def functions_in(code: CodeType, prefix: str = "", outer: str = "") -> "Iterator[tuple[CodeType, str]]":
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
    def __init__(self) -> None:
        self.on_use: Callable[[str, str], None] = self.write  # gets a node, and any module that is loading
        self.profiler: object = None
        self.profiled_places: set[tuple[object, int]] = set()
        self.modules: dict[str, CodeType] = {}  # the code of each, by its file
        self.sees_calls = self.is_watching = self.may_be_loading = False
        self.armed: dict[int, tuple[CodeType, str]] = {}  # a function's code and node, by the code's identity
        self.fired: dict[int, tuple[CodeType, str]] = {}
        self.clock, self.began = time.time, time.time()
        self.written: set[str] = set()

    def write(self, node: str, _loading: str = "") -> None:
        if node not in self.written:
            self.written.add(node)
            write_notes([("reached", node, self.clock(), self.began)])

    def use(self, node: str) -> None:
        loading = loading_module() if self.may_be_loading else ""
        self.may_be_loading = bool(loading)
        self.on_use(node, loading)

    def watch(self) -> None:
        if self.is_watching or not hasattr(sys, "addaudithook"):
            return
        self.is_watching = True
        find_source_folders()
        os.register_at_fork(after_in_child=self.forked)
        if MONITORING and MONITORING.get_tool(TOOL) is None:
            self.sees_calls, self.set_events = True, MONITORING.set_local_events
            MONITORING.use_tool_id(TOOL, "git lot")
            MONITORING.register_callback(TOOL, MONITORING.events.PY_START, self.called)
        elif not MONITORING and exists(f"{HERE}/profile"):
            self.start_profiler()

    def start_profiler(self) -> None:
        import threading

        places = self.profiled_places

        def profiler(frame: FrameType, event: str, _value: object) -> None:
            # Asking for a frame's code calls every audit hook, so it is done once for each place.
            if event == "call":
                place = (frame.f_globals.get("__file__"), frame.f_lineno)
                if place not in places:
                    places.add(place)
                    self.called(frame.f_code)

        self.profiler, self.sees_calls, self.set_events = profiler, True, None
        threading.setprofile(profiler)
        sys.setprofile(profiler)

    def keep_profiler(self) -> None:
        """Put the profiler back if it was taken away. What was called meanwhile is not known."""
        if self.profiler and system.getprofile() is not self.profiler:
            self.use(UNSEEN)
            system.setprofile(self.profiler)

    def called(self, code: CodeType, _offset: int = 0) -> object:
        found = self.armed.pop(id(code), None)
        if found:
            self.fired[id(code)] = found
            quietly(self.use, found[1])
        return MONITORING and MONITORING.DISABLE

    def arm(self, functions: "dict[int, tuple[CodeType, str]]") -> None:
        """Make sure that the next call of each of these is seen."""
        self.armed.update(functions)
        self.profiled_places.clear()
        for code, _ in list(functions.values()) if self.set_events else ():
            self.set_events(TOOL, code, 0)
            self.set_events(TOOL, code, MONITORING.events.PY_START)

    def arm_again(self) -> None:
        fired, self.fired = self.fired, {}
        if fired:
            self.arm(fired)

    def forked(self) -> None:
        self.on_use, self.began, self.written = self.write, self.clock(), set()
        self.arm_again()

    # The audit hook calls the rest.

    def executed(self, path: str, code: Any) -> None:
        file = self.is_watching and tree_file(path)
        if not (file and exists(ROOTS[0] + file)):
            return
        self.may_be_loading = True
        self.use(file)
        self.may_be_loading, self.modules[file] = True, code
        if self.sees_calls:
            self.arm_again()
            self.arm({id(inner): (inner, f"{file}:{name}") for inner, name in functions_in(code) if name})

    def read(self, path: Any, is_folder: bool = False) -> None:
        file = self.is_watching and tree_file(absolute(path))
        if not file or "__pycache__" in file:
            return
        if not ((is_folder or file.endswith(".py")) and is_called_by(MACHINERY)):
            self.use(f"text {file}")

    def started_program(self, line: str, has_hooks: bool) -> None:
        # A library may ask for a version as it loads.
        if self.is_watching and not is_called_by(("<frozen importlib", "/platform.py")):
            is_isolated = "python" in line and any(f" -{flag} " in line for flag in "IES")
            self.use(PROGRAM if has_hooks and not is_isolated else UNSEEN)


CALLS = Calls()


def install() -> None:
    if INSIDE in os.environ:
        quietly(CALLS.watch)
