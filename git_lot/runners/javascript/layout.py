"""What a JavaScript file means, apart from its layout and comments."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from git_lot.runners.javascript.syntax import parse

_LITERAL = r"string|regex|template_(string|literal_type)|jsx_.*"  # all of their text counts
_STATEMENT = r".*_(statement|declaration|definition|signature)"
_PRAGMA = rb"@|///|\b(eslint|istanbul|[cv]8|node:coverage)\b"
# What follows these words can belong to them, or not, by a line break or a semicolon. The grammar may miss that.
_PREFIXES = (
    b"return throw break continue yield async let using get set static accessor "
    b"type interface namespace module declare abstract readonly public private protected override"
).split()


def meaning(source: bytes) -> Iterator[object]:
    """Yield all of the source that is not layout."""
    root = parse(source)
    if root.has_error:
        raise ValueError("the file can't be parsed")
    pending, previous, end = [root], b"", 0
    while pending:
        node = pending.pop()
        if re.fullmatch(_STATEMENT, node.type):
            yield node.type  # in place of semicolons
        if node.child_count and not re.fullmatch(_LITERAL, node.type):
            pending += reversed(_parts_that_count(node))
            continue
        gap, text = source[end : node.start_byte], source[node.start_byte : node.end_byte]
        # A pragma holds for the next line, and a slash may begin a regular expression that the grammar missed.
        if re.search(_PRAGMA, gap):
            yield gap, source[node.start_byte :].partition(b"\n")[0]
        elif text == b"/":
            yield source[node.start_byte :].partition(b"\n")[0]
        if (previous in _PREFIXES and text != b"}") or text in (b"++", b"--"):
            yield b"\n" in gap, b";" in gap
        yield _in_plain_quotes(text) if node.type == "string" else text
        previous, end = text, node.end_byte
    if re.search(_PRAGMA, source[end:]):
        yield source[end:]


def _in_plain_quotes(string: bytes) -> bytes:
    return b'"%s"' % re.sub(rb"""(\\[^'"])|\\(['"])""", rb"\1\2", string[1:-1])


def _parts_that_count(node: Node) -> list[Node]:
    """Return the children, less comments and the punctuation that formatters add or remove."""
    holds_statements = node.type in ("program", "statement_block")
    left_out = ("comment", ";", "empty_statement") if holds_statements else ("comment", ";")
    parts = [child for child in node.children if child.type not in left_out]
    match [part.type for part in parts]:
        case ["(", "required_parameter", ")"] if re.fullmatch(rb"[\w$]+", parts[1].text or b""):
            return [parts[1]] if node.parent and node.parent.type == "arrow_function" else parts
        case [*_, last_item, ",", ")" | "]" | "}"] if last_item not in (",", "["):
            return [*parts[:-2], parts[-1]]
    return parts
