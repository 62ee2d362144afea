"""Reading the Markdown in `texts/`: headings, paragraphs, lists, tables and fenced listings."""

import re
from collections.abc import Iterator

from manual.document import Block, Heading, Items, Listing, Table

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$|(^\S.*?)(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)


def blocks_of(text: str) -> Iterator[Block]:
    for language, listing, other in _BLOCK.findall(text.strip()):
        if listing:
            yield Listing(listing, language)
        elif other.startswith("#"):
            yield Heading(other.lstrip("# "), is_minor=other.startswith("###"))
        elif other.startswith("|"):
            headers, _, *rows = map(_cells, other.splitlines())
            yield Table(headers, rows, is_labelled=len(headers) > 2)
        elif other.startswith("- "):
            yield Items([" ".join(item.split()) for item in re.split(r"(?m)^- ", other)[1:]])
        else:
            yield " ".join(other.split())


def _cells(line: str) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in line.split("|")[1:-1])
