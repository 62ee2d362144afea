"""Whether two versions of a file differ only in layout or comments.

A wrong True would let a loosened test be forgotten, and a wrong False only costs a run. So doubt gives False.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from git_lot.rules.toml import parse_toml

# Source in these folders may be a test's input, down to its line numbers.
_DATA_FOLDER = r"(?i)(^|[/_.-])((test)?data|fixtures?|goldens?|snapshots?|expected|cases|ui)_*/"
_PYTHON_PRAGMA = rb"(?m)^.*#\s*(?:type|pyright|mypy|ty|pragma|[ENRW]):.*"
_GO_TOKEN = (
    rb"(?s)(?P<gap>(?:\s|//[^\n]*|/\*.*?\*/)*+)"
    rb"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|[\w\x80-\xff]+|<-|\+\+|--|&&|\S|\Z)"""
)
_JAVASCRIPT_PRAGMA = rb"@|///|\b(eslint|istanbul|[cv]8|node:coverage)\b"
_JAVASCRIPT_HEADS = (b"if", b"for", b"while", b"with", b"await")
# What follows these words can belong to them, or not, by a line break or a semicolon.
_JAVASCRIPT_PREFIXES = (
    b"return throw break continue yield await async else do let using get set static accessor "
    b"type interface namespace module declare abstract readonly public private protected override"
).split()
_VALUE_END = rb"""[\w$\x80-\xff"'`)\]}]\Z"""
_CLOSERS = (b")", b"]", b"}")


def differs_only_in_layout(path: str, old: bytes, new: bytes, *, is_config: bool = False) -> bool:
    """Return True if both versions of a source file are sure to mean the same.

    JSON and TOML may be data that a test compares byte by byte, so they are parsed only with `is_config`.
    """
    if old == new:
        return True
    readers = _CONFIG_READERS if is_config else _SOURCE_READERS
    read = readers.get(PurePosixPath(path).suffix)
    if read is None or re.search(_DATA_FOLDER, path):
        return False
    try:
        return list(read(_plain(old))) == list(read(_plain(new)))
    except (ValueError, RecursionError):
        return False


def _plain(source: bytes) -> bytes:
    source = source.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    if re.search(rb"\r|\xe2\x80[\xa8\xa9]", source):
        raise ValueError("languages differ on whether this character ends a line")
    return source


def _python(source: bytes) -> Iterator[object]:
    from git_lot.runners.python_source import parse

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


def _go(source: bytes) -> Iterator[object]:
    # An example's output and cgo's preamble are comments, and other comments can displace them.
    do_comments_count = re.search(rb'(?i)(//|/\*)\s*(unordered )?output:|(?m:^\s*(import\s*)?"C")', source)
    previous = b""
    for gap, text in re.findall(_GO_TOKEN, source):
        if previous == b"," and text not in _CLOSERS:
            yield previous
        if re.search(rb"//(go:|line |\s*\+build)", gap) or (do_comments_count and gap.strip()):
            yield gap
        ends_statement = b"\n" in gap and (re.search(_VALUE_END, previous) or previous in (b"++", b"--"))
        if (ends_statement or previous == b";") and text not in (*_CLOSERS, b""):
            yield b";"
        if text not in (b",", b";", b""):
            yield text
        previous = text


def _javascript(source: bytes) -> Iterator[object]:
    from git_lot.runners.javascript_source import BEFORE_REGEX, tokens_of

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


def _rust(source: bytes) -> Iterator[object]:
    from git_lot.runners.rust_syntax import parse, text_of

    pending = [parse(source).node]
    while pending:
        node = pending.pop()
        if node.type.endswith("comment"):
            if re.match(rb"//[/!~@]|/\*[*!]", text_of(node)):
                yield text_of(node)
        elif re.search("literal|repetition", node.type) or not node.child_count:
            # Some of the text of a literal, or of a macro's `$(...),*`, is in none of its children.
            yield text_of(node)
        else:
            children = node.children
            # A last comma makes `(a,)` a tuple, and a macro's own rules may tell it from none.
            is_tuple = node.type.startswith("tuple") and [child.type for child in children].count(",") == 1
            is_macro = node.type.startswith("token") and not re.match(
                rb"vec!\s*\[", text_of(node.parent or node)
            )
            if len(children) > 2 and children[-2].type == "," and not (is_tuple or is_macro):
                children = [*children[:-2], children[-1]]
            pending += reversed(children)


_Reader = Callable[[bytes], Iterator[object]]
_SOURCE_READERS: dict[str, _Reader] = {".py": _python, ".go": _go, ".rs": _rust}
_SOURCE_READERS |= dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), _javascript)
# `repr` keeps the order of keys, which can matter, and tells 1 from 1.0 and true.
_CONFIG_READERS: dict[str, _Reader] = _SOURCE_READERS | {
    ".json": lambda data: iter([repr(json.loads(data))]),
    ".toml": lambda data: iter([repr(parse_toml(data))]),
}
