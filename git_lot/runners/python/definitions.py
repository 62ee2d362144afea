"""The functions of a Python file, and what it does outside them, in a form that can be compared."""

import ast
import re
from collections.abc import Iterator
from copy import copy
from functools import cached_property, lru_cache
from typing import NamedTuple

from git_lot.runners.python.source import Function, parse

# Decorators that do nothing to other modules.
_PLAIN_DECORATOR = (
    r"(\w+\.)*(property|\w+method|[sg]etter|deleter|overload|final|override|dataclass|wraps"
    r"|\w*cache\w*|\w*contextmanager)\b"
)
_BLOCKS = (ast.If, ast.Try, ast.With)


class Definition:
    """A function with all that is nested in it, or a statement outside any."""

    def __init__(self, node: ast.stmt, owner: str, text: bytes) -> None:
        self.node, self.owner = node, owner  # `owner` is the classes around it, each followed by a dot
        self.is_function = isinstance(node, Function)
        self.decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        self.text = text

    @property
    def name(self) -> str:
        """Of a function or class, with the classes around it."""
        return self.owner + getattr(self.node, "name", "")

    @property
    def is_test(self) -> bool:
        is_named = getattr(self.node, "name", "").lower().startswith("test")
        return is_named and not any("fixture" in ast.dump(item) for item in self.decorators)

    @cached_property
    def head(self) -> tuple[str, ...] | None:
        """A function's name and decorators. None for any other, and if a cache may answer in place of a call."""
        decorators = [ast.dump(item) for item in self.decorators]
        is_cached = any("cache" in item for item in decorators)
        return (self.name, *decorators) if self.is_function and not is_cached else None

    @cached_property
    def _parts(self) -> list[ast.AST]:
        """Its syntax, without the statements that are definitions of their own."""
        if not isinstance(self.node, (ast.ClassDef, *_BLOCKS)):
            return [self.node]
        return [
            part
            for part in ast.iter_child_nodes(self.node)
            if not isinstance(part, ast.stmt | ast.ExceptHandler)
        ]

    def meaning(self, *, with_docstring: bool) -> tuple[str, ...]:
        """Return a value that stays the same when only layout or comments change."""
        parts = self._parts
        if isinstance(self.node, Function) and not (with_docstring or self.has_effect):
            body = self.node.body[1:] if ast.get_docstring(self.node, clean=False) else self.node.body
            parts = [self.node.args, *self.decorators, *body]
        return (self.name, type(self.node).__name__, *map(ast.dump, parts))

    @cached_property
    def mentions(self) -> set[str]:
        """The names that it uses. An attribute's is there twice: as it is, and after a dot."""
        found = set()
        for node in (node for part in self._parts for node in ast.walk(part)):
            match node:
                case ast.Attribute(attr=name):
                    found |= {name, f".{name}"}
                case ast.Name(id=name) | ast.arg(arg=name) | ast.alias(name=name):
                    found.add(name)
        return found

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @cached_property
    def bound(self) -> set[str]:
        """The names that it gives a value."""
        if isinstance(self.node, ast.Import | ast.ImportFrom):
            return {alias.asname or alias.name.partition(".")[0] for alias in self.node.names}
        if isinstance(self.node, Function | ast.ClassDef):
            return {self.node.name}
        names = (node for part in self._parts for node in ast.walk(part) if isinstance(node, ast.Name))
        return {name.id for name in names if isinstance(name.ctx, ast.Store)}

    @cached_property
    def has_effect(self) -> bool:
        """Whether loading it may do more than bind its names, such as register something with another module."""
        if isinstance(self.node, Function | ast.ClassDef):
            return not all(re.match(_PLAIN_DECORATOR, ast.unparse(item)) for item in self.decorators)
        is_plain = self.is_import or isinstance(self.node, (ast.Pass, ast.Raise, ast.Assert, *_BLOCKS))
        return not (is_plain or self.bound or self.is_docstring)

    @property
    def calls(self) -> bool:
        """Whether it is a statement that calls something as the module loads."""
        nodes = (node for part in self._parts for node in ast.walk(part))
        return not self.is_function and any(isinstance(node, ast.Call) for node in nodes)

    @property
    def is_docstring(self) -> bool:
        return isinstance(self.node, ast.Expr) and isinstance(self.node.value, ast.Constant)


def _flattened(body: list[ast.stmt], owner: str, lines: list[bytes]) -> Iterator[Definition]:
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            # One for each name, so that adding one changes no other.
            for alias in node.names:
                single = copy(node)
                single.names = [alias]
                yield Definition(single, owner, ast.unparse(single).encode())
            continue
        first = min(item.lineno for item in (node, *getattr(node, "decorator_list", ())))
        yield Definition(node, owner, b"\n".join(lines[first - 1 : node.end_lineno]))
        if isinstance(node, ast.ClassDef):
            yield from _flattened(node.body, f"{owner}{node.name}.", lines)
        elif isinstance(node, _BLOCKS) and not (
            isinstance(node, ast.If) and "__name__" in ast.dump(node.test)
        ):
            handled = [statement for handler in getattr(node, "handlers", ()) for statement in handler.body]
            inner = [*node.body, *handled, *getattr(node, "orelse", ()), *getattr(node, "finalbody", ())]
            yield from _flattened(inner, owner, lines)


@lru_cache(maxsize=64)
def definitions(source: bytes) -> list[Definition]:
    """Raises ValueError if this Python can't parse it."""
    return list(_flattened(parse(source).body, "", source.splitlines()))


class Difference(NamedTuple):
    edited: list[Definition]  # functions that differ only once they are called
    removed: list[Definition]  # the old versions of all other definitions that differ
    added: list[Definition]  # and the new ones

    @property
    def others(self) -> list[Definition]:
        return self.removed + self.added

    @property
    def whole_classes(self) -> set[str]:
        """The names of the classes that only one side has."""
        before, after = (
            {item.name for item in side if isinstance(item.node, ast.ClassDef)}
            for side in (self.removed, self.added)
        )
        return before ^ after


def difference(old: bytes, new: bytes, *, with_docstrings: bool) -> Difference:
    sides = definitions(old), definitions(new)
    shared = {(item.owner, item.text) for item in sides[0]} & {(item.owner, item.text) for item in sides[1]}
    before, after = (
        {
            item.meaning(with_docstring=with_docstrings): item
            for item in side
            if (item.owner, item.text) not in shared and (with_docstrings or not item.is_docstring)
        }
        for side in sides
    )
    removed = [item for meaning, item in before.items() if meaning not in after]
    added = [item for meaning, item in after.items() if meaning not in before]
    kept_heads = {item.head for item in removed} & {item.head for item in added} - {None}
    return Difference(
        [item for item in added if item.head in kept_heads],
        [item for item in removed if item.head not in kept_heads],
        [item for item in added if item.head not in kept_heads],
    )
