"""The modules that a Python file imports."""

import re
from collections.abc import Iterator

from git_lot.runners.imports import Import

LANGUAGE = "python"
# Comments and strings are matched too, so that what they hold is passed over.
_PYTHON = r"""(?mx)
    ^(?P<indent>[ \t]*) (?:try:[ \t]*)? (?:from[ \t]+(?P<package>[\w.]+)[ \t]+)? import\b
        [ \t]* (?P<names>\([^)]*\)|(?:\\\n|[^\n\#;])*)
    | \b(?:import_module|__import__|importorskip)\(\s*["'](?P<called>[\w.]+)["']
    | \#.* | (?s:"{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3}) | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
"""


def imports_in(source: str) -> Iterator[Import]:
    for found in re.finditer(_PYTHON, source):
        if found["called"]:
            yield Import(found["called"], False)
        elif found["names"]:
            prefix = f"{found['package']}." if found["package"] else ""
            is_certain = found[0].startswith(("from", "import"))
            for name in re.findall(r"(?:^|[,(])[\s\\]*([\w.*]+)", re.sub("#.*", "", found["names"])):
                yield Import(prefix + name, is_certain)
