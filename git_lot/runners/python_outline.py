"""Cuts Python source into its definitions, by indentation alone.

That is several times quicker than parsing, and works on broken source and on that of a newer Python. It can be
wrong, so it may only give advice or widen a choice.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from zlib import crc32

STRING_OR_COMMENT = re.compile(
    r"""\#.* | "{3}(?:[^"\\]+|\\[\s\S]|"(?!""))*+"{3} | '{3}(?:[^'\\]+|\\[\s\S]|'(?!''))*+'{3}
    | "(?:[^"\\\n]+|\\[\s\S])*+" | '(?:[^'\\\n]+|\\[\s\S])*+'""",
    re.VERBOSE,
)
DOTTED_NAME = re.compile(r"[A-Za-z_][\w.:]*")
OPENING = re.compile(r"(?m)^[ \t]*(?:async )?(def|class) +(\w+)")


class Definition(NamedTuple):
    kind: Literal["def", "class", "variable", "import", "statement"]
    name: str  # empty for a statement
    owner: str  # the classes around it, with dots between
    head: str  # the decorators and the signature or bases; for an import, where it is from
    body: str  # of a class, without its methods

    @property
    def path(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


def _placeholder(found: re.Match[str]) -> str:
    """For a string: a number that changes with it, and the names that it may stand for."""
    text, start = found[0], found.start()
    if text[0] == "#":
        return ""
    if DOTTED_NAME.fullmatch(text, 1, len(text) - 1):
        return f"'.{text[1:-1].replace(':', '.')}'"
    is_formatted = "{" in text and "f" in found.string[max(start - 2, 0) : start].lower()
    fields = re.findall(r"[\w.]+", " ".join(re.findall(r"\{[^}]*", text))) if is_formatted else []
    return f"'{crc32(text.encode())} {' '.join(fields)}'"


def _statements(block: str) -> Iterator[str]:
    """Each with its decorators and with all that is indented below it."""
    indent = block[: len(block) - len(block.lstrip(" \t"))]
    decorators = ""
    for statement in re.split(rf"\n(?={indent}[^\s)\]}}])", block):
        if statement.lstrip().startswith("@"):
            decorators += statement + "\n"
        elif statement:
            yield decorators + statement
            decorators = ""


def _head_and_body(statement: str) -> tuple[str, str]:
    for colon in re.finditer(r":\s", statement):
        head = statement[: colon.start()]
        if sum(map(head.count, "([{")) == sum(map(head.count, ")]}")):
            return head, statement[colon.end() :]
    return statement, ""


def _imports(statement: str) -> Iterator[Definition]:
    source, _, names = statement.partition("import ")
    for name, alias in re.findall(r"([\w.*]+)(?: +as +(\w+))?", names):
        yield Definition("import", alias or name.partition(".")[0], "", source.strip(), f".{name}")


def _definitions(block: str, owner: str) -> Iterator[Definition]:
    for statement in _statements(block):
        start = statement.lstrip()
        if start.startswith(("@", "def ", "async def ", "class ")) and (opening := OPENING.search(statement)):
            head, body = _head_and_body(statement)
            if opening[1] == "def":
                yield Definition("def", opening[2], owner, head, body)
                continue
            path = f"{owner}.{opening[2]}".lstrip(".")
            members = list(_definitions(body, path))
            attributes = [member for member in members if member.kind not in ("def", "class")]
            yield Definition(
                "class", opening[2], owner, head, "\n".join(member.body for member in attributes)
            )
            yield from (member for member in members if member.kind in ("def", "class"))
        elif start.startswith(("import ", "from ")):
            yield from _imports(start)
        elif start.startswith("if __name__"):
            yield Definition("variable", "__main__", owner, "", statement)
        elif re.match(r"(if|elif|else|try|except|finally)\b", start):
            head, body = _head_and_body(statement)
            yield Definition("statement", "", owner, "", head)
            yield from _definitions(body, owner)
        elif assigned := re.match(r"(\w[\w, ]*)=(?!=)|(\w+) *:", start):
            names = re.findall(r"\w+", assigned[0])
            yield from (Definition("variable", name, owner, "", statement) for name in names)
        elif start.startswith("'"):
            yield Definition("variable", "__doc__", owner, "", statement)
        else:
            yield Definition("statement", "", owner, "", statement)


def outline(source: bytes) -> list[Definition]:
    """Comments and blank lines make no difference to it."""
    text = STRING_OR_COMMENT.sub(_placeholder, source.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    return list(_definitions("\n".join(filter(None, map(str.rstrip, text.split("\n")))), ""))
