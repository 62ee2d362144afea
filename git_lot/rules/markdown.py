"""Markdown for a forge to show, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from git_lot.rules.commits import one_line

# A forge makes mentions, references and links of these even where they are escaped, but never inside code.
_LIVE = re.compile(r"[@#$&<>]|![0-9]|:\S|www\.|GH-\d", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_{}\[\]()|~!^]|^[-+=]|(?<=\d)\.(?= |$)")


def code(value: str) -> str:
    """The text on one line, as inline code. A long one is cut short."""
    line = one_line(value)
    if not line:
        return ""
    fence = "`" * (1 + max(map(len, re.findall(r"`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def text(value: str) -> str:
    """The text on one line, with no markup, HTML, link, mention or reference in it. A long one is cut short."""
    line = one_line(value)
    return code(line) if _LIVE.search(line) else _MARKUP.sub(r"\\\g<0>", line)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(markdown: str) -> str:
    """A bar ends the cell even inside code, unless an odd number of backslashes stands before it."""
    return re.sub(r"(\\*)\|", lambda found: found[0] if len(found[1]) % 2 else f"\\{found[0]}", markdown)


def listed(items: Sequence[str], limit: int = 20) -> str:
    """A list of the first items, which are Markdown already."""
    rest = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return "\n".join(f"- {item}" for item in [*items[:limit], *rest])
