"""Says which of the tree's modules a Python linter runs: its plugins, and any that stand in for its own.

It also points mypy at the cache that is kept for it.
"""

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
MYPY_CACHE = os.path.join(os.path.dirname(HERE), "mypy")


def tool_name():
    """Return the TOOL of `TOOL ...` or `python -m TOOL ...`. Before Python 3.10, only the first can be told."""
    words = getattr(sys, "orig_argv", None) or ["python", *getattr(sys, "argv", ())]
    words = [word[2:] if word.startswith("-m") else word for word in words[1:]]
    program = next((word for word in words if word and not word.startswith("-")), "")
    return os.path.basename(program).replace("-", "_")


def use_kept_cache():
    """Give each command a cache of its own, since mypy misses a change of its folder or of some options."""
    from hashlib import sha256

    script, *args = sys.argv
    is_wrapper = script != "-m" and is_in_tree(os.path.abspath(script))
    if not is_wrapper and not any(arg.endswith((os.devnull, "--bazel")) or arg == "--" for arg in args):
        command = ascii([os.getcwd(), args, os.environ.get("MYPYPATH")])
        sys.argv.append(f"--cache-dir={MYPY_CACHE}/{sha256(command.encode()).hexdigest()[:16]}")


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
            if HAS_KEPT_CACHE:
                os.makedirs(f"{MYPY_CACHE}/ran-tree-code", exist_ok=True)
        return get_code(loader, name)

    return record_and_get_code


if INSIDE not in os.environ and tool_name() in TOOLS:
    HAS_KEPT_CACHE = tool_name() == "mypy" and os.path.isdir(MYPY_CACHE)
    SourceFileLoader.get_code = recording(SourceFileLoader.get_code)
    SourcelessFileLoader.get_code = recording(SourcelessFileLoader.get_code)
    if HAS_KEPT_CACHE:
        use_kept_cache()
