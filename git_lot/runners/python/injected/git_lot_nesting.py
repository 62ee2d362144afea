"""Tells the gate's own runs from those that a test starts, which must add nothing to the results."""

import os

from git_lot_notes import INSIDE
from git_lot_system import BUILTINS, RESULTS

__builtins__ = BUILTINS
OPEN_JOURNALS: "list[object]" = []


def _is_below_a_run() -> bool:
    """Return True if a process above this one has a journal open. A test may have removed our variables."""
    process = os.getppid()
    try:
        journals = [name for name in os.listdir(RESULTS) if name.endswith(".journal")]
        while journals and process:
            for name in journals:
                if f"-{process}-" in name:
                    with open(f"{RESULTS}/{name}", "rb") as journal:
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
    """Return True if a test started this run, in its own process or in another."""
    return bool(OPEN_JOURNALS) or INSIDE in os.environ


def install(module: str) -> None:
    """Install another module's hooks. A process that a test has started does not even load it."""
    if not is_nested():
        __import__(module).install()
