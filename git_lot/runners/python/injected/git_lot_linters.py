"""Notes which of the tree's modules a Python linter runs: its plugins, and any that stand in for its own.

It also points mypy at the cache that is kept for it.
"""

import os
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader

from git_lot_notes import INSIDE, from_root, is_in_tree, write_notes
from git_lot_system import SCRATCH, Any, Callable, absolute, frames

# Not coverage.py, since it runs the project's code.
TOOLS = "ruff flake8 mypy dmypy mypy_baseline pyright basedpyright pylint black isort".split()
OWN_PACKAGES = (*TOOLS, "astroid", "pyflakes")
MYPY_CACHE = f"{SCRATCH}/mypy"


def tool_name() -> str:
    """Return the TOOL of `TOOL ...` or `python -m TOOL ...`. Before Python 3.10, only the first can be told."""
    words = getattr(sys, "orig_argv", None) or ["python", *getattr(sys, "argv", ())]
    words = [word[2:] if word.startswith("-m") else word for word in words[1:]]
    program = next((word for word in words if word and not word.startswith("-")), "")
    return os.path.basename(program).replace("-", "_")


def use_kept_cache() -> None:
    """Give each command a cache of its own, since mypy misses a change of its folder or of some options."""
    from hashlib import sha256

    script, *args = sys.argv
    is_wrapper = script != "-m" and is_in_tree(absolute(script))
    if not is_wrapper and not any(arg.endswith((os.devnull, "--bazel")) or arg == "--" for arg in args):
        command = ascii([os.getcwd(), args, os.environ.get("MYPYPATH")])
        sys.argv.append(f"--cache-dir={MYPY_CACHE}/{sha256(command.encode()).hexdigest()[:16]}")


def is_of_another_package(path: str) -> bool:
    installed = path.replace("/dist-packages/", "/site-packages/").partition("/site-packages/")[2]
    return installed.partition("/")[0] not in ("", *OWN_PACKAGES)


def note_module(path: str) -> None:
    # The tool's own script lies in a `bin`, which may be below the root.
    callers = [frame.f_code.co_filename for frame in frames() if frame.f_code.co_filename.endswith(".py")]
    # Another's plugin may import the project, as django-stubs does.
    if not any(map(is_of_another_package, callers)):
        write_notes([("linter", from_root(path), "", "plugin" if any(map(is_in_tree, callers)) else "tool")])


def noting(get_code: "Callable[..., object]", has_kept_cache: bool) -> Any:
    """Wrap a loader's `get_code` to note the tree's modules, and to mark mypy's kept cache if one is loaded."""

    def note_and_get_code(loader: Any, name: str) -> object:
        if is_in_tree(absolute(loader.path)):
            note_module(loader.path)
            if has_kept_cache:
                os.makedirs(f"{MYPY_CACHE}/ran-tree-code", exist_ok=True)
        return get_code(loader, name)

    return note_and_get_code


def install() -> None:
    if INSIDE not in os.environ and tool_name() in TOOLS:
        has_kept_cache = tool_name() == "mypy" and os.path.isdir(MYPY_CACHE)
        # Unlike the audit hook, this also works on Python 3.7.
        for loader in (SourceFileLoader, SourcelessFileLoader):
            loader.get_code = noting(loader.get_code, has_kept_cache)  # type: ignore[method-assign]
        if has_kept_cache:
            use_kept_cache()
