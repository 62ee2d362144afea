"""Records what the tests of a whole run reach beyond their import statements. `python_reach.py` reads it."""

from __future__ import annotations

import heapq
import json
import os
import sys
import time
from types import CodeType
from typing import Any

from git_lot_modules import NOTES, ROOTS, file_of
from git_lot_selection import LISTS_ONLY, ONLY, from_root
from git_lot_system import BUILTINS, absolute, append, exists, system

__builtins__ = BUILTINS
ANYTHING = "*"
STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.fork", "os.forkpty"}
EVENTS = {"exec", "open", "os.listdir", "os.scandir", *STARTS}
# What happens below one of these is not the doing of the code that called it.
MACHINERY = ("<frozen importlib", "/importlib/metadata", "/linecache.py", "/pluggy/", "/unittest/suite.py")
SCRIPTS = os.path.dirname(sys.executable)
MONITORING: Any = getattr(sys, "monitoring", None)  # from Python 3.12
TOOL = 4
# To watch a function anew takes some microseconds, so it is done only once for so much of the tests' time.
SECONDS_FOR_A_RENEWAL = 0.0004
MOST_RENEWALS = 300  # of one function, to keep the record small


class Calls:
    """Which tests call each of the tree's functions. Test 0 is the loading.

    Only a function's first call is seen. It counts as called by every test from then until it is watched anew,
    and those that are called least are the first to be.
    """

    def __init__(self) -> None:
        self.tests: list[tuple[str, str]] = [("", "")]
        # By identity: the code, its name, and the spans of its callers.
        self.watched: dict[int, tuple[CodeType, str, list[int]]] = {}
        self.called: list[CodeType] = []
        self.waiting: list[tuple[int, int]] = []  # a heap: how often it was seen, and its identity
        self.clock, self.paid_until = time.perf_counter, 0.0
        self.is_on = bool(MONITORING) and MONITORING.get_tool(TOOL) is None
        if self.is_on:
            MONITORING.use_tool_id(TOOL, "git lot")
            MONITORING.register_callback(TOOL, MONITORING.events.PY_START, self._started)

    def _started(self, code: CodeType, offset: int) -> object:
        self.called.append(code)
        return MONITORING.DISABLE

    def watch(self, parent: CodeType, file: str) -> None:
        for code in parent.co_consts if self.is_on else ():
            if isinstance(code, CodeType) and id(code) not in self.watched:
                self.watched[id(code)] = (code, f"{file}::{code.co_qualname.partition('.<')[0]}", [])
                MONITORING.set_local_events(TOOL, code, MONITORING.events.PY_START)
                self.watch(code, file)

    def _open_spans(self) -> None:
        called, self.called = self.called, []
        for identity in filter(self.watched.__contains__, map(id, called)):
            spans = self.watched[identity][2]
            if len(spans) % 2 == 0:
                spans.append(len(self.tests) - 1)
                if len(spans) < 2 * MOST_RENEWALS:
                    heapq.heappush(self.waiting, (len(spans), identity))

    def enter(self, test: tuple[str, str]) -> None:
        if not self.is_on:
            return
        self._open_spans()
        now = self.clock()
        while self.waiting and self.paid_until < now:
            code, _, spans = self.watched[heapq.heappop(self.waiting)[1]]
            spans.append(len(self.tests))
            MONITORING.set_local_events(TOOL, code, 0)
            MONITORING.set_local_events(TOOL, code, MONITORING.events.PY_START)
            self.paid_until += SECONDS_FOR_A_RENEWAL
        if len(self.tests) == 1:
            self.paid_until = now
        self.tests.append(test)

    def spans(self) -> dict[str, list[int]]:
        """For each function, pairs of numbers: its first caller, and the test after the last of that row."""
        self._open_spans()
        found: dict[str, list[int]] = {}
        for _, name, spans in self.watched.values():
            if spans:
                found.setdefault(name, []).extend(spans + [len(self.tests)] * (len(spans) % 2))
        return found


