"""Whether two versions of a file differ only in layout or comments.

A wrong True would let a loosened test be forgotten, and a wrong False only costs a run. So doubt gives False.
"""

import json
import re
from collections.abc import Callable
from pathlib import PurePosixPath

from git_lot.rules.toml import parse_toml
from git_lot.runners.ecosystems import part_for_file

# Source in these folders may be a test's input, down to its line numbers.
_DATA_FOLDER = r"(?i)(^|[/_.-])((test)?data|fixtures?|goldens?|snapshots?|expected|cases|ui)_*/"
_MIXED = (".vue", ".svelte")  # Markup stands around their code.
_CONFIG_PARSERS: dict[str, Callable[[bytes], object]] = {".json": json.loads, ".toml": parse_toml}


def differs_only_in_layout(path: str, old: bytes, new: bytes, *, is_config: bool = False) -> bool:
    """Return True if both versions of a source file are sure to mean the same.

    JSON and TOML may be data that a test compares byte by byte, so they are parsed only with `is_config`.
    """
    if old == new:
        return True
    parse = _CONFIG_PARSERS.get(PurePosixPath(path).suffix) if is_config else None
    language = None if path.endswith(_MIXED) else part_for_file(path, "layout")
    if re.search(_DATA_FOLDER, path):
        return False
    try:
        if parse:  # `repr` keeps the order of keys, which can matter, and tells 1 from 1.0 and true.
            return repr(parse(_plain(old))) == repr(parse(_plain(new)))
        return language is not None and list(language.meaning(_plain(old))) == list(
            language.meaning(_plain(new))
        )
    except (ValueError, RecursionError):
        return False


def _plain(source: bytes) -> bytes:
    source = source.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    if re.search(rb"\r|\xe2\x80[\xa8\xa9]", source):
        raise ValueError("languages differ on whether this character ends a line")
    return source
