"""The modules that a JavaScript file imports."""

import re
from collections.abc import Iterator

from git_lot.runners.imports import Import

LANGUAGE = "node"
_NODE = r"""(?mx)
    (?<![\w.$]) (?:from\s*|import\s*\(?\s*|require(?:\.resolve)?\s*\(\s*) ["'`](?P<name>[^"'`\s$]+)["'`]
    | (?<!\\)//.* | (?s:(?<![\\\w*])/\*.*?\*/ | `(?:\\.|[^`\\])*`) | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
"""


def imports_in(source: str) -> Iterator[Import]:
    for found in re.finditer(_NODE, source):
        if found["name"]:
            line = source[source.rfind("\n", 0, found.start()) + 1 : found.end()]
            yield Import(found["name"], not re.match(r"\s|(try|if)\b", line))
