"""The part of a Gradle script that may steer tests.

A script is a program, so that is all of it but for plain declarations: of dependencies, plugins, repositories,
modules, versions and where the code is. Groovy and Kotlin are read alike.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

DEEPEST = 100
STRING = r"""(?s:\"\"\".*?\"\"\"|'''.*?''')|"(?:\\.|\$\{[^{}\n]*\}|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
TOKEN = rf"(?P<comment>//[^\n]*|(?s:/\*.*?\*/))|{STRING}|\w+|[ \t]+|(?s:.)"
# Strings, names, and the calls that only look something up.
LITERAL = r"""(?:"(?:[^"$\\]|\$\w|\$\{[\w.]+\}|\$\{[\w.]+[(\[]["'][\w.-]+["'][)\]]\})*+"|'[^'\\]*+')"""
LOOKUP = (
    r"(?:project|(?:enforcedP|p)latform|testFixtures|kotlin|files?|fileTree|uri|listOf|mapOf|get|property"
    r"|JavaLanguageVersion\.of|JavaVersion\.toVersion|localGroovy|gradleApi|version|apply)\("
)
NAMED_ARGUMENT = r"(?<=[(,]) ?\w+ ?=(?!=)"
VALUES = rf"\(?(?:{LITERAL}|{NAMED_ARGUMENT}|{LOOKUP}|\w++(?! ?\()|[\s,.:+\[\])`-])*+"
VERSION = r"""["'](?:v?\d[\w.+-]*|[\w.-]+:[\w.-]+(?::[\w.+${}-]+)?)["']"""
DEPENDENCY = (
    r"\"?(?i:\w*(?:implementation|api|compile|runtime|only|classpath|processor|kapt|ksp))\"?"
    r"""|\w+(?=[ (](?:["'][\w.-]+:[\w.-]+|libs\.|project\())"""  # a configuration of the project's own
    r"|exclude|because|strictly|require|prefer|(?:isT|t)ransitive ?="
)
SETTING = (
    r"include|mavenCentral|mavenLocal|google|gradlePluginPortal|apply ?\(?plugin ?[:=]|jvmToolchain"
    r"|(?:project\.)?(?:group|version|description) ?=?|rootProject\.name ?=|(?:java\.)?\w+Compatibility ?=?"
    r"|(?:languageVersion|mainClass|url)(?: ?=|\.set)?|sourceSets\.main\.\w+\.srcDirs?(?: ?\+?=)?"
)
VARIABLE = (
    rf"(?:(?:def|val|const val|String) |(?:project\.)?ext\.)?\w+ ?= ?{VERSION}|val \w+: String by project"
)
ANYWHERE = rf"(?:{SETTING})(?![\w.]){VALUES}|{VARIABLE}"
SOURCE_DIRECTORY = rf"(?:\w+\.)?(?:srcDirs?|setSrcDirs|exclude|include)(?: ?\+?=)?(?![\w.]){VALUES}"
# A block's head, and what may be declared in it.
BLOCKS = {
    "dependencies|constraints": rf"(?:{DEPENDENCY})(?![\w.]){VALUES}|{VARIABLE}",
    "plugins": rf"(?:id|alias|kotlin)\b{VALUES}|\w+|`[\w-]+`",
    r"(?:sourceSets\.)?main": SOURCE_DIRECTORY,
    r"(?:sub|all)projects|project\(['\"][\w:.-]+['\"]\)|buildscript|repositories|maven|ext|object \w+|java|kotlin"
    r"|toolchain|application|sourceSets|(?:plugin|dependencyResolution)Management": ANYWHERE,
}


class Statement(NamedTuple):
    head: str
    body: "list[Statement] | None" = None  # what is between its braces
    is_declaration: bool = False

    def text(self) -> str:
        return self.head if self.body is None else f"{self.head} {{\n{_text(self.body)}}}"


def _text(statements: list[Statement]) -> str:
    text = ""
    for statement in statements:
        # It may continue the block before it: `} else {`, `}.configure {`.
        if re.match(r"(else|catch|finally|as)\b|[.,?+&|]", statement.head) and text.endswith("}\n"):
            text = text[:-1] + " "
        text += statement.text() + "\n"
    return text


def _declarations_in(head: str, outer: str | None) -> str | None:
    """Return the pattern for what may be declared in a block, or None if it is no place for declarations."""
    if outer and re.fullmatch(outer, head):  # a dependency with its exclusions
        return outer
    if outer == SOURCE_DIRECTORY and head in ("java", "kotlin", "resources"):
        return outer
    if outer or head == "dependencies":
        return next((inner for block, inner in BLOCKS.items() if re.fullmatch(block, head)), None)
    return None


def _pieces(script: str) -> Iterator[tuple[str, str]]:
    """Yield each statement's text, and the newline, semicolon or brace that ends it."""
    text, depth = "", 0
    for found in re.finditer(TOKEN, script + "\n"):
        token = " " if found["comment"] else found[0]
        is_continued = token == "\n" and text.rstrip().endswith((",", "=", "+", "&&", "||", "."))
        if token in ("\n", ";", "{", "}") and not depth and not is_continued:
            yield text.strip(), token
            text = ""
        else:
            depth += (token in ("(", "[")) - (token in (")", "]"))
            if token.strip(" \t"):
                text += token
            elif not text.endswith((" ", "\n")):
                text += " "
    if text.strip():
        raise ValueError("a bracket is left open")


def _block(pieces: Iterator[tuple[str, str]], declarations: str | None, depth: int) -> list[Statement]:
    statements = []
    for head, ending in pieces:
        if ending == "{" and depth < DEEPEST:
            inner = _declarations_in(head, declarations)
            body = _block(pieces, inner, depth + 1)
            statements.append(Statement(head, body, is_declaration=inner is not None))
        elif head:
            statements.append(Statement(head, None, bool(declarations and re.fullmatch(declarations, head))))
        if ending == "}" and depth:
            return statements
        if ending == "}" or depth == DEEPEST:
            raise ValueError("its braces can't be followed")
    if depth:
        raise ValueError("a brace is left open")
    return statements


def _parse(data: bytes) -> list[Statement]:
    script = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    return _block(_pieces(script), ANYWHERE, 0)


def _program(statements: list[Statement]) -> list[Statement]:
    """Return the statements without the declarations."""
    kept = []
    for statement in statements:
        body = statement.body and _program(statement.body)
        if body or not statement.is_declaration:
            kept.append(statement._replace(body=body))
    return kept


def _declarations(statements: list[Statement]) -> list[str]:
    found = []
    for statement in statements:
        if statement.body is not None:
            found += _declarations(statement.body)
        elif statement.is_declaration:
            found.append(statement.head)
    return found


def split_tests(data: bytes) -> tuple[object, object]:
    """Return the statements that may steer tests, and the declarations."""
    statements = _parse(data)
    return _program(statements), _declarations(statements)


def _merged(original: list[Statement], current: list[Statement]) -> list[Statement]:
    """Return the original's program with the current declarations, each in its place."""
    before, after = ([(item.head, item.body is None) for item in side] for side in (original, current))
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    merged = []
    for verb, start, end, new_start, new_end in matcher.get_opcodes():
        old, new = original[start:end], current[new_start:new_end]
        if verb == "equal":
            merged += [_with_body(*pair) for pair in zip(old, new, strict=True)]
        else:
            merged += [_with_body(Statement(""), item) for item in new if item.is_declaration]
            merged += _program(old)
    return merged


def _with_body(original: Statement, current: Statement) -> Statement:
    if current.body is None:
        return current
    return current._replace(body=_merged(original.body or [], current.body))


def restore_tests(base: bytes, candidate: bytes) -> bytes:
    """Return the base's program with the candidate's declarations."""
    if not candidate:
        return base
    return _text(_merged(_parse(base), _parse(candidate))).encode(errors="surrogateescape")
