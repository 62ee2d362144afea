"""Markdown for a forge to show, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from git_lot.rules.commits import one_line

# A forge makes mentions, references and links of these even where they are escaped, but never inside code.
_LIVE = re.compile(r"[@#$&<>]|![0-9]|:\S|www\.|GH-\d", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_{}\[\]()|~!^]|^[-+=]|(?<=\d)\.(?= |$)")


def code(value: str) -> str:
    """Return the text on one line, as inline code. A long one is cut short."""
    line = one_line(value)
    if not line:
        return ""
    fence = "`" * (1 + max(map(len, re.findall(r"`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def block(value: str) -> str:
    """Return the lines as a block of code, or nothing if they are blank."""
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", value)), default=0))
    return f"{fence}text\n{value.rstrip()}\n{fence}" if value.strip() else ""


def text(value: str) -> str:
    """Return the text on one line, with no markup, HTML, link, mention or reference. A long one is cut short."""
    line = one_line(value)
    return code(line) if _LIVE.search(line) else _MARKUP.sub(r"\\\g<0>", line)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table of cells that are Markdown already."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(markdown: str) -> str:
    """Escape a cell's bars. One ends the cell even inside code, unless it follows an odd number of backslashes."""
    return re.sub(r"(\\*)\|", lambda found: found[0] if len(found[1]) % 2 else f"\\{found[0]}", markdown)


def listed(items: Sequence[str], limit: int = 20) -> str:
    """Return a list of the first items, which are Markdown already."""
    rest = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return "\n".join(f"- {item}" for item in [*items[:limit], *rest])
