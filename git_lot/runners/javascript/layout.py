"""What a JavaScript file means, apart from its layout and comments."""

import re
from collections.abc import Iterator

from git_lot.runners.javascript.source import BEFORE_REGEX, tokens_of

_VALUE_END = rb"""[\w$\x80-\xff"'`)\]}]\Z"""
_CLOSERS = (b")", b"]", b"}")
_JAVASCRIPT_PRAGMA = rb"@|///|\b(eslint|istanbul|[cv]8|node:coverage)\b"
_JAVASCRIPT_HEADS = (b"if", b"for", b"while", b"with", b"await")
# What follows these words can belong to them, or not, by a line break or a semicolon.
_JAVASCRIPT_PREFIXES = (
    b"return throw break continue yield await async else do let using get set static accessor "
    b"type interface namespace module declare abstract readonly public private protected override"
).split()


def meaning(source: bytes) -> Iterator[object]:
    """Yield all of the source that is not layout."""
    tokens = tokens_of(source)
    words = [*(token.text for token in tokens), b"", b"", b""]  # The blanks also stand before the first.
    for index, token in enumerate(tokens):
        before, text, after = words[index - 1], token.text, words[index + 1]
        gap = source[tokens[index - 1].end if index else 0 : token.start]
        may_be_jsx = text == b"<" and before in (*BEFORE_REGEX, b"", b"default", b"yield", b"await")
        if may_be_jsx or text in (b"'", b'"', b"`"):
            raise ValueError("text can't be told from code")
        # A pragma holds for the next line, and a slash may begin a regular expression that the lexer missed.
        if re.search(_JAVASCRIPT_PRAGMA, gap):
            yield gap, source[token.start :].partition(b"\n")[0]
        elif text == b"/":
            yield source[token.start :].partition(b"\n")[0]
        if _does_gap_count(before, gap, text):
            yield "gap"

        opener = tokens[index - 1].opener if before == b")" else None
        is_empty_body = opener is not None and words[opener - 1] in _JAVASCRIPT_HEADS
        is_optional_semicolon = text == b";" and not is_empty_body and _can_part_statements(before, after)
        is_last_comma = text == b"," and after in _CLOSERS and before not in (b",", b"[")
        opens_one_parameter = text == b"(" and words[index + 2 : index + 4] == [b")", b"=>"]
        closes_one_parameter = text == b")" and token.opener == index - 2 and after == b"=>"
        if text[:1] in b"'\"":
            yield "string", re.sub(rb"""(\\[^'"])|\\(['"])""", rb"\1\2", text[1:-1])
        elif not (is_optional_semicolon or is_last_comma or opens_one_parameter or closes_one_parameter):
            yield text
    if tokens and re.search(_JAVASCRIPT_PRAGMA, ending := source[tokens[-1].end :]):
        yield ending


def _does_gap_count(before: bytes, gap: bytes, after: bytes) -> bool:
    """Return True if the JavaScript could mean something else without this space or line break."""
    if before == after and after in (b"+", b"-"):
        return bool(gap)
    if b"\n" not in gap or after in _CLOSERS:
        return False
    may_be_postfix = after in (b"+", b"-", b"!") and re.search(_VALUE_END, before)
    return before in _JAVASCRIPT_PREFIXES or bool(may_be_postfix)


def _can_part_statements(before: bytes, after: bytes) -> bool:
    """Return True if these JavaScript tokens are in separate statements even with no semicolon between."""
    if after in (b"}", b""):
        return True
    is_value = before not in _JAVASCRIPT_PREFIXES and re.search(_VALUE_END, before)
    return bool(is_value and re.match(rb"""[\w$'"]""", after))
