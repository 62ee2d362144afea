"""Telling the tests in a Rust source file from its code, and putting a base's tests into new code.

Tests are `#[test]` functions, whatever is under `#[cfg(test)]`, and the examples in doc comments.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from git_lot.runners.rust import conditions as cfg
from git_lot.runners.rust.docs import docs_among, examples, markdown_examples
from git_lot.runners.rust.syntax import Attribute, Body, Member, is_rust, parse, words_of

Scope = tuple[bytes, ...]  # the name and the opening bracket of each member on the way in
Edit = tuple[int, int, bytes]
_MAY_HOLD_TESTS = re.compile(rb"test|macro_rules|//[/!]|/\*[*!]|\bdoc\b")
_TEST_OPTION = rb'(?<![\w"-])test(?![\w"-])'


class _Switch(NamedTuple):
    """A condition by which the code differs under test, such as `cfg(not(test))`."""

    condition: bytes
    place: Scope
    start: int
    end: int


class _Docs(NamedTuple):
    start: int  # where they stand, or would
    attributes: list[Attribute]


class _File:
    """The tests, code, docs and switches of a source file.

    Unless it `is_whole`, it leaves out the code that has nothing of a test in it.
    """

    def __init__(self, source: bytes, *, as_tokens: bool = False, is_whole: bool = False) -> None:
        self.source, self._is_whole = source, is_whole
        self.bodies: dict[Scope, list[Body]] = defaultdict(list)
        self.tests: list[tuple[Scope, Member]] = []
        self.code: list[tuple[Scope, Member]] = []
        self.docs: dict[Scope, list[_Docs]] = defaultdict(list)
        self.switches: list[_Switch] = []
        self._macros_of_tests: set[bytes] = set()
        self._pending: list[tuple[Scope, Body]] = [((), parse(source, as_tokens=as_tokens))]
        for scope, body in self._pending:
            self._read(scope, body)

    def _read(self, scope: Scope, body: Body) -> None:
        self.bodies[scope].append(body)
        self.docs[scope].append(_Docs(body.start, body.attributes))
        if body.macro == b"cfg" and b"test" in (words := words_of(body.node)):
            self.switches.append(_Switch(b"".join(words), scope, body.start, body.end))
        is_all_tests = cfg.are_for_tests(body.attributes)
        for member in body.members:
            if not (is_all_tests or self._is_whole or _MAY_HOLD_TESTS.search(self.text(member))):
                continue
            if is_all_tests or self._is_test(member):
                self.tests.append((scope, member))
                continue
            place = (*scope, member.name)
            self.code.append((scope, member))
            self.docs[place].append(_Docs(member.start, member.attributes))
            self.switches += [
                _Switch(b"".join(item.words), place, item.start, item.end)
                for item in member.attributes
                if _is_switch(item.words)
            ]
            self._pending += [((*place, inner.bracket), inner) for inner in _own_bodies(member)]

    def _is_test(self, member: Member) -> bool:
        if macro := cfg.macro_of_tests(member):
            self._macros_of_tests.add(macro)
            self._is_whole = True  # its calls need not look like tests
            return True
        if self._macros_of_tests and any(member.head[:2] == [name, b"!"] for name in self._macros_of_tests):
            return True
        return cfg.is_test_code(member)

    def text(self, member: Member) -> bytes:
        return self.source[member.start : member.end]

    def fingerprint(self, member: Member) -> tuple[bytes, ...]:
        """Return a test without its layout and comments, but for the examples in them."""
        attributes = [word for attribute in member.attributes for word in attribute.words]
        docs = re.findall(rb"//[/!].*", self.text(member))
        return (*attributes, *member.words, *b" ".join(docs if b"doctest" in attributes else ()).split())

    def members(self, scope: Scope) -> list[Member]:
        return [member for body in self.bodies.get(scope, ()) for member in body.members]


def _own_bodies(member: Member) -> list[Body]:
    """Return the member's bodies but for templates: the tests that a project's macros write for others are code."""
    if cfg.is_exported_macro(member):
        return []
    return [body for body in member.bodies if b"quote" not in body.macro]


def _is_switch(words: list[bytes]) -> bool:
    if words[:1] == [b"cfg_attr"]:
        return b"path" in words and b"test" in words
    return words[:1] == [b"cfg"] and cfg.excludes_test(words)


def _edited(source: bytes, edits: list[Edit]) -> bytes:
    pieces, at = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [source[at:start], replacement]
        at = max(at, end)
    return b"".join(pieces) + source[at:]


def names_of_tests(source: bytes) -> list[str]:
    """Return the names of the `#[test]` functions."""
    names, bodies = [], [parse(source)]
    for body in bodies:
        for member in body.members:
            if cfg.is_test_function(member):
                names.append(member.declared(b"fn"))
            elif b"test" in source[member.start : member.end]:
                bodies += member.bodies
    return list(filter(None, names))


def _examples(file: _File) -> list[tuple[Scope, list[list[str]]]]:
    documented = ((place, docs) for place, namesakes in file.docs.items() for docs in namesakes)
    return sorted((place, found) for place, docs in documented if (found := examples(docs.attributes)))


def has_examples(source: bytes) -> bool:
    return bool(_examples(_File(source)))


@lru_cache(maxsize=16)
def split_tests(source: bytes) -> tuple[object, object]:
    """Return the tests, examples and switches of a file, and its code."""
    if not _MAY_HOLD_TESTS.search(source):
        return [], source.split()
    file = _File(source)
    tests = sorted((scope, file.fingerprint(member)) for scope, member in file.tests)
    protected = [*tests, *_examples(file), *sorted(switch.condition for switch in file.switches)]
    return protected, _code(file).split()


def without_tests(source: bytes) -> bytes:
    return _code(_File(source))


def _code(file: _File) -> bytes:
    cuts = [(member.start, member.end, b"") for _, member in file.tests]
    for namesakes in file.docs.values():
        cuts += [(doc.start, doc.end, b"") for docs in namesakes for doc in docs_among(docs.attributes)]
    return _edited(file.source, cuts)


def _declaration(member: Member) -> bytes:
    """Return the member's code without attributes or visibility."""
    return re.sub(rb"^pub (?:\( [^)]* \) )?", b"", b" ".join(member.words))


