"""The reader of Python source: its statements, and which of its functions are tests."""

import ast
import warnings
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
_Nested = ast.stmt | ast.ExceptHandler | ast.match_case


class Statement(NamedTuple):
    node: ast.stmt
    owner: str  # the classes around it, each followed by a dot
    branch: str  # the blocks around it, such as `If DEBUG orelse;`


def parse(source: bytes) -> ast.Module:
    """Parse the source. Raises ValueError if it has a mistake, or newer syntax than our Python knows."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(str(error)) from None


def parse_or_empty(source: bytes) -> ast.Module:
    try:
        return parse(source)
    except ValueError:
        return ast.Module([], [])


def own_syntax(node: ast.AST) -> list[ast.AST]:
    """Return the node's children, without the statements that are nested in it."""
    return [child for child in ast.iter_child_nodes(node) if not isinstance(child, _Nested)]


def statements(parent: ast.AST, owner: str = "", branch: str = "") -> Iterator[Statement]:
    """Yield each statement that lies outside any function, in order."""
    is_block = not isinstance(parent, ast.Module | ast.ClassDef)
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        nodes, inner = getattr(parent, field, ()), branch
        if nodes and is_block:
            inner += " ".join([type(parent).__name__, *map(ast.unparse, own_syntax(parent)), f"{field};"])
        for node in nodes:
            if isinstance(node, ast.stmt):
                yield Statement(node, owner, inner)
            if isinstance(node, ast.ClassDef):
                yield from statements(node, f"{owner}{node.name}.", inner)
            elif not isinstance(node, Function):
                yield from statements(node, owner, inner)


def only_asserts(function: Function) -> bool:
    """Return True if a function asserts something and returns nothing, as tests and their assertion helpers do."""
    asserts = False
    for node in ast.walk(function):
        if isinstance(node, ast.Return) and node.value:
            return False
        name = getattr(node, "attr", None) or getattr(node, "id", "")
        asserts |= isinstance(node, ast.Assert) or name.lower().startswith("assert")
        asserts |= name in ("raises", "fail")
    return asserts


def is_test(node: ast.AST) -> bool:
    """Return True for a test function, or a class that has one."""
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
    """Return the public functions and classes that are no tests, fixtures, hooks or assertion helpers."""
    definitions = [node for node in module.body if isinstance(node, Function | ast.ClassDef)]
    return {node.name for node in definitions if not node.name.startswith("_") and not _is_test_code(node)}


def has_assertion_helper(module: ast.Module) -> bool:
    return any(isinstance(node, Function) and only_asserts(node) for node in ast.walk(module))
