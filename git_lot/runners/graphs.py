"""Following what one thing needs: a make target, a task, an import or a config."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_Node = TypeVar("_Node")


def with_needs(starts: Iterable[_Node], needs_of: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """Return the starts and all that they need, each once and after its own needs. Cycles do no harm."""
    seen: set[_Node] = set()
    finished: list[_Node] = []
    waiting = list(starts)[::-1]
    while waiting:
        node = waiting[-1]
        if node in seen:
            finished.append(waiting.pop())
        else:
            seen.add(node)
            waiting += [need for need in needs_of(node) if need not in seen][::-1]
    return list(dict.fromkeys(finished))
