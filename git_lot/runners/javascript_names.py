"""Which top-level names of ES modules an edit can change. It is a guess from their text, for advice alone.

Tests often import a whole library through its index, so that the module graph ties each of them to every file.
"""

import re
from collections.abc import Iterable

from git_lot.runners.runner import Edit

NAME = r"[\w$]+"
DECLARATION = (
    r"(?:(?:export|declare|abstract|async)\s+)*"
    rf"(?:function\s*\*?\s*|(?:class|const enum|const|let|var|enum|type|interface)\s+)({NAME})"
)
# `import a, { b as c }` and `export { d }`, without the module's name. They run no code of their own.
CLAUSE = r"(?:import\s+([^'\"(]+)\bfrom\b|export\s+(?:type\s+)?(\{[^}]*\}))"
NAMESPACE = rf"\* as ({NAME})|({NAME}) = (?:await import|require)\("


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _names_in(text: str) -> set[str]:
    return set(re.findall(NAME, text))


def _statements(content: bytes | None) -> list[str]:
    """Those at the top level, taken to be what begins in the first column."""
    code = re.sub(r"(?ms)^[ \t]*(?://[^\n]*|/\*.*?\*/)", "", _text(content))
    return [part.strip() for part in re.split(r"(?m)^(?=[\w$@(;])", code) if part.strip()]


def _declared(statement: str) -> set[str]:
    """The names that it binds. Binding none means that it may do anything."""
    if clause := re.match(CLAUSE, statement):
        return set() if "default" in clause[0] else _names_in(clause[1] or clause[2]) - {"as", "type"}
    if declaration := re.match(DECLARATION, statement):
        return {declaration[1], *re.findall(rf",\s*({NAME}) = ", statement)}
    return set()


def _uses_whole_module(text: str) -> bool:
    """Whether it does more with a module's object than pick members by name."""
    names = [first or second for first, second in re.findall(NAMESPACE, text)]
    return any(len(re.findall(rf"(?<![\w$./]){re.escape(name)}(?![\w$.'\"])", text)) > 1 for name in names)


class _Changes:
    """`names` may now mean something else, and `files` may have changed for all that import them."""

    def __init__(self, edit: Edit, importers: Iterable[str]) -> None:
        self.names: set[str] = set()
        self.files: set[str] = set()
        for change in edit.changes:
            if not (change.old and change.new and re.search(r"\.m?[jt]sx?$", change.path)):
                self.files.add(change.path)
                continue
            old, new = (set(_statements(tree.read(change.path))) for tree in (edit.old, edit.new))
            for statement in old ^ new:
                self._add(change.path, _declared(statement))
        self._spread({path: edit.new.read(path) for path in importers})

    def _add(self, path: str, names: set[str]) -> None:
        self.names |= names
        if not names:
            self.files.add(path)

    def _spread(self, sources: dict[str, bytes | None]) -> None:
        # Of each statement: its file, the names that it uses, and those that it binds.
        pending: list[tuple[str, set[str], set[str]]] = []
        for path, content in sources.items():
            if _uses_whole_module(_text(content)) or re.search(rb"export\s+\* as", content or b""):
                self.files.add(path)
            for statement in _statements(content):
                if re.match(rf"{CLAUSE}|export\s+\*", statement):
                    renames = re.findall(rf"({NAME})\s+as\s+({NAME})", statement)
                    pending += [(path, {old}, {new} - {"default"}) for old, new in renames]
                else:
                    pending.append((path, _names_in(statement), _declared(statement)))
        while due := [item for item in pending if item[1] & self.names]:
            pending = [item for item in pending if not item[1] & self.names]
            for path, _, bound in due:
                self._add(path, bound)


def files_changed_in_effect(edit: Edit, importers: Iterable[str]) -> set[str]:
    """The files that run a changed statement as they load, as a test file does that calls a changed function.

    `importers` are the changed files and all that import them, however indirectly.
    """
    return _Changes(edit, importers).files
