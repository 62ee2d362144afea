"""What a Python file means, apart from its layout and comments."""

import ast
import re
from collections.abc import Iterator

from git_lot.runners.python.source import parse

_PYTHON_PRAGMA = rb"(?m)^.*#\s*(?:type|pyright|mypy|ty|pragma|[ENRW]):.*"


def meaning(source: bytes) -> Iterator[object]:
    """Yield all of the source that is not layout."""
    module = parse(source)
    for node in ast.walk(module):
        is_test = isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name.lower().startswith("test")
        if is_test or node is module:
            _unwrap_docstring(node)
    yield ast.dump(module)
    yield from re.findall(_PYTHON_PRAGMA, source)


def _unwrap_docstring(node: ast.AST) -> None:
    """Reduce a docstring to its words, unless it is a doctest. The words stay, since a plugin may read them."""
    match getattr(node, "body", None):
        case [ast.Expr(ast.Constant(str(text)) as docstring), *_] if ">>>" not in text:
            docstring.value = " ".join(text.split())
