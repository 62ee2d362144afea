"""Parsing JavaScript and TypeScript. tree-sitter is loaded only when there is source to read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_NOT_CODE = ("comment", "string_fragment", "regex_pattern", "jsx_text")


def parse(source: bytes) -> Node:
    """Return the root of the syntax tree. What the grammar doesn't know becomes an error node."""
    from tree_sitter import Language, Parser
    from tree_sitter_typescript import language_tsx, language_typescript

    with_jsx = Parser(Language(language_tsx())).parse(source).root_node
    if not with_jsx.has_error:
        return with_jsx
    # `<T>value` is a cast only where there is no JSX.
    without_jsx = Parser(Language(language_typescript())).parse(source).root_node
    return with_jsx if without_jsx.has_error else without_jsx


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
