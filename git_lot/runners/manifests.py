"""Reading a project's own files from a tree. What is absent or can't be parsed reads as empty."""

import json
import posixpath
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from git_lot.rules.limits import CONFIG_BYTES
from git_lot.rules.toml import parse_toml
from git_lot.rules.trees import DIRECTORY, LINK, Tree

Table = dict[str, Any]
_Node = TypeVar("_Node")
MOST_LINKS = 8


def join(directory: str, path: str) -> str:
    """Return the normalised path, which is empty for the root."""
    joined = posixpath.normpath(posixpath.join(directory, path))
    return "" if joined == "." else joined


def is_inside(path: str) -> bool:
    """Return True if a normalised path stays inside the tree."""
    return not path.startswith("/") and path.partition("/")[0] != ".." and "\0" not in path


def within(directory: str, path: str) -> str | None:
    """Return the joined path, or None if that is outside the tree."""
    joined = join(directory, path)
    return joined if is_inside(joined) else None


def upwards(directory: str) -> list[str]:
    """Return the directory and each one above it, ending with the root."""
    names = directory.split("/") if directory else []
    return ["/".join(names[:depth]) for depth in range(len(names), -1, -1)]


def is_directory(tree: Tree, path: str) -> bool:
    return not path or (
        is_inside(path) and (entry := tree.entry(path)) is not None and entry.mode == DIRECTORY
    )


def is_file(tree: Tree, path: str) -> bool:
    return is_inside(path) and not is_directory(tree, path) and tree.entry(path) is not None


def nearest(tree: Tree, directory: str, *names: str) -> str | None:
    """Return the closest directory, from this one upwards, that holds one of these files."""
    return next(
        (at for at in upwards(directory) if any(is_file(tree, join(at, name)) for name in names)), None
    )


def subdirectories(tree: Tree, directory: str) -> list[str]:
    """Return the directories in this one, but for hidden ones and node_modules."""
    return [
        join(directory, name)
        for name, entry in tree.listing(directory).items()
        if entry.mode == DIRECTORY and not name.startswith(".") and name != "node_modules"
    ]


def shallow_walk(tree: Tree, directory: str, most: int | None = None) -> Iterator[str]:
    """Yield the directory and those below it, nearest first, and no more than `most`."""
    queue = [directory]
    for current in islice(queue, most):
        yield current
        queue += subdirectories(tree, current)


def _matching(tree: Tree, directory: str, name: str) -> Iterable[str]:
    """Return the directories that one part of a glob leads to."""
    if name == "**":
        return shallow_walk(tree, directory)
    if is_directory(tree, join(directory, name)):
        return [join(directory, name)]
    return [at for at in subdirectories(tree, directory) if fnmatchcase(posixpath.basename(at), name)]


def directories_matching(tree: Tree, directory: str, glob: str) -> list[str]:
    found = [directory]
    for name in glob.strip("/").split("/"):
        found = [below for at in found for below in _matching(tree, at, name)]
    return found


def content(tree: Tree, path: str) -> bytes:
    """Return a file's bytes, following links. One that is too large for a config reads as empty."""
    for _ in range(MOST_LINKS):
        if not is_file(tree, path):
            break
        entry, data = tree.entry(path), tree.read(path) or b""
        if entry is None or entry.mode != LINK:
            return data if len(data) <= CONFIG_BYTES else b""
        path = join(posixpath.dirname(path), decode(data))
    return b""


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def text(tree: Tree, path: str) -> str:
    return decode(content(tree, path))


def parse_json(data: bytes) -> Table:
    table = json.loads(data or b"{}")
    if not isinstance(table, dict):
        raise ValueError("not a JSON object")
    return table


def parse_ini(data: bytes) -> Table:
    import configparser

    parser = configparser.RawConfigParser(strict=False, allow_no_value=True, default_section="\0")
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(decode(data))
    except (configparser.Error, AttributeError) as error:
        raise ValueError(str(error)) from None
    return {name: dict(parser[name]) for name in parser.sections()}


def parser_for(path: str) -> Callable[[bytes], Table]:
    return {".json": parse_json, ".toml": parse_toml}.get(posixpath.splitext(path)[1], parse_ini)


@lru_cache(maxsize=64)
def parsed(path: str, data: bytes) -> Table:
    """Return the table of a JSON, TOML or INI file. It is shared, so don't change it."""
    try:
        return parser_for(path)(data) if data else {}
    except (ValueError, RecursionError):
        return {}


def lookup(value: Any, keys: Iterable[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def setting(tree: Tree, path: str, *keys: str) -> Any:
    """Return the value at these keys of a JSON, TOML or INI file, or None."""
    return lookup(parsed(path, content(tree, path)), keys)


def table_at(value: Any, *keys: str) -> Table:
    """Return the table at these keys of a parsed value; empty if there is none."""
    found = lookup(value, keys)
    return found if isinstance(found, dict) else {}


def table(tree: Tree, path: str, *keys: str) -> Table:
    return table_at(setting(tree, path), *keys)


def words(value: object) -> list[str]:
    """Return the strings in a list, or the words of one string."""
    if isinstance(value, list):
        return [word for word in value if isinstance(word, str)]
    return value.split() if isinstance(value, str) else []


def strings_in(value: object) -> Iterator[str]:
    """Yield every string in a parsed value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def with_needs(starts: Iterable[_Node], needs_of: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """Return the starts and all that they need, each once and after its own needs. Cycles do no harm."""
    seen: set[_Node] = set()
    finished: list[_Node] = []
    waiting = list(starts)[::-1]
    while waiting:
        node = waiting[-1]
        if node in seen:
            finished.append(waiting.pop())
        else:
            seen.add(node)
            waiting += [need for need in needs_of(node) if need not in seen][::-1]
    return list(dict.fromkeys(finished))
