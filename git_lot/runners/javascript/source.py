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
        calls = (node for node in around if node.type == "call_expression")
        outer_calls = (call.text or b"" for call in calls if call.start_byte < found.start())
        is_method = around[-1].type == "property_identifier"
        # A subtest runs only if its parent does.
        is_subtest = is_method or any(re.match(_TEST_CALL, call) for call in outer_calls)
        titles.append((found["title"], not is_subtest and not re.search(rb"\\|\$\{", found["title"])))
    for name in names:
        matching = [can_pick for title, can_pick in titles if name.encode(errors="replace") in title]
        if not matching or not all(matching):
            return []
    return list(names)


def split_in_source(source: bytes) -> tuple[list[bytes], bytes]:
    """Return the `if (import.meta.vitest) {...}` statements at the top level, and the rest of the file."""
    blocks, rest, end = [], b"", 0
    for found, around in find_in_code(_IN_SOURCE, source):
        if found.start() < end:
            continue
        start, statement = 0, around[1]
        if around[0].has_error:
            # Syntax that is newer than the grammar can swallow what follows it, so begin again at this line.
            start = source.rfind(b"\n", 0, found.start()) + 1
            statement = parse(source[start:]).children[0]
        start, stop = start + statement.start_byte, start + statement.end_byte
        has_else = statement.child_by_field_name("alternative")
        if statement.has_error or (around[0].has_error and statement.type != "if_statement"):
            # The block itself has such syntax, so go by the layout: it ends with a brace that begins a line.
            start = source.rfind(b"\n", 0, found.start()) + 1
            closing = re.compile(rb"(?m)^\}(?! *else)").search(source, start)
            stop, has_else = closing.end() if closing else len(source), None
        if has_else or not re.match(rb"if\s*\(\s*%s\s*\)\s*\{" % _IN_SOURCE, source[start:stop]):
            raise ValueError("import.meta.vitest is used outside a plain `if` at the top level")
        blocks.append(source[start:stop].replace(b"\r\n", b"\n"))
        rest, end = rest + source[end:start], stop
    return blocks, (rest + source[end:]).rstrip()


def restore_in_source(base: bytes, candidate: bytes) -> bytes:
    """Return the candidate's code with the base's in-source tests."""
    (original, _), (current, code) = split_in_source(base), split_in_source(candidate)
    return candidate if original == current else b"\n".join((code, *original, b""))
