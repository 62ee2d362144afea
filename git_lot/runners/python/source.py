"""Test code inside Python source files: doctests, test functions, and what says how tests are loaded and run."""

import ast
import re
import tokenize
import warnings
from collections.abc import Container, Iterator
from importlib.util import decode_source
from io import BytesIO
from itertools import accumulate
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
TEST_SETTINGS = ("__test__", "TEST_RUNNER")
# As doctest reads it: from a prompt to the next blank line.
EXAMPLE = r"(?m)^[ \t]*>>>.*(?:\n[ \t]*\S.*)*"


def parse(source: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(str(error)) from None


def only_asserts(function: Function) -> bool:
    """Whether a function asserts something and returns nothing, as tests and their assertion helpers do."""
    asserts = False
    for node in ast.walk(function):
        if isinstance(node, ast.Return) and node.value:
            return False
        name = getattr(node, "attr", None) or getattr(node, "id", "")
        asserts |= isinstance(node, ast.Assert) or name.lower().startswith("assert")
        asserts |= name in ("raises", "fail")
    return asserts


def is_test(node: ast.AST) -> bool:
    """Whether this is a test function, or a class that has one."""
    if isinstance(node, ast.ClassDef):
        return any(map(is_test, node.body))
    return isinstance(node, Function) and node.name.startswith("test") and only_asserts(node)


def _is_test_code(node: ast.AST) -> bool:
    if isinstance(node, Function):
        is_fixture = any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list)
        is_hook = node.name.startswith("pytest_") or node.name == "load_tests"
        return is_fixture or is_hook or only_asserts(node)
    return is_test(node)


def code_names(module: ast.Module) -> set[str]:
    """The public functions and classes that are no tests, fixtures, hooks or assertion helpers."""
    definitions = [node for node in module.body if isinstance(node, Definition)]
    return {node.name for node in definitions if not node.name.startswith("_") and not _is_test_code(node)}


def has_assertion_helper(module: ast.Module) -> bool:
    return any(isinstance(node, Function) and only_asserts(node) for node in ast.walk(module))


class _Part(NamedTuple):
    """A test, or the place where a docstring stands or could stand."""

    name: str
    meaning: str  # the same whatever the layout and the prose; empty for a docstring with no examples
    start: int
    end: int
    opening: bytes = b""  # what must follow a docstring that is put where there is none


class _Source:
    def __init__(self, source: bytes, tests: Container[str] = ()) -> None:
        """`tests` names functions that count as tests even if they no longer assert anything."""
        self.module, self.tests = parse(source), tests
        # The parser counts columns in UTF-8, with no byte-order mark.
        self.text = decode_source(source).encode()
        self.lines = [0, 0, *accumulate(len(line) + 1 for line in self.text.split(b"\n"))]
        self.parts = [*self._docstring("", self.module), *self._parts_below("", self.module)]

    def _span(self, node: ast.stmt | ast.expr) -> tuple[int, int]:
        end = self.lines[node.end_lineno or node.lineno] + (node.end_col_offset or 0)
        if decorators := getattr(node, "decorator_list", None):
            return self.text.rindex(b"@", 0, self._span(decorators[0])[0]), end
        return self.lines[node.lineno] + node.col_offset, end

    def _docstring(self, name: str, owner: ast.Module | Definition) -> Iterator[_Part]:
        if not owner.body:
            return
        first, text = owner.body[0], ast.get_docstring(owner)
        start, end = self._span(first)
        if text is not None:
            yield _Part(f"{name}.__doc__", "\n\n".join(re.findall(EXAMPLE, text)), start, end)
            return
        before = self.text[self.text.rfind(b"\n", 0, start) + 1 : start]
        yield _Part(f"{name}.__doc__", "", start, start, opening=b"; " if before.strip() else b"\n" + before)

    def _parts_below(self, scope: str, parent: ast.AST) -> Iterator[_Part]:
        for node in ast.iter_child_nodes(parent):
            name = f"{scope}.{getattr(node, 'name', '')}"
            if isinstance(node, ast.ClassDef):
                yield from self._docstring(name, node)
                yield from self._parts_below(name, node)
            elif isinstance(node, Function):
                if is_test(node) or node.name == "load_tests" or name in self.tests:
                    yield _Part(name, ast.unparse(node), *self._span(node))
                else:
                    yield from self._docstring(name, node)
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in TEST_SETTINGS:
                yield _Part(f"{scope}.{ast.unparse(node.targets[0])}", ast.unparse(node), *self._span(node))
            elif not isinstance(node, ast.expr):
                yield from self._parts_below(scope, node)

    def edited(self, edits: list[tuple[_Part, bytes]]) -> bytes:
        pieces, at = [], 0
        for part, replacement in sorted(edits, key=lambda edit: (edit[0].start, edit[0].end)):
            pieces += [self.text[at : part.start], replacement]
            at = part.end
        return b"".join(pieces) + self.text[at:]


def split_tests(source: bytes) -> tuple[object, object]:
    parsed = _Source(source)
    tests = [part for part in parsed.parts if part.meaning]
    rest = parsed.edited([(part, b"") for part in parsed.parts])
    return sorted((part.name, part.meaning) for part in tests), rest.split()


def restore_tests(base: bytes, candidate: bytes) -> bytes:
    """The candidate's code with the base's tests. Those whose place is gone will show as missing."""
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
