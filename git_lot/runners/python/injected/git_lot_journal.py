"""Writes one run's journal from inside a gate's Python."""

from __future__ import annotations

import os
import time
from json import dumps

from git_lot_modules import INSIDE
from git_lot_system import BUILTINS, RESULTS, system

__builtins__ = BUILTINS
# A test's worst result is the one that counts.
GRAVITY = ("listed", "passed", "skipped", "todo", "failed", "errored")
BAD = ("failed", "errored")
SECONDS_BETWEEN_WRITES = 0.1
_running: list[Journal] = []


def _is_below_a_run() -> bool:
    """Return True if a process above this one has a journal open. A test may have removed our variables."""
    results, process = RESULTS, os.getppid()
    try:
        journals = [name for name in os.listdir(results) if name.endswith(".journal")]
        while journals and process:
            for name in journals:
                if f"-{process}-" in name:
                    with open(os.path.join(results, name), "rb") as journal:
                        if not journal.read().endswith(b'["end"]\n'):
                            return True
            with open(f"/proc/{process}/stat", "rb") as status:
                process = int(status.read().rpartition(b")")[2].split()[1])
    except OSError:  # Without /proc, only the parent is known.
        pass
    return False


if INSIDE not in os.environ and _is_below_a_run():
    os.environ[INSIDE] = "1"


def is_nested() -> bool:
    """Whether a test started this run, in its own process or in another."""
    return bool(_running) or INSIDE in os.environ


class Journal:
    """A test is named by a pair: its file, and its name there."""

    def __init__(self, runner: str) -> None:
        self.process, self.clock = system.getpid(), time.perf_counter  # Tests replace the clock.
        path = f"{RESULTS}/{runner}-{self.process}-{os.urandom(4).hex()}.journal"
        # Opened now, since a test may use up the descriptors or give up its rights.
        self.descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.unwritten: list[tuple[object, ...]] = []
        self.last_write = 0.0
        self.runs_left: dict[tuple[str, str], int] = {}
        self.outcomes: dict[tuple[str, str], tuple[str, str]] = {}  # that may still change
        self.final: dict[tuple[str, str], str] = {}
        self.seconds: dict[str, float] = {}
        _running.append(self)
        os.environ[INSIDE] = "1"
        # Our shims would bring the hooks back into a runner that a test starts with no variable but PATH.
        shims = f"{os.path.dirname(RESULTS)}/shims/"
        self.shims = [at for at in os.get_exec_path() if at.startswith(shims)]
        if self.shims:
            os.environ["PATH"] = ":".join(at for at in os.get_exec_path() if at not in self.shims)

    def plan(self, tests: list[tuple[str, str]]) -> None:
        for test in tests:
            self.runs_left[test] = self.runs_left.get(test, 0) + 1

    def record(self, test: tuple[str, str], outcome: str, detail: str = "") -> None:
        if test not in self.outcomes or GRAVITY.index(outcome) > GRAVITY.index(self.outcomes[test][0]):
            self.outcomes[test] = (outcome, detail[:4000])

    def finish(self, test: tuple[str, str]) -> None:
        """One run of this test has ended. After its last, the outcome is written."""
        if test not in self.outcomes:
            return
        self.runs_left[test] = self.runs_left.get(test, 1) - 1
        if self.runs_left[test] <= 0:
            is_bad = self._settle(test) in BAD
            if is_bad or self.clock() - self.last_write > SECONDS_BETWEEN_WRITES:
                self._flush()

    def _settle(self, test: tuple[str, str]) -> str:
        outcome, detail = self.outcomes.pop(test)
        # A plugin may run a test more often than was planned, and no failure may be lost.
        if test not in self.final or GRAVITY.index(outcome) > GRAVITY.index(self.final[test]):
            self.final[test] = outcome
            self.unwritten.append(("case", *test, outcome, detail))
        return outcome

    def spend(self, unit: str, seconds: float) -> None:
        self.seconds[unit] = self.seconds.get(unit, 0) + max(seconds, 0)

    def leave_out(self, unit: str) -> None:
        self.unwritten.append(("left-out", unit))

    def error(self, message: str) -> None:
        self.unwritten.append(("error", message))

    def unloaded(self, file: str) -> None:
        self.unwritten.append(("unloaded", file))

    def incomplete(self, why: str) -> None:
        self.unwritten.append(("incomplete", why))

    def _flush(self) -> None:
        if system.getpid() != self.process:  # a test forked, and its child ran on
            return
        data = "".join([dumps(event) + "\n" for event in self.unwritten]).encode()
        while data:
            data = data[system.write(self.descriptor, data) :]
        self.unwritten, self.last_write = [], self.clock()

    def close(self) -> None:
        for test in list(self.outcomes):
            self._settle(test)
        unfinished = [test for test in self.runs_left if test not in self.final]
        if unfinished:
            count, first = f"{len(unfinished)} of {len(self.runs_left)}", "::".join(unfinished[0])
            self.incomplete(f"{count} tests reached no outcome, first '{first}'")
        self.unwritten += [("seconds", unit, round(spent, 4)) for unit, spent in self.seconds.items()]
        self.unwritten.append(("end",))
        self._flush()
        system.close(self.descriptor)
        _running.remove(self)
        os.environ.pop(INSIDE, None)
        if self.shims:
            os.environ["PATH"] = ":".join([*self.shims, *os.get_exec_path()])
