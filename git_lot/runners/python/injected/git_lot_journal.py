"""Writes the journal of a run of pytest or unittest. `results/journal.py` gives the format."""

import os
import time
from json import dumps

from git_lot_nesting import OPEN_JOURNALS
from git_lot_notes import INSIDE
from git_lot_system import BUILTINS, RESULTS, SCRATCH, Iterable, open_to_append, system, write

__builtins__ = BUILTINS
# A test's worst result is the one that counts.
GRAVITY = ("listed", "passed", "skipped", "todo", "failed", "errored")
BAD = ("failed", "errored")
SECONDS_BETWEEN_WRITES = 0.1
MOST_CHARACTERS = 100_000  # room for the stack of an endless recursion, and then its message


class Journal:
    """Collects and writes the outcomes of one run. A test is named by a pair: its file, and its name there."""

    def __init__(self, runner: str) -> None:
        self.process, self.clock = system.getpid(), time.perf_counter  # Tests replace the clock.
        # Opened now, since a test may use up the descriptors or give up its rights.
        self.descriptor = open_to_append(f"{RESULTS}/{runner}-{self.process}-{os.urandom(4).hex()}.journal")
        self.runner = runner
        self.unwritten: list[tuple[object, ...]] = []
        self.last_write = 0.0
        self.runs_left: dict[tuple[str, str], int] = {}
        self.outcomes: dict[tuple[str, str], tuple[str, str]] = {}  # that may still change
        self.final: dict[tuple[str, str], str] = {}
        self.seconds: dict[str, float] = {}
        OPEN_JOURNALS.append(self)
        os.environ[INSIDE] = "1"
        # Our shims would bring the hooks back into a runner that a test starts with no variable but PATH.
        self.shims = [at for at in os.get_exec_path() if at.startswith(f"{SCRATCH}/shims/")]
        if self.shims:
            os.environ["PATH"] = ":".join(at for at in os.get_exec_path() if at not in self.shims)

    def plan(self, tests: "Iterable[tuple[str, str]]") -> None:
        for test in tests:
            self.runs_left[test] = self.runs_left.get(test, 0) + 1

    def record(self, test: "tuple[str, str]", outcome: str, detail: str = "") -> None:
        if test not in self.outcomes or GRAVITY.index(outcome) > GRAVITY.index(self.outcomes[test][0]):
            self.outcomes[test] = (outcome, detail[:MOST_CHARACTERS])

    def finish(self, test: "tuple[str, str]") -> None:
        """Count one run of this test, and write its outcome after the last."""
        if test not in self.outcomes:
            return
        self.runs_left[test] = self.runs_left.get(test, 1) - 1
        if self.runs_left[test] <= 0:
            is_bad = self._settle(test) in BAD
            if is_bad or self.clock() - self.last_write > SECONDS_BETWEEN_WRITES:
                self._flush()

    def _settle(self, test: "tuple[str, str]") -> str:
        outcome, detail = self.outcomes.pop(test)
        # A plugin may run a test more often than was planned, and no failure may be lost.
        if test not in self.final or GRAVITY.index(outcome) > GRAVITY.index(self.final[test]):
            self.final[test] = outcome
            self.unwritten.append(("case", *test, outcome, detail))
        return outcome

    def spend(self, unit: str, seconds: float) -> None:
        self.seconds[unit] = self.seconds.get(unit, 0) + max(seconds, 0)

    def leave_out(self, units: "Iterable[str]") -> None:
        """Say which files, classes or functions are left to the other parts of a split run."""
        self.unwritten += [("left-out", unit) for unit in sorted(units)]

    def error(self, message: str) -> None:
        self.unwritten.append(("error", message))

    def could_not_load(self, name: str, files: "list[str]", place: str, reason: str) -> None:
        self.error(f"{place}{name or 'the tests'} could not be loaded: {reason}")
        self.incomplete(f"{self.runner} could not load '{name}'")
        self.unwritten += [("unloaded", file) for file in files]

    def incomplete(self, why: str) -> None:
        self.unwritten.append(("incomplete", why))

    def _flush(self) -> None:
        if system.getpid() != self.process:  # a test forked, and its child ran on
            return
        write(self.descriptor, "".join([dumps(event) + "\n" for event in self.unwritten]))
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
        OPEN_JOURNALS.remove(self)
        os.environ.pop(INSIDE, None)
        if self.shims:
            os.environ["PATH"] = ":".join([*self.shims, *os.get_exec_path()])
