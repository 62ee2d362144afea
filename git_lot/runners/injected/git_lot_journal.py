"""Writes one run's journal from inside a gate's Python."""

from __future__ import annotations

import json
import os

from git_lot_modules import HERE, INSIDE  # type: ignore[import-not-found]

# A test's worst result is the one that counts.
GRAVITY = ("passed", "skipped", "todo", "failed", "errored")
_running: list[Journal] = []


def is_nested() -> bool:
    """Whether a test started this run, in its own process or in another."""
    return bool(_running) or INSIDE in os.environ


class Journal:
    def __init__(self, runner: str) -> None:
        name = f"{runner}-{os.getpid()}-{os.urandom(4).hex()}.journal"
        path = os.path.join(os.path.dirname(HERE), "results", name)
        # Opened now, since tests replace `open` and the file system.
        self.descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.process = os.getpid()
        self.events: list[tuple[str, ...]] = []
        self.outcomes: dict[tuple[str, str], tuple[str, str]] = {}
        _running.append(self)
        os.environ[INSIDE] = "1"

    def record(self, test: tuple[str, str], outcome: str, detail: str = "") -> None:
        """`test` is (file, name)."""
        if test not in self.outcomes or GRAVITY.index(outcome) > GRAVITY.index(self.outcomes[test][0]):
            self.outcomes[test] = (outcome, detail[:4000])

    def error(self, message: str) -> None:
        self.events.append(("error", message))

    def unloaded(self, file: str) -> None:
        self.events.append(("unloaded", file))

    def incomplete(self, why: str) -> None:
        self.events.append(("incomplete", why))

    def close(self, planned: list[tuple[str, str]]) -> None:
        if os.getpid() != self.process:  # a test forked, and its child ran on
            return
        unfinished = [test for test in planned if test not in self.outcomes]
        if unfinished:
            first = "::".join(unfinished[0])
            self.incomplete(f"{len(unfinished)} of {len(planned)} tests reached no outcome, first '{first}'")
        cases = [("case", *test, *result) for test, result in self.outcomes.items()]
        with os.fdopen(self.descriptor, "w") as file:
            file.writelines(json.dumps(event) + "\n" for event in [*cases, *self.events, ("end",)])
        _running.remove(self)
        os.environ.pop(INSIDE, None)
