"""Building blocks for a runner's protected paths."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from io import StringIO
from typing import Any

from git_lot.rules.patterns import below, literal
from git_lot.rules.protection import ProtectedPart, Role
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import Table, is_file, join, lookup, parser_for, upwards

USUAL_TEST_DIRECTORIES = ("/test/", "/tests/", "/t/", "/spec/", "**/src/test/")


def above(directory: str, names: Iterable[str]) -> tuple[str, ...]:
    """Return patterns for the files with these names in the directory and in each one above it."""
    anchored = [f"/{name}" for name in names]
    return tuple(pattern for at in upwards(directory) for pattern in below(at, anchored))


def around(directory: str, names: tuple[str, ...]) -> tuple[str, ...]:
    """Return patterns for the files with these names anywhere below the directory, and in each one above it."""
    return below(directory, names) + (above(directory, names) if directory else ())


def files_among(tree: Tree, directory: str, paths: Iterable[str]) -> tuple[str, ...]:
    """Return patterns for those of the paths that are files."""
    return tuple(literal(path) for word in paths if is_file(tree, path := join(directory, word)))


def is_named_for_tests(path: str) -> bool:
    return bool(re.search(r"(?i)(^|[/_.-])(unit|run)?(tests?|specs?|e2e)($|[/_.-])", path))


def is_test_directory(path: str) -> bool:
    """Return True if all that the directory holds is for tests. `test_tools/` may be code."""
    return bool(re.search(r"(?i)(^|/)(([^/]*[_-]|unit)?tests|test|testing|testsuite|specs?|e2e)(/|$)", path))


def is_code(path: str) -> bool:
    """Return True if a file that the harness names looks like the code under test, which a replay must not undo."""
    in_code = re.match(r"(\./)?(src|lib|bin|app|cmd)/", path)
    return bool(in_code) and not is_named_for_tests(path) and "setup" not in path.lower()


def _ini_text(sections: Table) -> str:
    import configparser

    parser = configparser.RawConfigParser(allow_no_value=True, default_section="\0")
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_dict(sections)
    parser.write(output := StringIO())
    return output.getvalue()


def _written(name: str, table: Table) -> bytes:
    if name.endswith(".toml"):
        import tomli_w

        return tomli_w.dumps(table).encode()
    return (json.dumps(table, indent=2) + "\n" if name.endswith(".json") else _ini_text(table)).encode()


def _take(table: Table, key: tuple[str, ...]) -> object:
    """Remove a key and the tables that held nothing else, and return its value."""
    if len(key) == 1:
        return table.pop(key[0])
    value = _take(table[key[0]], key[1:])
    if not table[key[0]]:
        del table[key[0]]
    return value


def _present(table: Table, keys: Iterable[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    for key in keys:
        if key[0].endswith("*"):
            yield from [(name,) for name in table if name.startswith(key[0][:-1])]
        elif lookup(table, key) is not None:
            yield key


def manifest_keys(name: str, patterns: tuple[str, ...], *keys: tuple[str, ...]) -> ProtectedPart:
    """Return the part that these keys are of the JSON, TOML or INI files called `name`.

    A `*` may end a key at the top.
    """

    def split(data: bytes) -> tuple[dict[tuple[str, ...], object], Table]:
        try:
            rest = parser_for(name)(data)
        except RecursionError:
            raise ValueError("nested too deeply") from None
        return {key: _take(rest, key) for key in _present(rest, keys)}, rest

    def restore(base: bytes, candidate: bytes) -> bytes:
        (original, _), (current, restored) = split(base), split(candidate)
        if original == current:
            return candidate
        if not candidate:
            return base
        for key, value in original.items():
            holder = restored
            for part in key[:-1]:
                holder = holder.setdefault(part, {})
                if not isinstance(holder, dict):
                    raise ValueError(f"'{part}' is no table")
            holder[key[-1]] = value
        return _written(name, restored) if restored or base else b""

    return ProtectedPart(patterns, split, restore)


def lazy_part(
    module: str,
    patterns: tuple[str, ...] = (),
    *,
    role: Role = Role.HARNESS,
    serves_other_files: bool = True,
    **options: object,
) -> ProtectedPart:
    """Return the part that a module's `split_tests` and `restore_tests` define, given these `options`.

    The module is loaded only when such a file has changed.
    """

    def call(function: str, *versions: bytes) -> Any:
        return getattr(import_module(f"{__package__}.{module}"), function)(*versions, **options)

    split, restore = partial(call, "split_tests"), partial(call, "restore_tests")
    return ProtectedPart(patterns, split, restore, role, serves_other_files)


def words_in(path: str) -> set[str]:
    """Return the words of a path in lower case, however they are joined: `__mocks__/fileStub.js` has four."""
    return {word.lower() for word in re.findall(r"e2e|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path)}