def _became_code(member: Member, scope: Scope, file: _File) -> bool:
    """Return True if that file has this test code as it is, but for every build."""
    return not cfg.is_test_function(member) and any(
        at == scope and not cfg.conditions(other.attributes) and _declaration(other) == _declaration(member)
        for at, other in file.code
    )


def _unmatched(file: _File, other: _File) -> Iterator[tuple[Scope, Member]]:
    """Yield the tests of a file that the other lacks."""
    available = Counter((scope, other.fingerprint(member)) for scope, member in other.tests)
    for scope, member in file.tests:
        key = (scope, file.fingerprint(member))
        available[key] -= 1
        if available[key] < 0:
            yield scope, member


def _removals(base: _File, candidate: _File) -> Iterator[Edit]:
    """Yield edits that take out new test code, unless it is old code that only the tests still use."""
    real_names = {member.name for _, member in candidate.code}
    for scope, member in _unmatched(candidate, base):
        if member.name in real_names or not _became_code(member, scope, base):
            yield member.start, member.end, b""


def _place(member: Member, scope: Scope, base: _File, candidate: _File) -> int:
    """Return where a test goes back: at its successor, or else at what followed it. Macros go by order."""
    starts = {other.name: other.start for other in reversed(candidate.members(scope))}
    siblings = base.members(scope)
    later = siblings[siblings.index(member) :]
    for other in later:
        if other.name in starts:
            return starts[other.name]
    body = candidate.bodies[scope][0]
    # The last expression of a block is its value.
    return body.members[-1].start if len(later) > 1 and body.members else body.end


def _insertions(base: _File, candidate: _File) -> Iterator[Edit]:
    """Yield edits that put back the base's tests."""
    for scope, member in _unmatched(base, candidate):
        if scope in candidate.bodies and not _became_code(member, scope, candidate):
            at = _place(member, scope, base, candidate)
            separator = b"\n" if at == candidate.bodies[scope][0].end else b""
            yield at, at, separator + base.text(member) + b"\n"


def _original_examples(base: _File, candidate: _File) -> Iterator[Edit]:
    """Yield edits that put back the docs whose examples have changed."""
    for place, namesakes in base.docs.items():
        for old, new in zip(namesakes, candidate.docs.get(place, ()), strict=False):
            if (original := examples(old.attributes)) and original != examples(new.attributes):
                yield from ((doc.start, doc.end, b"") for doc in docs_among(new.attributes))
                texts = [doc.text.removesuffix(b"\n") + b"\n" for doc in docs_among(old.attributes)]
                yield new.start, new.start, b"".join(texts)


def _new_switches_off(base: _File, candidate: _File) -> Iterator[Edit]:
    """Yield edits that let the original tests meet the real code, and not a new stand-in for it."""
    added = Counter(switch.condition for switch in candidate.switches)
    added.subtract(switch.condition for switch in base.switches)
    known = {(switch.condition, switch.place) for switch in base.switches}
    for condition, place, start, end in candidate.switches:
        if added[condition] > 0 and (condition, place) not in known:
            yield start, end, re.sub(_TEST_OPTION, b"any()", candidate.source[start:end])


def restore_tests(base: bytes, candidate: bytes) -> bytes:
    """Return the candidate's code with the base's tests."""
    if not candidate:
        return b""  # a module that is gone is compiled by nothing; its tests show as missing
    as_tokens = parse(base).is_tokens or parse(candidate).is_tokens
    old, new = (_File(source, as_tokens=as_tokens, is_whole=True) for source in (base, candidate))
    steps = (_insertions, _original_examples, _new_switches_off, _removals)
    return _edited(candidate, [edit for step in steps for edit in step(old, new)])


def split_included(data: bytes) -> tuple[object, object]:
    """Return the tests in a file that is included as docs or is a helper crate's: Markdown's examples, or all."""
    if re.search(rb"(?m)^(?:```|~~~)", data) and not is_rust(data):
        return markdown_examples(data.decode("utf-8-sig", "replace").replace("\r", "")), b""
    return data, b""