def _may_run_the_tree(command: tuple[Any, ...]) -> bool:
    """A fork has no command."""
    text = str(command)
    programs = [word.rpartition("/")[2] for word in text.split("'")[1:2]]
    is_script = any(exists(f"{SCRIPTS}/{program}") for program in programs)
    return not command or is_script or "python" in text or ROOTS[0] in text or "'./" in text


def _in_tree(path: str) -> str:
    """From the root; empty for a file that is not the tree's."""
    source = "" if path.startswith("<") else NOTES.source(path)
    return str(source and (from_root(source) or "."))


class Reach:
    def __init__(self) -> None:
        self.calls: Calls | None = None
        self.test = ("", "")
        self.ran: set[str] = set()
        self.uses: set[tuple[str, str]] = set()  # a user of "" stands for every test
        self.starters: set[tuple[str, str]] = set()

    def watch(self) -> None:
        if self.calls or ONLY or LISTS_ONLY or not hasattr(sys, "addaudithook"):
            return
        self.calls = Calls()
        NOTES.find_places()

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in EVENTS:
                try:
                    self._note(event, args)
                except Exception:  # which must not reach the code that is watched
                    self.uses.add(("", ANYTHING))

        sys.addaudithook(audit)

    def enter(self, file: str, function: str) -> None:
        """This test is the next to run."""
        if self.calls and (_in_tree(file), function) != self.test:
            self.test = (_in_tree(file), function)
            self.calls.enter(self.test)

    def _note(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "exec":
            file = _in_tree(getattr(args[0], "co_filename", "<"))
            if file and self.calls and exists(ROOTS[0] + file):
                self.ran.add(file)
                self.calls.watch(args[0], file)
        elif event in STARTS:
            users = self._users()
            if self.test[0]:
                if _may_run_the_tree(args[:2]):
                    self.starters.add(self.test)
                # With none of the tree's code at work it is a plugin's process, which may serve any test.
                users = [*users, self.test[0]] if users else [""]
            self.uses.update((user, ANYTHING) for user in users)
        elif not isinstance(args[0], int) and not (event == "open" and args[2] & system.O_WRONLY):
            file = _in_tree(absolute(args[0] or "."))
            # `os.open` gives no mode, and its path may be from any directory.
            if file and (event != "open" or args[1]) and exists(ROOTS[0] + file):
                self.uses.update((user, file) for user in self._users())

    def _users(self) -> list[str]:
        """The tree's files that are at work. Any of them may keep the result for later tests."""
        users = []
        frame: Any = system.frame(3)
        while frame and not any(mark in frame.f_code.co_filename for mark in MACHINERY):
            is_example = frame.f_code.co_filename.startswith("<doctest")
            users.append(self.test[0] if is_example else _in_tree(str(frame.f_globals.get("__file__") or "")))
            frame = frame.f_back
        return list(filter(None, users))

    def write(self, plugins: list[str]) -> None:
        if not self.calls or system.getpid() != NOTES.process:
            return
        modules = {name: _in_tree(file_of(module)) for name, module in list(sys.modules.items())}
        self.uses.update(("", file) for file in map(_in_tree, plugins) if file)
        if "django.apps" in sys.modules:  # It finds an application's modules by itself.
            self.uses.add(("", ANYTHING))
        noted = [(kind, from_root(file)) for kind, file, _, _ in NOTES.seen if kind != "uses"]
        tests = {file for kind, file in noted if kind in ("named", "collected", "doctests")}
        self.uses.update(
            ("", file) for kind, file in noted if kind in ("script", "stand-in") and file not in tests
        )
        record = {
            "modules": {name: file for name, file in modules.items() if file},
            "ran": sorted(self.ran.difference(modules.values())),
            "tests": sorted(tests),
            "examples": sorted({file for kind, file in noted if kind == "doctests"}),
            "uses": sorted(self.uses),
            "starters": sorted(self.starters),
            "order": self.calls.tests,
            "callers": self.calls.spans(),
        }
        append(f"python-{NOTES.process}-{system.urandom(4).hex()}.reach", json.dumps(record))
        self.test = ("", "")


REACH = Reach()
