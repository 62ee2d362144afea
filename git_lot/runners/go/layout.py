"""What a Go file means, apart from its layout and comments."""

import re
from collections.abc import Iterator

_VALUE_END = rb"""[\w$\x80-\xff"'`)\]}]\Z"""
_CLOSERS = (b")", b"]", b"}")
_GO_TOKEN = (
    rb"(?s)(?P<gap>(?:\s|//[^\n]*|/\*.*?\*/)*+)"
    rb"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|[\w\x80-\xff]+|<-|\+\+|--|&&|\S|\Z)"""
)


def meaning(source: bytes) -> Iterator[object]:
    """Yield all of the source that is not layout."""
    # An example's output and cgo's preamble are comments, and other comments can displace them.
    do_comments_count = re.search(rb'(?i)(//|/\*)\s*(unordered )?output:|(?m:^\s*(import\s*)?"C")', source)
    previous = b""
    for gap, text in re.findall(_GO_TOKEN, source):
        if previous == b"," and text not in _CLOSERS:
            yield previous
        if re.search(rb"//(go:|line |\s*\+build)", gap) or (do_comments_count and gap.strip()):
            yield gap
        ends_statement = b"\n" in gap and (re.search(_VALUE_END, previous) or previous in (b"++", b"--"))
        if (ends_statement or previous == b";") and text not in (*_CLOSERS, b""):
            yield b";"
        if text not in (b",", b";", b""):
            yield text
        previous = text
