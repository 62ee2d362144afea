"""The modules that a JavaScript file imports."""

import re
from collections.abc import Iterator

from git_lot.runners.imports import Import
from git_lot.runners.javascript.syntax import find_in_code

LANGUAGE = "node"
_IMPORT = rb"""(?<![\w.$])(?:from|import\s*\(?|require(?:\.resolve)?\s*\()\s*["'`](?=([^"'`\s$]+)["'`])"""
_MAY_NOT_RUN = ("statement_block", "if_statement", "switch_body", "ternary_expression", "arrow_function")


def imports_in(source: str) -> Iterator[Import]:
    if source.lstrip().startswith("<"):  # a Vue or Svelte component
        source = "\n".join(re.findall(r"(?s)<script\b[^>]*>(.*?)</script>", source))
    for found, around in find_in_code(_IMPORT, source.encode(errors="replace")):
        yield Import(found[1].decode(), not any(node.type in _MAY_NOT_RUN for node in around))
