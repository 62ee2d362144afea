"""A few kinds of block, written out as a man page or as Markdown."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from git_lot import __version__
from manual.sources import NOTICE

RELEASE_DATE = "2026-12-31"  # change it with the version


class Heading(NamedTuple):
    title: str
    is_minor: bool = False


class Listing(NamedTuple):
    text: str
    language: str = ""
    indent: int = 4


class Table(NamedTuple):
    """In a man page the first cell is a term, and the others stand below it."""

    headers: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    is_labelled: bool = False  # whether a man page puts its header before each of those cells


class Items(NamedTuple):
    texts: Sequence[str]


Block = str | Heading | Listing | Table | Items


class Page(NamedTuple):
    name: str
    section: int
    summary: str
    blocks: Sequence[Block]


def markdown(title: str, blocks: Sequence[Block]) -> str:
    return "\n\n".join([f"<!-- {NOTICE} -->\n# {title}", *map(_markdown_block, blocks)]) + "\n"


def _markdown_block(block: Block) -> str:
    match block:
        case Heading(title, is_minor):
            return f"{'###' if is_minor else '##'} {title}"
        case Listing(text, language):
            return f"```{language}\n{text.rstrip()}\n```"
        case Table(headers, rows):
            lines = [headers, ["---"] * len(headers), *rows]
            return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)
        case Items(texts):
            return "\n".join(_markdown_text(f"- {text}", indent="  ") for text in texts)
        case _:
            return _markdown_text(block)


def _markdown_text(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def roff(page: Page) -> str:
    lines = [
        f'.\\" {NOTICE}',
        f'.TH {page.name.upper()} {page.section} {RELEASE_DATE} "git-lot {__version__}" "Git Lot Manual"',
        ".nh",
        ".ad l",
        ".SH NAME",
        *_wrapped(_escaped(f"{page.name} - {page.summary}")),
    ]
    for block in page.blocks:
        for line in _roff_block(block):
            # A heading starts a paragraph by itself.
            if not (line == ".PP" and lines[-1].startswith((".SH", ".SS"))):
                lines.append(line)
    return "\n".join(lines) + "\n"


def _roff_block(block: Block) -> Iterator[str]:
    match block:
        case Heading(title, is_minor):
            yield f".SS {_escaped(title)}" if is_minor else f".SH {title.upper()}"
        case Listing(text, _, indent):
            yield from (".PP", f".RS {indent}", ".nf")
            yield from (_guarded(_escaped(line)) for line in text.splitlines())
            yield from (".fi", ".RE")
        case Items(texts):
            for text in texts:
                yield from (r".IP \(bu 2", *_filled(text))
        case Table(headers, rows, is_labelled):
            for term, *cells in rows:
                if is_labelled:
                    cells = [f"{name}: {cell}" for name, cell in zip(headers[1:], cells, strict=True) if cell]
                first, *others = cells
                yield from (".PP", *_filled(term), ".RS 4", *_filled(first))
                for cell in others:
                    yield from (".br", *_filled(cell))
                yield ".RE"
        case _:
            yield from (".PP", *_filled(block))


def _filled(text: str) -> Iterator[str]:
    return _wrapped(_styled(text))


def _wrapped(text: str) -> Iterator[str]:
    return map(_guarded, textwrap.wrap(text, 78, break_on_hyphens=False, break_long_words=False))


def _styled(text: str) -> str:
    text = re.sub(r"\[([^][]+)]\([^)]+\)", r"\1", text)  # A link leaves its text.
    text = re.sub(r"(?<!\S)(\*\*?)(\w[^*`]*)\1", r"\2", text)
    text = re.sub(r"\b(git[\w-]*)(?=\(\d\))", r"`\1`", text)
    text = re.sub(r"\\\(ga(.*?)\\\(ga", r"\\fB\1\\fR", _escaped(text))
    return re.sub(r"<([a-z]+)>", r"\\fI<\1>\\fR", text)


def _escaped(text: str) -> str:
    """Roff would otherwise turn these into characters that can't be pasted into a shell."""
    escapes = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    return "".join(escapes.get(c) or (c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)


def _guarded(line: str) -> str:
    return rf"\&{line}" if line.startswith(".") else line
