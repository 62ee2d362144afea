"""Keeps the system's functions as they were at start-up, since a test may replace the usual ones.

A module that sets `__builtins__ = BUILTINS` also keeps its own `open`, `isinstance` and the like.
"""

import builtins
import posix
import sys

# Our modules take these names for annotations from here, since a gate's Python must load nothing for them.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable as Callable
    from collections.abc import Generator as Generator
    from collections.abc import Iterable as Iterable
    from collections.abc import Iterator as Iterator
    from types import CodeType as CodeType
    from types import FrameType as FrameType
    from types import TracebackType as TracebackType
    from typing import Any as Any
else:
    Any = Callable = CodeType = FrameType = Generator = Iterable = Iterator = TracebackType = object

BUILTINS: Any = dict(vars(builtins))
__builtins__ = BUILTINS
ENCODING = sys.getfilesystemencoding()
MOST_LINKS = 40  # in one path, as Linux has it
HERE = __file__.rpartition("/")[0]
SCRATCH = HERE.rpartition("/")[0]
RESULTS = f"{SCRATCH}/results"


class System:
    """Holds the functions as attributes, since pyfakefs swaps those that it finds among a module's globals."""

    def __init__(self) -> None:
        vars(self).update(vars(posix))
        self.frame, self.getprofile, self.setprofile = sys._getframe, sys.getprofile, sys.setprofile


system: Any = System()


def as_text(path: Any) -> str:
    """Return a path or a word as a string, as `os.fsdecode` does."""
    path = system.fspath(path)
    return path if isinstance(path, str) else path.decode(ENCODING, "surrogateescape")


def absolute(path: Any) -> str:
    """Return the path from the root and without dots, as `os.path.abspath` does."""
    path = as_text(path)
    parts: list[str] = []
    for part in (path if path.startswith("/") else f"{system.getcwd()}/{path}").split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return "/" + "/".join(parts)


def resolved(path: str) -> str:
    """Return an absolute path with its links followed, as `os.path.realpath` does."""
    done, waiting, links = "", path.split("/"), 0
    while waiting and links < MOST_LINKS:
        folder, done = done, absolute(f"{done}/{waiting.pop(0)}")
        try:
            target = system.readlink(done)
        except OSError:
            continue
        done = "" if target.startswith("/") else folder
        waiting, links = target.split("/") + waiting, links + 1
    return done


def exists(path: str) -> bool:
    return bool(system.access(path, system.F_OK))


def frames() -> "Iterator[FrameType]":
    """Yield the frames of the stack, innermost first, from the first that is not in one of our modules."""
    frame = system.frame()
    while frame and frame.f_code.co_filename.startswith(HERE):
        frame = frame.f_back
    while frame:
        yield frame
        frame = frame.f_back


def write(descriptor: int, text: str) -> None:
    data = text.encode(ENCODING, "surrogateescape")
    while data:
        data = data[system.write(descriptor, data) :]


def open_to_append(path: str) -> int:
    return int(system.open(path, system.O_WRONLY | system.O_CREAT | system.O_APPEND, 0o600))


def append(path: str, text: str) -> None:
    """Add to a file. It is not kept open, since tests count and close descriptors."""
    descriptor = open_to_append(path)
    try:
        write(descriptor, text)
    finally:
        system.close(descriptor)


def quietly(action: "Callable[..., object]", *args: object) -> None:
    """Run the action, and let no error reach the watched code. An unexpected one marks the notes as incomplete."""
    try:
        try:
            action(*args)
        except (TypeError, ValueError):
            pass  # The watched call has arguments with which it will fail too.
        except Exception:
            system.mkdir(f"{RESULTS}/lost")  # This needs no free descriptor.
    except Exception:
        pass
