"""Finds the line of the tree at which a test failed, and its stack. `rules/stacks.py` gives the format."""

import re

from git_lot_notes import ROOTS, tree_file
from git_lot_system import BUILTINS, TracebackType, exists

__builtins__ = BUILTINS


def place(path: object, line: "int | None") -> str:
    """Return `FILE:LINE: `, or nothing if that is not a file of the tree."""
    file = tree_file(str(path))
    return f"{file}:{line}: " if line and file and exists(ROOTS[0] + file) else ""


def _frames(traceback: "TracebackType | None") -> "list[tuple[str, int | None]]":
    frames: list[tuple[str, int | None]] = []
    while traceback is not None:
        compiled_as = traceback.tb_frame.f_code.co_filename
        # Cached bytecode may name the place where the checkout used to be.
        module = str(traceback.tb_frame.f_globals.get("__file__"))
        is_own = module.rpartition("/")[2] == compiled_as.rpartition("/")[2]
        frames.append((module if is_own else compiled_as, traceback.tb_lineno))
        traceback = traceback.tb_next
    return frames


def _deepest(frames: "list[tuple[str, int | None]]") -> str:
    """Return the deepest place in the tree, followed by the stack; or nothing if no frame is in the tree."""
    places = [place(*frame) for frame in reversed(frames)]
    stack = "".join([f"\x02{each[:-2]}\x03" for each in places])
    return next(filter(None, places)) + stack if any(places) else ""


def place_of(error: BaseException, traceback: "TracebackType | None" = None) -> str:
    """Return the deepest place in the tree, of this error or else of the one that it wraps."""
    for each in filter(lambda each: each is not None, (error, error.__cause__ or error.__context__)):
        frames = _frames(traceback if traceback and each is error else getattr(each, "__traceback__", None))
        if isinstance(each, SyntaxError):
            frames.append((str(each.filename), each.lineno))
        found = _deepest(frames)
        if found:
            return found
    return ""


def place_in(text: str) -> str:
    """Return the deepest place in the tree, of a traceback that has been turned into text."""
    return _deepest([(path, int(line)) for path, line in re.findall(r'File "(.+)", line (\d+)', text)])
