"""Timing of steps and processes, for `GIT_LOT_TRACE`. The command line supplies the listener that prints."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_listeners: list[Callable[[str, float], None]] = []


def listen(listener: Callable[[str, float], None]) -> None:
    """Have the listener called with each step's name and seconds when it ends, in that step's thread."""
    _listeners.append(listener)


@contextmanager
def traced(name: str) -> Iterator[None]:
    began = time.monotonic()
    try:
        yield
    finally:
        for listener in _listeners:
            listener(name, time.monotonic() - began)
