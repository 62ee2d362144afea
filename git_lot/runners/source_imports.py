"""The modules that a Python or JavaScript file names in its imports."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from git_lot.runners.package_managers import Language

# Comments and strings are matched too, so that what they hold is passed over.
_PYTHON = r"""(?mx)
    ^(?P<indent>[ \t]*) (?:try:[ \t]*)? (?:from[ \t]+(?P<package>[\w.]+)[ \t]+)? import\b
        [ \t]* (?P<names>\([^)]*\)|(?:\\\n|[^\n\#;])*)
    | \b(?:import_module|__import__|importorskip)\(\s*["'](?P<called>[\w.]+)["']
    | \#.* | (?s:"{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3}) | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
"""
_NODE = r"""(?mx)
    (?<![\w.$]) (?:from\s*|import\s*\(?\s*|require(?:\.resolve)?\s*\(\s*) ["'`](?P<name>[^"'`\s$]+)["'`]
    | (?<!\\)//.* | (?s:(?<![\\\w*])/\*.*?\*/ | `(?:\\.|[^`\\])*`) | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
"""


class Import(NamedTuple):
    name: str  # `a.b` for Python's `from a import b`
    is_certain: bool  # False if it is indented, as in a `try` or a function


def language_of(path: str) -> Language | None:
    if path.endswith(".py"):
        return "python"
    return "node" if re.search(r"\.([cm]?[jt]s|[jt]sx|vue|svelte)$", path) else None


def _python_imports(source: str) -> Iterator[Import]:
    for found in re.finditer(_PYTHON, source):
        if found["called"]:
            yield Import(found["called"], False)
        elif found["names"]:
            prefix = f"{found['package']}." if found["package"] else ""
            is_certain = found[0].startswith(("from", "import"))
            for name in re.findall(r"(?:^|[,(])[\s\\]*([\w.*]+)", re.sub("#.*", "", found["names"])):
                yield Import(prefix + name, is_certain)


def _node_imports(source: str) -> Iterator[Import]:
    for found in re.finditer(_NODE, source):
        if found["name"]:
            line = source[source.rfind("\n", 0, found.start()) + 1 : found.end()]
            yield Import(found["name"], not re.match(r"\s|(try|if)\b", line))


def imports_in(path: str, source: str) -> set[Import]:
    """Empty for a file of any other language."""
    language = language_of(path)
    if language is None:
        return set()
    return set(_python_imports(source) if language == "python" else _node_imports(source))
