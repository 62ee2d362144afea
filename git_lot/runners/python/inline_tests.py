"""Tells the tests inside a Python source file from its code: doctests, test functions and their settings."""

import ast
import re
import tokenize
from collections.abc import Container, Iterator
from importlib.util import decode_source
from io import BytesIO
from itertools import accumulate
from typing import NamedTuple

from git_lot.runners.python.source import Function, is_test, parse, statements

TEST_SETTINGS = ("__test__", "TEST_RUNNER")
# As doctest reads it: from a prompt to the next blank line.
EXAMPLE = r"(?m)^[ \t]*>>>.*(?:\n[ \t]*\S.*)*"


class _Part(NamedTuple):
    """A test, or the place where a docstring stands or could stand."""

    name: str
    meaning: str  # the same whatever the layout and the prose; empty for a docstring with no examples
    start: int
    end: int
    opening: bytes = b""  # what must follow a docstring that is put where there is none


class _Source:
    def __init__(self, source: bytes, tests: Container[str] = ()) -> None:
        """Find the file's parts. `tests` names functions that count as tests even if they assert nothing."""
        module = parse(source)
        # The parser counts columns in UTF-8, with no byte-order mark.
        self.text = decode_source(source).encode()
        self.lines = [0, 0, *accumulate(len(line) + 1 for line in self.text.split(b"\n"))]
        self.parts = [*self._docstring("", module), *self._parts_in(module, tests)]

    def _span(self, node: ast.stmt | ast.expr) -> tuple[int, int]:
        end = self.lines[node.end_lineno or node.lineno] + (node.end_col_offset or 0)
        if decorators := getattr(node, "decorator_list", None):
            return self.text.rindex(b"@", 0, self._span(decorators[0])[0]), end
        return self.lines[node.lineno] + node.col_offset, end

    def _docstring(self, name: str, owner: ast.Module | ast.ClassDef | Function) -> Iterator[_Part]:
        if not owner.body:
            return
        first, text = owner.body[0], ast.get_docstring(owner)
        start, end = self._span(first)
        if text is not None:
            yield _Part(f"{name}.__doc__", "\n\n".join(re.findall(EXAMPLE, text)), start, end)
            return
        before = self.text[self.text.rfind(b"\n", 0, start) + 1 : start]
        yield _Part(f"{name}.__doc__", "", start, start, opening=b"; " if before.strip() else b"\n" + before)

    def _parts_in(self, module: ast.Module, tests: Container[str]) -> Iterator[_Part]:
        for node, owner, _ in statements(module):
            name = f".{owner}{getattr(node, 'name', '')}"
            if isinstance(node, Function) and (is_test(node) or node.name == "load_tests" or name in tests):
                yield _Part(name, ast.unparse(node), *self._span(node))
            elif isinstance(node, Function | ast.ClassDef):
                yield from self._docstring(name, node)
            elif isinstance(node, ast.Assign) and (target := ast.unparse(node.targets[0])) in TEST_SETTINGS:
                yield _Part(name + target, ast.unparse(node), *self._span(node))

    def edited(self, edits: list[tuple[_Part, bytes]]) -> bytes:
        pieces, at = [], 0
        for part, replacement in sorted(edits, key=lambda edit: (edit[0].start, edit[0].end)):
            pieces += [self.text[at : part.start], replacement]
            at = part.end
        return b"".join(pieces) + self.text[at:]


def split_tests(source: bytes) -> tuple[object, object]:
    """Return what the tests mean, and the words of all the rest."""
    parsed = _Source(source)
    tests = [part for part in parsed.parts if part.meaning]
    rest = parsed.edited([(part, b"") for part in parsed.parts])
    return sorted((part.name, part.meaning) for part in tests), rest.split()


def restore_tests(base: bytes, candidate: bytes) -> bytes:
    """Return the candidate's code with the base's tests. Those whose place is gone will show as missing."""
    old = _Source(base)
    originals: dict[str, list[_Part]] = {}
    for part in old.parts:
        if part.meaning:
            originals.setdefault(part.name, []).append(part)
    new = _Source(candidate, originals)
    edits = []
    for part in new.parts:
        if part.name in originals:
            # A name may be defined again, as by an overload or a setter. The last original serves the rest.
            waiting = originals[part.name]
            original = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            if original.meaning != part.meaning:
                edits.append((part, old.text[original.start : original.end] + part.opening))
        elif part.meaning:
            edits.append((part, b'""'))
    restored = new.edited(edits).decode()
    if b"\r\n" in candidate:
        restored = restored.replace("\n", "\r\n")
    return restored.encode(tokenize.detect_encoding(BytesIO(candidate).readline)[0])
