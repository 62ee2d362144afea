"""Parsing JavaScript and TypeScript. tree-sitter is loaded only when there is source to read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_NOT_CODE = ("comment", "string_fragment", "regex_pattern", "jsx_text")
_TYPE_OF_MODULE = rb"""(?<=<)typeof import\(["'][\w@./:~-]+["']\)"""


def parse(source: bytes) -> Node:
    """Return the root of the syntax tree. What the grammar doesn't know becomes an error node."""
    from tree_sitter import Language, Parser
    from tree_sitter_typescript import language_tsx, language_typescript

    # The grammar lacks Vitest's usual `f<typeof import("a")>()`, so it is given a name of the same length.
    source = re.sub(_TYPE_OF_MODULE, lambda found: b"_" * len(found[0]), source)
    may_have_jsx = b"</" in source or b"/>" in source
    with_jsx = Parser(Language(language_tsx())).parse(source).root_node if may_have_jsx else None
    if with_jsx and not with_jsx.has_error:
        return with_jsx
    # In this grammar, `<T>value` is a cast.
    without_jsx = Parser(Language(language_typescript())).parse(source).root_node
    return with_jsx if with_jsx and without_jsx.has_error else without_jsx


def find_in_code(pattern: bytes, source: bytes) -> Iterator[tuple[re.Match[bytes], list[Node]]]:
    """Yield each match that begins in code, not in a comment or literal, with the nodes around it, outermost first."""
    root = None
    for found in re.finditer(pattern, source):
        root = root or parse(source)
        token = root.descendant_for_byte_range(found.start(), found.start() + 1)
        if token and token.type not in _NOT_CODE:
            nodes = [token]
            while parent := nodes[0].parent:
                nodes.insert(0, parent)
            yield found, nodes
