"""The tests in JavaScript and TypeScript source: their titles, and Vitest's in-source blocks."""

import re
from collections.abc import Sequence

from git_lot.runners.javascript.syntax import find_in_code, parse

_TEST, _SUITE = rb"it|test|specify", rb"describe|suite|context"
_MODIFIERS = rb"(?:\s*\.\s*(?:only|skip|todo|concurrent|sequential|failing|fails))*"
_TEST_CALL = rb"(?<![\w$.])(%s)%s\s*\(\s*" % (_TEST, _MODIFIERS)
_TITLE = rb"""(?=(?P<quote>["'`])(?P<title>(?:\\(?s:.)|[^\\])*?)(?P=quote))"""
_TITLED_CALL = rb"(?<![\w$])(?:%s|%s)%s\s*\(\s*%s" % (_TEST, _SUITE, _MODIFIERS, _TITLE)  # also `t.test("a"`
_IN_SOURCE = rb"import\s*\.\s*meta\s*\.\s*vitest\b"


def names_for_a_test(source: bytes) -> list[str]:
    """Return those of `it`, `test` and `specify` by which the file declares tests."""
    return sorted({found[1].decode() for found, _ in find_in_code(_TEST_CALL + _TITLE, source)})


def titles_to_run(source: bytes, names: Sequence[str]) -> list[str]:
    """Return the names if a pattern of them picks every test that they stand for; else none, for the whole file."""
    if not names or parse(source).has_error:
        return []
    titles = []
    for found, around in find_in_code(_TITLED_CALL, source):
        outer = [
            node for node in around if node.type == "call_expression" and node.start_byte < found.start()
        ]
        # A subtest runs only if its parent does.
        is_subtest = around[-1].type == "property_identifier" or any(
            re.match(_TEST_CALL, call.text or b"") for call in outer
        )
        titles.append((found["title"], not is_subtest and not re.search(rb"\\|\$\{", found["title"])))
    for name in names:
        matching = [can_pick for title, can_pick in titles if name.encode(errors="replace") in title]
        if not matching or not all(matching):
            return []
    return list(names)


def split_in_source(source: bytes) -> tuple[list[bytes], bytes]:
    """Return the `if (import.meta.vitest) {...}` statements at the top level, and the rest of the file."""
    blocks, rest, end = [], b"", 0
    for found, (_, statement, *_) in find_in_code(_IN_SOURCE, source):
        if found.start() < end:
            continue
        text = source[statement.start_byte : statement.end_byte]
        if not re.match(rb"if\s*\(\s*%s\s*\)\s*\{" % _IN_SOURCE, text) or statement.child_by_field_name(
            "alternative"
        ):
            raise ValueError("import.meta.vitest is used outside a plain `if` at the top level")
        blocks.append(text.replace(b"\r\n", b"\n"))
        rest, end = rest + source[end : statement.start_byte], statement.end_byte
    return blocks, (rest + source[end:]).rstrip()


def restore_in_source(base: bytes, candidate: bytes) -> bytes:
    """Return the candidate's code with the base's in-source tests."""
    (original, _), (current, code) = split_in_source(base), split_in_source(candidate)
    return candidate if original == current else b"\n".join((code, *original, b""))
