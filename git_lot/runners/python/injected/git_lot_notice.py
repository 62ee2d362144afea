"""Notes, as a Python ends, whether it ran pytest or unittest. It replaces nothing, so a test can't tell."""

import atexit
import os
import sys

from git_lot_notes import INSIDE
from git_lot_system import SCRATCH, append, quietly


def note(file: str, cwd: str) -> None:
    # pytest imports this plugin as it starts, and `import pytest` does not.
    runners = ["pytest"] if "_pytest.setuponly" in sys.modules else []
    # unittest's runner keeps its result here for a while, and a dict that was once used stays larger.
    results = getattr(sys.modules.get("unittest.signals"), "_results", None)
    if results is not None and results.data.__sizeof__() > {}.__sizeof__():
        runners.append("unittest")
    for runner in runners:
        words = "".join(f"{word}\0" for word in (runner, *sys.argv[1:]))
        append(file, f"{cwd}\n{words}\x1e")


def install() -> None:
    if INSIDE not in os.environ:
        quietly(
            lambda: atexit.register(quietly, note, f"{SCRATCH}/notice/{os.getpid()}.started", os.getcwd())
        )
