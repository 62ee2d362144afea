"""Test code inside Rust source files: `#[cfg(test)]` items and `#[test]` functions, at module level."""

import re
from collections.abc import Iterator

from git_lot.runners.rust_syntax import Body, Member, parse

TEST_ATTRIBUTE = rb"(?:\w+::)*(?:rs)?test(?:\(.*\))?"
TEST_CONDITION = rb"cfg\((?:test|all\((?:[^()]*,)?test(?:,.*)?\))\)"
Scope = tuple[str, ...]


def _has(member: Member, pattern: bytes) -> bool:
    return any(re.fullmatch(pattern, b"".join(attribute.words)) for attribute in member.attributes)


def _is_test(member: Member) -> bool:
    return _has(member, TEST_ATTRIBUTE) or _has(member, TEST_CONDITION)


def _modules(body: Body, scope: Scope = ()) -> Iterator[tuple[Scope, Body]]:
    yield scope, body
    for member in body.members:
        if member.bodies and (name := member.declared(b"mod")) and not _is_test(member):
            yield from _modules(member.bodies[-1], (*scope, name))


def _tests(file: Body) -> list[tuple[Scope, Member]]:
    return [(scope, member) for scope, body in _modules(file) for member in body.members if _is_test(member)]


def _edited(source: bytes, edits: list[tuple[int, int, bytes]]) -> bytes:
    pieces, at = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [source[at:start], replacement]
        at = end
    return b"".join(pieces) + source[at:]


def names_of_tests(source: bytes) -> list[str]:
    """The names of the `#[test]` functions."""
    names, bodies = [], [parse(source)]
    for body in bodies:
        for member in body.members:
            if _has(member, TEST_ATTRIBUTE):
                names.append(member.declared(b"fn"))
            else:
                bodies += member.bodies
    return list(filter(None, names))


def split_tests(source: bytes) -> tuple[object, object]:
    tests = _tests(parse(source)) if b"test" in source else []
    rest = _edited(source, [(member.start, member.end, b"") for _, member in tests])
    codes = [
        (scope, [item.words for item in member.attributes if item.words], member.words)
        for scope, member in tests
    ]
    return sorted(codes), rest.split()


def restore_tests(base: bytes, candidate: bytes) -> bytes:
    """The candidate's code with the base's tests, each in its successor's place, since macros go by order."""
    if not candidate:
        return b""  # a module that is gone is compiled by nothing; its tests show as missing
    as_tokens = parse(base).is_tokens or parse(candidate).is_tokens
    old, new = parse(base, as_tokens=as_tokens), parse(candidate, as_tokens=as_tokens)
    originals: dict[tuple[Scope, bytes], bytes] = {}
    for scope, member in _tests(old):
        key = (scope, member.name)
        originals[key] = b"\n".join(filter(None, (originals.get(key), base[member.start : member.end])))
    edits = [
        (member.start, member.end, originals.pop((scope, member.name), b"")) for scope, member in _tests(new)
    ]
    ends = {scope: body.end for scope, body in _modules(new)}
    edits += [
        (ends[scope], ends[scope], b"\n" + code + b"\n")
        for (scope, _), code in originals.items()
        if scope in ends
    ]
    return _edited(candidate, edits)
