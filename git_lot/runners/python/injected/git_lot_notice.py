"""Notes, as a Python ends, whether it ran pytest or unittest. It replaces nothing, so a test can't tell."""

# mypy: ignore-errors
import atexit
import os
import sys


def note(file, cwd, modules=sys.modules, open=os.open, write=os.write):
    # pytest imports this plugin as it starts, and `import pytest` does not.
    runners = ["pytest"] if "_pytest.setuponly" in modules else []
    try:
        # unittest's runner keeps its result here for a while, and a dict that was once used stays larger.
        if "unittest.signals" in modules and modules["unittest.signals"]._results.data.__sizeof__() > EMPTY:
            runners.append("unittest")
        for runner in runners:
            words = "".join(f"{word}\0" for word in (runner, *sys.argv[1:]))
            write(open(file, APPEND, 0o600), f"{cwd}\n{words}\x1e".encode(errors="replace"))
    except Exception:
        pass


try:
    EMPTY, APPEND = {}.__sizeof__(), os.O_WRONLY | os.O_CREAT | os.O_APPEND
    if "GIT_LOT_INSIDE" not in os.environ:
        notes = os.path.dirname(os.path.dirname(__file__)) + "/notice"
        atexit.register(note, f"{notes}/{os.getpid()}.started", os.getcwd())
except Exception:
    pass
