"""Reading TOML in bounded time and memory."""

import re
from typing import Any

# tomllib's memory grows with the square of a key's parts, and by about 1 kB for each table or array.
_MOST_KEY_PARTS = 32
_MOST_ITEMS = 250_000
_LONGEST_WORD = 1000

# An unclosed string runs on to the end, so that no text is scanned twice.
_STRING_OR_COMMENT = r'''(?s)""".*?(?:"{3,5}|\Z)|'{3}.*?(?:'{3,5}|\Z)|"[^"\n]*"?|'[^'\n]*'?|#[^\n]*'''


class TooComplexError(ValueError):
    """A document that may be valid, but would cost too much to read."""


def parse_toml(data: bytes) -> dict[str, Any]:
    """Return the document's table. Raise ValueError if it is not UTF-8, not TOML, or too complex."""
    import tomllib

    text = data.decode("utf-8-sig")
    _check_cost(text)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise TooComplexError("it is nested too deeply") from None


def _check_cost(text: str) -> None:
    unescaped = text.replace("\\\\", "_").replace('\\"', "_")
    syntax = re.sub(_STRING_OR_COMMENT, "?", unescaped)
    if sum(map(syntax.count, "=,.[{")) > _MOST_ITEMS:
        raise TooComplexError(f"it has more than {_MOST_ITEMS:,} keys, tables and values")
    if any(key.count(".") >= _MOST_KEY_PARTS for key in re.findall(r"\.[^=,\n]*", syntax)):
        raise TooComplexError(f"a key has more than {_MOST_KEY_PARTS} parts")
    if re.search(rf"\b\w{{{_LONGEST_WORD + 1}}}", syntax):
        raise TooComplexError(f"a key or number is longer than {_LONGEST_WORD:,} characters")
