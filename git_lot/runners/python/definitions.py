"""The functions of a Python file, and what it does outside them, in a form that can be compared."""

import ast
import re
from copy import copy
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import NamedTuple

from git_lot.runners.python.source import Function, Statement, own_syntax, parse, statements

# Decorators that do nothing to other modules.
_PLAIN_DECORATOR = (
    r"(\w+\.)*(property|\w+method|[sg]etter|deleter|overload|final|override|dataclass|wraps"
    r"|\w*cache\w*|\w*contextmanager)\b"
)
_PLAIN_STATEMENT = ast.Pass | ast.Break | ast.Continue | ast.Raise | ast.Assert | ast.If | ast.Try | ast.With


class Definition:
    """A function with all that is nested in it, or a statement outside any."""

    def __init__(self, statement: Statement, text: bytes) -> None:
        node, self.owner, self.branch = statement
        self.node, self.text = node, text
        self.name = self.owner + getattr(node, "name", "")  # of a function or class
        self.decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        self.is_function = isinstance(node, Function)
        self.is_import = isinstance(node, ast.Import | ast.ImportFrom)
        self.is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        self._runs_on_import = "If __name__ == '__main__' body;" not in self.branch
        # The statements in a class or block are definitions of their own.
        is_block = not self.is_function and (hasattr(node, "body") or isinstance(node, ast.Match))
        self._syntax: list[ast.AST] = own_syntax(node) if is_block else [node]

    @property
    def is_named_as_test(self) -> bool:
        is_named = getattr(self.node, "name", "").lower().startswith("test")
        return is_named and not any("fixture" in ast.dump(item) for item in self.decorators)

    @cached_property
    def head(self) -> tuple[str, ...] | None:
        """A function's place, name and decorators. None for any other, and if a cache may answer for a call."""
        decorators = [ast.dump(item) for item in self.decorators]
        is_cached = any("cache" in item for item in decorators)
        return (self.branch, self.name, *decorators) if self.is_function and not is_cached else None

    def meaning(self, *, with_docstring: bool) -> tuple[str, ...]:
        """Return a value that stays the same when only layout or comments change."""
        parts = self._syntax
        if isinstance(self.node, Function) and not (with_docstring or self.has_effect):
            body = self.node.body[1:] if ast.get_docstring(self.node, clean=False) else self.node.body
            parts = [self.node.args, *self.decorators, *body]
        return (self.branch, self.name, type(self.node).__name__, *map(ast.dump, parts))

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return [node for part in self._syntax for node in ast.walk(part)]

    @cached_property
    def mentions(self) -> set[str]:
        """The names that it uses. An attribute's is there twice: as it is, and after a dot."""
        found = set()
        for node in self._nodes:
            match node:
                case ast.Attribute(attr=name):
                    found |= {name, f".{name}"}
                case ast.Name(id=name) | ast.arg(arg=name) | ast.alias(name=name):
                    found.add(name)
        return found

    @cached_property
    def bound(self) -> set[str]:
        """The names that it gives a value."""
        if isinstance(self.node, ast.Import | ast.ImportFrom):
            return {alias.asname or alias.name.partition(".")[0] for alias in self.node.names}
        if isinstance(self.node, Function | ast.ClassDef):
            return {self.node.name}
        return {
            node.id for node in self._nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }

    @cached_property
    def has_effect(self) -> bool:
        """True if importing it may do more than bind its names, such as register something with another module."""
        if isinstance(self.node, Function | ast.ClassDef):
            return not all(re.match(_PLAIN_DECORATOR, ast.unparse(item)) for item in self.decorators)
        is_plain = self.is_import or self.is_docstring or isinstance(self.node, _PLAIN_STATEMENT)
        return self._runs_on_import and not (is_plain or self.bound)

    @property
    def calls_on_import(self) -> bool:
        is_run = self._runs_on_import and not self.is_function
        return is_run and any(isinstance(node, ast.Call) for node in self._nodes)


@lru_cache(maxsize=64)
def definitions(source: bytes) -> list[Definition]:
    """Return the source's definitions in order. Raises ValueError if this Python can't parse it."""
    found, lines = [], source.splitlines()
    for statement in statements(parse(source)):
        node = statement.node
        if isinstance(node, ast.Import | ast.ImportFrom):
            # One for each name, so that adding one changes no other.
            for alias in node.names:
                single = copy(node)
                single.names = [alias]
                found.append(Definition(statement._replace(node=single), ast.unparse(single).encode()))
        else:
            first = min(item.lineno for item in (node, *getattr(node, "decorator_list", ())))
            found.append(Definition(statement, b"\n".join(lines[first - 1 : node.end_lineno])))
    return found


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
    """Compare two versions of a source. A definition that has moved counts as removed and added."""
    before, after = (
        [item for item in definitions(source) if with_docstrings or not item.is_docstring]
        for source in (old, new)
    )
    unedited = {item.text for item in before} & {item.text for item in after}

    def key(item: Definition) -> object:
        is_unedited = item.text in unedited  # Its text is then quicker to compare.
        return (
            (item.owner, item.branch, item.text)
            if is_unedited
            else item.meaning(with_docstring=with_docstrings)
        )

    removed, added = [], []
    matcher = SequenceMatcher(None, list(map(key, before)), list(map(key, after)), autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            removed += before[old_start:old_end]
            added += after[new_start:new_end]
    kept_heads = {item.head for item in removed} & {item.head for item in added} - {None}
    return Difference(
        [item for item in added if item.head in kept_heads],
        [item for item in removed if item.head not in kept_heads],
        [item for item in added if item.head not in kept_heads],
    )
