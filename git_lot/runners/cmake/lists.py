"""The statements of a CMake file that build and register tests, and putting those back.

A statement is one command, or a whole block such as `if() ... endif()`. A test program keeps the project's own
sources and libraries that the work gives it, since those have to follow the code.

So work can point a test program at a copy of the code, and renaming a library that tests link takes a revision.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

_TOKEN = (
    r"(?s)#\[(?P<comment>=*)\[.*?\](?P=comment)\]|#[^\n]*"
    r"|(?P<word>\[(?P<bracket>=*)\[.*?\](?P=bracket)\]|[()]"
    r'|(?:\\.|"(?:\\.|[^"\\])*+"|\$\(\w+\)|[^\s()#"\\])++)'
)
_NAMED_FOR_TESTS = r"(?<![A-Za-z])(?i:(?:c|g|doc|google|unit)?test(?:s|ing)?)(?![a-z])|[a-z]Tests?(?![a-z])"
_TURNS_OFF_ASSERTIONS = r"NDEBUG|^CMAKE_BUILD_TYPE$"
_SOURCE = r'\.(?:c|cc|cpp|cxx|cu|m|mm|h|hh|hpp|hxx|f90)"?$'
_BLOCKS = ("if", "foreach", "while", "function", "macro", "block")
_LIST_SOURCES = ("add_executable", "add_library", "target_sources", "set", "list")
_LIST_DEPENDENCIES = ("target_link_libraries", "target_include_directories")
_SCOPES = ("PRIVATE", "PUBLIC", "INTERFACE")


class _Command(NamedTuple):
    name: str
    args: tuple[str, ...]

    @property
    def subject(self) -> tuple[str, ...]:
        """The words that tell it from other commands of its name, such as the target that it is about."""
        return self.args[: 2 if self.name in ("list", "add_test") else 1]


Statement = tuple[_Command, ...]


def _commands(data: bytes) -> Iterator[_Command]:
    tokens = re.finditer(_TOKEN, data.decode("utf-8-sig", "surrogateescape"))
    words: list[str] = []
    depth = 0
    for word in filter(None, (token["word"] for token in tokens)):
        words.append(word)
        depth += {"(": 1, ")": -1}.get(word, 0)
        if len(words) == 2 and word != "(":
            raise ValueError("not a CMake command")
        if len(words) > 2 and not depth:
            yield _Command(words[0].lower(), tuple(words[2:-1]))
            words = []
    if words:
        raise ValueError("a command is left open")


def _statements(commands: Iterable[_Command]) -> list[Statement]:
    statements: list[list[_Command]] = []
    depth = 0
    for command in commands:
        if not depth:
            statements.append([])
        statements[-1].append(command)
        if command.name.removeprefix("end") in _BLOCKS:
            depth += -1 if command.name.startswith("end") else 1
    return list(map(tuple, statements))


def _branches(statement: Statement) -> dict[_Command, list[Statement]]:
    """Return the branches of an `if` block by the command that begins each; none for any other statement."""
    if not statement or statement[0].name != "if":
        return {}
    body: list[Statement] = []
    branches = {statement[0]: body}
    for inner in _statements(statement[1:-1]):
        if inner[0].name in ("elseif", "else"):
            body = branches[inner[0]] = []
        else:
            body.append(inner)
    return branches


def _keys(commands: Iterable[_Command]) -> list[tuple[object, ...]]:
    """Return for each command what makes it the same one in another version of the file."""
    seen: Counter[tuple[str, ...]] = Counter()
    keys: list[tuple[object, ...]] = []
    for command in commands:
        key = (command.name, *command.subject)
        seen[key] += 1
        keys.append((*key, seen[key]))
    return keys


def _flat(statements: Iterable[Statement]) -> list[_Command]:
    return [command for statement in statements for command in statement]


def _targets(commands: list[_Command], maker: str) -> set[str]:
    return {word for command in commands if command.name == maker for word in command.subject}


class _Tests:
    """Tells what is about tests, given every version of the file that is in question."""

    def __init__(self, statements: list[Statement], is_among_tests: bool) -> None:
        self._is_among_tests = is_among_tests
        commands = _flat(statements)
        programs = _targets(commands, "add_executable")
        # A program that a test gives arguments to is likely to be the project's own.
        self._names = programs & {_bare_program(item) for item in commands if item.name == "add_test"}
        if is_among_tests:
            self._names |= _targets(commands, "add_library")
        users = (item for item in commands if item.name not in _LIST_DEPENDENCIES)
        words = (word for item in users if self._is_test_command(item) for word in item.args)
        self._variables = set(re.findall(r"\$\{(\w+)\}", " ".join(words)))

    def _names_test(self, word: str) -> bool:
        return word in self._names or bool(re.search(_NAMED_FOR_TESTS, word))

    def _is_code(self, word: str) -> bool:
        is_elsewhere = not self._is_among_tests or re.search(r"\.\./|(?:PROJECT|CMAKE)_SOURCE_DIR|src/", word)
        return bool(re.search(_SOURCE, word) and is_elsewhere) and not self._names_test(word)

    def code_in(self, command: _Command) -> list[str]:
        """Return the arguments that name the project's own sources, libraries or directories of headers."""
        if command.name in _LIST_DEPENDENCIES:
            return [word for word in command.args[1:] if word not in _SCOPES and not self._names_test(word)]
        if command.name == "add_library" and not self._is_test_command(command):
            return list(command.args)
        return list(filter(self._is_code, command.args)) if command.name in _LIST_SOURCES else []

    def without_code(self, command: _Command) -> list[str]:
        """Return the arguments but for the project's own sources."""
        code = self.code_in(command) if command.name in _LIST_SOURCES else []
        return [word for word in command.args if word not in code]

    def _only_lists_code(self, command: _Command) -> bool:
        values = command.args[len(command.subject) :]
        return command.name in ("set", "list") and bool(values) and all(map(self._is_code, values))

    def _is_test_command(self, command: _Command) -> bool:
        if command.name in ("find_package", "project") or self._only_lists_code(command):
            return False
        if self._is_among_tests or any(re.search(_TURNS_OFF_ASSERTIONS, word) for word in command.args):
            return True
        is_about_target = command.name == "add_library" or command.name.startswith("target_")
        words = command.subject if is_about_target else (command.name, *command.args)
        return any(map(self._names_test, words))

    def _sets_what_tests_use(self, command: _Command) -> bool:
        is_used = command.name in ("set", "list") and not self._variables.isdisjoint(command.subject)
        return is_used and not self._only_lists_code(command)

    def holds(self, statement: Statement) -> bool:
        """Return True if any command of the statement is about tests."""
        return any(self._is_test_command(item) or self._sets_what_tests_use(item) for item in statement)


