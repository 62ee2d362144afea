"""Says which of the tree's modules a Python linter runs: its plugins, and any that stand in for its own."""

# mypy: ignore-errors
import os
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader

from git_lot_modules import HERE, INSIDE, is_in_tree

# Not coverage.py, since it runs the project's code.
TOOLS = (
    "ruff",
    "flake8",
    "mypy",
    "dmypy",
    "mypy_baseline",
    "pyright",
    "basedpyright",
    "pylint",
    "black",
    "isort",
)
OWN_PACKAGES = (*TOOLS, "astroid", "pyflakes")


def is_linter():
    """As `TOOL ...` or `python -m TOOL ...`. Before Python 3.10, only the first can be told."""
    words = getattr(sys, "orig_argv", None) or ["python", *getattr(sys, "argv", ())]
    words = [word[2:] if word.startswith("-m") else word for word in words[1:]]
    program = next((word for word in words if word and not word.startswith("-")), "")
    return os.path.basename(program).replace("-", "_") in TOOLS


def installed_package(path):
    inner = path.replace("/dist-packages/", "/site-packages/").partition("/site-packages/")[2]
    return inner.partition("/")[0] or None


def importers():
    frame = sys._getframe(2)
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame.f_code.co_filename
        frame = frame.f_back


def record(path):
    # The tool's own script lies in a `bin`, which may be below the root.
    callers = [caller for caller in importers() if caller.endswith(".py")]
    # Another's plugin may import the project, as django-stubs does.
    if any(installed_package(caller) not in (None, *OWN_PACKAGES) for caller in callers):
        return
    importer = "plugin" if any(map(is_in_tree, callers)) else "python"
    name = f"linters.{importer}-{os.getpid()}.loaded"
    # By hand, since the module that is about to run may be one that stands in for `json`.
    escaped = "".join(c if c.isalnum() or c > "\uffff" else f"\\u{ord(c):04x}" for c in path)
    with open(os.path.join(os.path.dirname(HERE), "results", name), "a", encoding="utf-8") as file:
        file.write(f'["tool_config", "{escaped}"]\n["end"]\n')


def recording(get_code):
    def record_and_get_code(loader, name):
        path = os.path.abspath(loader.path)
        if is_in_tree(path):
            record(path)
        return get_code(loader, name)

    return record_and_get_code


if INSIDE not in os.environ and is_linter():
    SourceFileLoader.get_code = recording(SourceFileLoader.get_code)
    SourcelessFileLoader.get_code = recording(SourcelessFileLoader.get_code)
