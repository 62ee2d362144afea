"""What an edit of a test file replaced, told from its indentation alone, so that any language will do.

Every doubt counts as a replacement, which costs a short run and nothing else.
"""

import re
from collections.abc import Callable, Iterator

_LONGEST = 1_000_000  # bytes; a larger file is not compared
_MODIFIERS = r"(?:(?:export|pub|async|public|static|default) +)*"
_TITLED = r"""(?:\.\w+)*\(\s*(?P<quote>["'`])(?P<title>[^"'`\\$%]+)(?P=quote)"""
_DEFINITION = re.compile(
    rf"{_MODIFIERS}(?:def|class|func|fn|function|mod|type|struct) +(?P<name>\w+)"
    rf"|(?:await +)?(?:it|test|specify|describe|context|suite|t\.test|t\.Run){_TITLED}"
)
_TEST = re.compile(
    rf"{_MODIFIERS}(?:def +(?=test)|func +(?=Test|Example|Fuzz))\w+|(?:it|test|specify){_TITLED}"
)
_ASSIGNMENT = re.compile(
    rf"{_MODIFIERS}(?:(?:const|let|var) +|(?:module\.)?exports\.)?(\w+) *(?::[^=]*)?=[^=]"
)
_IMPORT = re.compile(r"(?:import|from|use)\b|(?:const|let|var)\b[^=]*= *require\([^()]*\);?$")
_IMPORT_WORDS = {"import", "from", "use", "const", "let", "var", "require", "type"}
# A runner calls these by itself, around tests that never name them.
_ACTS_UNASKED = re.compile(r"(?i:set_?up|tear_?down)|^(?:init|run|TestMain|load_tests|pytest_\w+|__\w+)$")

Lines = list[str]


def replaced_tests(old: bytes, new: bytes) -> tuple[str, ...] | None:
    """None if `new` only adds tests. Else the names of those that it changed, or none if it may be any of them."""
    if max(len(old), len(new)) > _LONGEST:
        return ()
    before, after = _lines(old), _lines(new)
    words = set(re.findall(r"\w+", "\n".join(before)))
    titles = {name for line in before if (name := _name_in(line))}

    def is_new(statement: Lines) -> bool:
        name = _name_of(statement)
        return bool(name) and name not in words and name not in titles and not _acts_unasked(name, statement)

    after = _take_out(after, is_new)[0]
    (before, old_tests), (after, new_tests) = _take_out(before, _is_test), _take_out(after, _is_test)
    if old_tests:  # In other files, such as doctests, a line like a comment may be expected output.
        before, after = _without_comments(before), _without_comments(after)
    (before, old_imports), (after, new_imports) = _take_out(before, _is_import), _take_out(after, _is_import)
    used = set(re.findall(r"\w+", "\n".join(line for lines in (before, *old_tests) for line in lines)))
    if before != after or not _only_imports_more(old_imports, new_imports, used):
        return ()
    # In Python, a second test of the same name takes the first one's place.
    changed = [test for test in old_tests if test not in new_tests] + [
        t for t in new_tests if t not in old_tests
    ]
    return tuple(dict.fromkeys(map(_name_of, changed))) or None


def changed_definitions(old: bytes, new: bytes) -> tuple[set[str], bool]:
    """For a file of helpers: (the names whose meaning may have changed, whether something nameless did too)."""
    if max(len(old), len(new)) > _LONGEST:
        return set(), True
    before, after = (list(_statements(_without_comments(_lines(text)))) for text in (old, new))
    changed = [item for item in before if item not in after] + [item for item in after if item not in before]
    names = {_defined_by(statement) for statement in changed if not _is_import(statement)}
    has_nameless = "" in names or not names
    names.discard("")
    # What uses a changed helper has changed with it.
    while users := {_defined_by(item) for item in before if _mentions(item, names)} - names - {""}:
        names |= users
    return names, has_nameless


def _lines(content: bytes) -> Lines:
    lines = content.decode("utf-8-sig", "surrogateescape").splitlines()
    return [line.rstrip() for line in lines if line.strip()]


def _without_comments(lines: Lines) -> Lines:
    return [line for line in lines if not re.match(r"\s*(?:#(?![\[!])|//(?![/!]))", line)]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_decorator(line: str) -> bool:
    return line.lstrip().startswith(("@", "#["))


def _statements(lines: Lines) -> Iterator[Lines]:
    """Each is a line with its decorators, the lines that are indented below it, and its closing brackets."""
    statement: Lines = []
    awaits_head = False
    for line in lines:
        is_inner = bool(statement) and _depth(line) > _depth(statement[0])
        is_closing = bool(statement) and _depth(line) == _depth(statement[0]) and line.lstrip()[0] in ")]}"
        if not (is_inner or is_closing):
            if statement and not awaits_head:
                yield statement
                statement = []
            awaits_head = _is_decorator(line)
        statement.append(line)
    if statement:
        yield statement


def _head(statement: Lines) -> str:
    """Its first line after the decorators."""
    own = (line.lstrip() for line in statement if _depth(line) == _depth(statement[0]))
    return next((line for line in own if not _is_decorator(line) and line[0] not in ")]}"), "")


def _name_in(line: str) -> str:
    found = _DEFINITION.match(line.lstrip())
    return found["name"] or found["title"] if found else ""


def _name_of(statement: Lines) -> str:
    return _name_in(_head(statement))


def _defined_by(statement: Lines) -> str:
    assigned = _ASSIGNMENT.match(_head(statement))
    return _name_of(statement) or (assigned[1] if assigned else "")


def _mentions(statement: Lines, names: set[str]) -> bool:
    return not names.isdisjoint(re.findall(r"\w+", "\n".join(statement)))


def _acts_unasked(name: str, statement: Lines) -> bool:
    return not _is_test(statement) and bool(_ACTS_UNASKED.search(name) or _mentions(statement, {"autouse"}))


def _is_test(statement: Lines) -> bool:
    if re.match(r"\s*#\[(?:\w+::)*test\]", statement[0]):
        return bool(_name_of(statement))
    return bool(_TEST.match(_head(statement))) and _name_of(statement) != "TestMain"


def _is_import(statement: Lines) -> bool:
    return bool(_IMPORT.match(statement[0].lstrip()))


def _take_out(lines: Lines, is_wanted: Callable[[Lines], bool], room: int = 20) -> tuple[Lines, list[Lines]]:
    """(the other lines, the wanted statements), down to a depth of `room`."""
    rest: Lines = []
    taken: list[Lines] = []
    for statement in _statements(lines):
        if is_wanted(statement):
            taken.append(statement)
        elif len(statement) == 1 or not room:
            rest += statement
        else:
            head = statement[0][: _depth(statement[0])] + _head(statement)
            body = statement.index(head) + 1 if head in statement else 1
            inner_rest, inner_taken = _take_out(statement[body:], is_wanted, room - 1)
            rest += [*statement[:body], *inner_rest]
            taken += inner_taken
    return rest, taken


def _only_imports_more(old: list[Lines], new: list[Lines], used: set[str]) -> bool:
    """Whether every name that the old tests use still comes from where it did."""
    before, after = ([set(re.findall(r"[\w./@*-]+", " ".join(item))) for item in side] for side in (old, new))
    if not all(any(words <= other for other in after) for words in before):
        return False
    for words in after:
        extended = max((other for other in before if other <= words), key=len, default=set())
        if (words - extended - _IMPORT_WORDS) & (used | {"*", "as"} if extended else used | {"*"}):
            return False
    return True