def _bare_program(registration: _Command) -> str:
    """Return the program of an `add_test` that gives it no arguments; empty for any other."""
    match registration.args:
        case [_, program] | ["NAME", _, "COMMAND", program]:
            return program
        case ["NAME", _, "COMMAND", program, "WORKING_DIRECTORY", _]:
            return program
    return ""


def split_tests(data: bytes, is_among_tests: bool) -> tuple[object, object]:
    """Return the commands about tests, and the rest. The project's sources that the first name are in neither."""
    statements = _statements(_commands(data))
    tests = _Tests(statements, is_among_tests)
    protected = [(item.name, tests.without_code(item)) for item in _flat(filter(tests.holds, statements))]
    return protected, [statement for statement in statements if not tests.holds(statement)]


def _with_current_code(old: _Command, new: _Command | None, tests: _Tests) -> _Command:
    """Return the base's command with the project's sources and libraries that the work gives it."""
    if new and old.name in _LIST_DEPENDENCIES:
        # None may go, or a stand-in could take the place of the library under test.
        added = (word for word in tests.code_in(new) if word not in old.args)
        return old._replace(args=(*old.args, *added))
    if new is None or old.name not in _LIST_SOURCES:
        return old
    kept, code = tests.without_code(old), tests.code_in(new)
    args = [word for word in new.args if word in kept or word in code]
    # Before any keywords such as CACHE, which end a command.
    first = len(old.subject) + (old.name == "target_sources")
    missing = [word for word in kept if word not in args]
    return old._replace(args=(*args[:first], *missing, *args[first:]))


def _added_code(statement: Statement, old: list[_Command], tests: _Tests) -> Iterator[_Command]:
    """Yield as much of a new command as gives an old test program more of the project's code."""
    command = statement[0]
    is_old = not _targets(old, "add_executable").isdisjoint(command.subject)
    if is_old and command.name in ("target_sources", *_LIST_DEPENDENCIES):
        wanted = (*command.subject, *_SCOPES, *tests.code_in(command))
        yield command._replace(args=tuple(word for word in command.args if word in wanted))


def _aligned(old: list[Statement], new: list[Statement]) -> Iterator[tuple[Statement, Statement]]:
    """Yield the statements of both versions in pairs. One that a version lacks is paired with an empty one."""
    old_keys, new_keys = (_keys(statement[0] for statement in side) for side in (old, new))
    matcher = SequenceMatcher(None, old_keys, new_keys, autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            yield from zip(old[old_start:old_end], new[new_start:new_end], strict=True)
        else:
            yield from ((statement, ()) for statement in old[old_start:old_end])
            yield from (((), statement) for statement in new[new_start:new_end])


def _restored(old: list[Statement], new: list[Statement], tests: _Tests) -> Iterator[_Command]:
    for before, after in _aligned(old, new):
        if not tests.holds(before + after):
            yield from after
        elif not before:
            yield from _added_code(after, _flat(old), tests)
        elif (branches := _branches(before)) and list(branches) == list(_branches(after)):
            # The same branches may build the code too, so each is put back by itself.
            for condition, body in _branches(after).items():
                yield condition
                yield from _restored(branches[condition], body, tests)
            yield before[-1]
        else:
            current = dict(zip(_keys(after), after, strict=True))
            for command, key in zip(before, _keys(before), strict=True):
                yield _with_current_code(command, current.get(key), tests)


def restore_tests(base: bytes, candidate: bytes, is_among_tests: bool) -> bytes:
    """Return the candidate with the base's statements about tests in place of its own, and no comments."""
    old, new = _statements(_commands(base)), _statements(_commands(candidate))
    restored = _restored(old, new, _Tests(old + new, is_among_tests))
    # Never empty, which would remove a new file that another one includes.
    text = "\n".join(f"{command.name}({' '.join(command.args)})" for command in restored) + "\n"
    return text.encode(errors="surrogateescape")
