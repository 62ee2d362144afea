"""Rust source as nested lists of members: items, statements, fields and match arms, with their attributes.

tree-sitter parses it. Inside a macro there are only tokens and brackets to go by, and the same is true of a
file with syntax that is newer than the grammar, which is read as if it were a macro's argument.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

_COMMENTS = ("line_comment", "block_comment")
_LITERALS = ("string_literal", "raw_string_literal", "char_literal")
_TOKEN_LISTS = ("token_tree", "token_tree_pattern", "token_repetition")
_ENDS_AT_SEMICOLON = {b"use", b"const", b"static", b"let", b"type"}
_ENDS_AT_BRACE = {b"fn", b"impl", b"struct", b"enum", b"union", b"trait", b"mod"}
_BYTE_ORDER_MARK_AND_SHEBANG = rb"(?:\xef\xbb\xbf)?(?:#!/.*\n)?"
_MACRO_OPENING = b"m!{"


class Attribute(NamedTuple):
    """An attribute or a doc comment."""

    start: int
    end: int
    text: bytes
    words: list[bytes]  # those between the brackets; none for a comment

    @property
    def is_inner(self) -> bool:
        return self.text.startswith((b"#!", b"//!", b"/*!"))


def start_of(node: Node) -> int:
    return node.start_byte - len(_MACRO_OPENING)


def end_of(node: Node) -> int:
    return node.end_byte - len(_MACRO_OPENING)


def text_of(node: Node) -> bytes:
    return node.text or b""


def _comments_and_literals(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        if node.type in _COMMENTS or node.type in _LITERALS:
            yield node
        elif re.search(rb"[\"'/]", text_of(node)):
            pending += reversed(node.named_children)


def words_of(*nodes: Node) -> list[bytes]:
    """Return the tokens of these nodes, without comments or layout."""
    words = []
    split = re.compile(rb"[\w\x80-\xff]+|\S").findall
    for node in nodes:
        text, at = text_of(node), 0
        for special in _comments_and_literals(node):
            words += split(text[at : special.start_byte - node.start_byte])
            if special.type in _LITERALS:
                words.append(text_of(special).replace(b"\r\n", b"\n"))
            at = special.end_byte - node.start_byte
        words += split(text[at:])
    return words


def _is_bracketed(node: Node) -> bool:
    first = node.child(0) if node.child_count else None
    return node.type in _TOKEN_LISTS or (first is not None and first.type in ("(", "[", "{"))


class Member:
    """An item, statement, field or match arm, with its attributes."""

    def __init__(self) -> None:
        self.attributes: list[Attribute] = []
        self.nodes: list[Node] = []

    @property
    def start(self) -> int:
        return self.attributes[0].start if self.attributes else start_of(self.nodes[0])

    @property
    def end(self) -> int:
        return end_of(self.nodes[-1])

    @cached_property
    def words(self) -> list[bytes]:
        return words_of(*self.nodes)

    @cached_property
    def _outline(self) -> list[Node]:
        """Its tokens, with each pair of brackets as one node."""
        found, pending = [], self.nodes[::-1]
        while pending:
            node = pending.pop()
            if _is_bracketed(node) or not node.child_count or node.type in (*_COMMENTS, *_LITERALS):
                found.append(node)
            else:
                pending += reversed(node.children)
        return found

    @cached_property
    def head(self) -> list[bytes]:
        """Its words outside all brackets."""
        return words_of(*(node for node in self._outline if not _is_bracketed(node)))

    @cached_property
    def bodies(self) -> list["Body"]:
        return [Body(node) for node in self._outline if _is_bracketed(node)]

    @cached_property
    def name(self) -> bytes:
        """What it can be known by in another version of the file."""
        node = self.nodes[0]
        fields = ("trait", "type") if node.type == "impl_item" else ("name",)
        names = [text_of(child) for field in fields if (child := node.child_by_field_name(field))]
        if not names:
            return b" ".join(self.head)
        return b" ".join([node.type.encode(), *(name.partition(b"<")[0] for name in names)])

    def declared(self, keyword: bytes) -> str:
        """Return the name after a keyword such as `fn` or `mod`; empty if it has none."""
        if not any(keyword.split()[0] in text_of(node) for node in self.nodes):
            return ""
        pattern = rb"(?:^| )" + keyword + rb" (?:r # )?([\w\x80-\xff]+)"
        found = re.search(pattern, b" ".join(self.head))
        return found[1].decode(errors="replace") if found else ""


class Body:
    """A file, or what stands between a pair of brackets."""

    def __init__(self, node: Node, start: int | None = None, end: int | None = None) -> None:
        self.node = node
        self.start = start_of(node) + 1 if start is None else start
        self.end = end_of(node) - 1 if end is None else end

    @property
    def is_tokens(self) -> bool:
        return self.node.type in _TOKEN_LISTS

    @property
    def bracket(self) -> bytes:
        return text_of(self.node)[:1]

    @property
    def macro(self) -> bytes:
        """The name of the macro whose argument it is, if any."""
        bang = self.node.prev_sibling if self.is_tokens else None
        name = bang.prev_sibling if bang and bang.type == "!" else None
        return text_of(name).rpartition(b":")[2] if name else b""

    @cached_property
    def _parts(self) -> list[Attribute | Node]:
        nodes = self.node.children
        if self.node.type == "token_repetition":  # `$( ... ),*`
            nodes = nodes[2 : [node.type for node in nodes].index(")")]
        elif self.node.type != "source_file":
            nodes = nodes[1:-1]
        return list(_with_attributes(nodes))

    @cached_property
    def attributes(self) -> list[Attribute]:
        return [part for part in self._parts if isinstance(part, Attribute) and part.is_inner]

    @cached_property
    def members(self) -> list[Member]:
        members = [Member()]
        for part in self._parts:
            if isinstance(part, Node):
                if members[-1].nodes and self._begins_member(members[-1].nodes, part):
                    members.append(Member())
                members[-1].nodes.append(part)
            elif not part.is_inner:
                if members[-1].nodes:
                    members.append(Member())
                members[-1].attributes.append(part)
        return [member for member in members if member.nodes]

    def _begins_member(self, before: list[Node], node: Node) -> bool:
        last = before[-1]
        if node.type in (",", ";", "empty_statement"):
            return False
        if not self.is_tokens:
            return last.parent == self.node or node.parent != last.parent
        is_brace = last.type in _TOKEN_LISTS and text_of(last).startswith(b"{")
        if not is_brace and last.type != ",":
            return last.type == ";"
        words = {text_of(earlier) for earlier in before if not earlier.child_count}
        if words & _ENDS_AT_BRACE:
            return is_brace
        return not words & _ENDS_AT_SEMICOLON


def _attribute(*nodes: Node) -> Attribute:
    words = words_of(*nodes)
    inside = words[words.index(b"[") + 1 : -1] if words else []
    return Attribute(start_of(nodes[0]), end_of(nodes[-1]), b"".join(map(text_of, nodes)), inside)


def _with_attributes(nodes: list[Node]) -> Iterator[Attribute | Node]:
    """Yield the nodes, with attributes recognised and plain comments left out."""
    opening: list[Node] = []  # among tokens, the `#` or `#!` before an attribute's brackets
    for node in nodes:
        if node.type in _COMMENTS:
            if node.child_by_field_name("doc"):
                yield _attribute(node)
        elif node.type == "#" or (opening and node.type == "!"):
            opening.append(node)
        elif node.type.endswith("attribute_item") or (opening and text_of(node).startswith(b"[")):
            yield _attribute(*opening, node)
            opening = []
        elif text_of(node).startswith(b"#") and node.child_count:
            yield from _with_attributes(node.children)  # a match arm holds its own attributes
        else:
            yield from (*opening, node)
            opening = []


@cache
def _language() -> Language:
    return Language(tree_sitter_rust.language())


@lru_cache(maxsize=16)
def parse(source: bytes, *, as_tokens: bool = False) -> Body:
    """Return the file's body. Raises ValueError if a bracket, a string or a comment is never closed."""
    preamble = re.match(_BYTE_ORDER_MARK_AND_SHEBANG, source)
    start = preamble.end() if preamble else 0
    # Offsets are the same in both readings.
    text = b" " * start + source[start:] + b"\n"
    parser = Parser(_language())
    if not as_tokens:
        root = parser.parse(b" " * len(_MACRO_OPENING) + text).root_node
        return parse(source, as_tokens=True) if root.has_error else Body(root, start, len(source))
    root = parser.parse(_MACRO_OPENING + text + b"}").root_node
    tokens = root.descendant_for_byte_range(len(_MACRO_OPENING) - 1, len(_MACRO_OPENING) + len(text) + 1)
    if root.has_error or tokens is None or tokens.type != "token_tree":
        raise ValueError("a bracket, a string or a comment is never closed")
    return Body(tokens, start, len(source))


def is_rust(data: bytes) -> bool:
    return not Parser(_language()).parse(data).root_node.has_error
