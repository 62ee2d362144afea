"""The files that a Rust crate's source names, and whether its code does or only its tests."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from git_lot.runners.manifests import join
from git_lot.runners.rust import conditions as cfg
from git_lot.runners.rust.syntax import Body, Member, parse

_NAMES_A_FILE = re.compile(rb"\bmod\s+[^\s;{]+\s*;|\binclude(?:_str|_bytes)?\s*!")


class _Place(NamedTuple):
    file: str
    modules: str  # the directory in which `mod x;` looks
    paths: str  # the directory from which `#[path]` starts
    is_test: bool


def _unquoted(word: bytes) -> str:
    return word.partition(b'"')[2].rpartition(b'"')[0].decode(errors="replace")


def _path_attributes(member: Member) -> Iterator[tuple[str, bool]]:
    """Yield each `#[path]`, and whether it applies only under test."""
    for words in (attribute.words for attribute in member.attributes):
        if words[:2] == [b"path", b"="]:
            yield _unquoted(words[-1]), False
        elif words[:1] == [b"cfg_attr"] and (arguments := cfg.arguments(words)):
            is_test = cfg.needs_test([b"cfg", b"(", *arguments[0], b")"])
            yield from ((_unquoted(item[-1]), is_test) for item in arguments[1:] if item[0] == b"path")


def _whole_file(file: str, is_test: bool) -> _Place:
    return _Place(file, posixpath.dirname(file), posixpath.dirname(file), is_test)


def _module_files(name: str, member: Member, place: _Place) -> Iterator[_Place]:
    for path, is_test in _path_attributes(member):
        yield _whole_file(join(place.paths, path), place.is_test or is_test)
    if not any(attribute.words[:1] == [b"path"] for attribute in member.attributes):
        directory = join(place.modules, name)
        yield _Place(f"{directory}.rs", directory, place.modules, place.is_test)
        yield _whole_file(join(directory, "mod.rs"), place.is_test)


def _included(body: Body, place: _Place, package: str) -> _Place:
    strings = [_unquoted(word) for member in body.members for word in member.words if b'"' in word]
    if strings[:1] == ["CARGO_MANIFEST_DIR"]:
        return _whole_file(join(package, "".join(strings[1:]).lstrip("/")), place.is_test)
    return _whole_file(join(posixpath.dirname(place.file), "".join(strings)), place.is_test)


def _named_in(source: bytes, body: Body, outer: _Place, package: str) -> Iterator[_Place]:
    if body.macro in (b"include", b"include_str", b"include_bytes"):
        yield _included(body, outer, package)
    is_test = outer.is_test or cfg.are_for_tests(body.attributes)
    for member in body.members:
        if not _NAMES_A_FILE.search(source, member.start, member.end):
            continue
        place = outer._replace(is_test=is_test or cfg.is_test_code(member))
        name = member.declared(b"mod")
        if name and member.head[-1] == b";":
            yield from _module_files(name, member, place)
        elif name:
            directory = join(place.modules, next(_path_attributes(member), (name,))[0])
            place = place._replace(modules=directory, paths=directory)
        for inner in member.bodies:
            yield from _named_in(source, inner, place, package)


def crate_files(root: str, package: str, read: Callable[[str], bytes]) -> tuple[set[str], set[str]]:
    """Return the files that the crate's code names, and those that its test code does. Some may not exist."""
    seen, pending = set(), [_whole_file(root, is_test=False)]
    for place in pending:
        if (place.file, place.is_test) in seen:
            continue
        seen.add((place.file, place.is_test))
        source = read(place.file) if place.file.endswith(".rs") else b""
        if _NAMES_A_FILE.search(source):
            pending += _named_in(source, parse(source), place, package)
    return {file for file, is_test in seen if not is_test}, {file for file, is_test in seen if is_test}
