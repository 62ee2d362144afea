"""What an edit of a test file replaced, told from its indentation alone, so that any language will do.

Every doubt counts as a replacement, which costs a short run and nothing else.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, takewhile

_LONGEST = 1_000_000  # bytes; a larger file is not compared
_MODIFIERS = r"(?:(?:export|pub|async|public|static|default) +)*"
_TITLED = r"""(?:\.\w+)*\(\s*(?P<quote>["'`])(?P<title>[^"'`\\$%]+)(?P=quote)"""
_DEFINITION = (
    rf"{_MODIFIERS}(?:def|class|func|fn|function|mod|type|struct) +(?P<name>\w+)"
    rf"|(?:await +)?(?:it|test|specify|describe|context|suite|t\.test|t\.Run){_TITLED}"
)
_FUNCTION = rf"{_MODIFIERS}(?:def|func|fn|function) +\w"
_TEST = rf"{_MODIFIERS}(?:def +(?=test)|func +(?=Test|Example|Fuzz))\w+|(?:it|test|specify){_TITLED}"
# A method of Java or Kotlin, from its first annotation on.
_ANNOTATED_TEST = (
    r"(?:\s*@.*\n)*?\s*@(?:Parameterized)?Test\b.*?(?:\n\s*@.*?)*?\s+(?:public +)?(?:void|fun) +(\w+) *\("
)
_ASSIGNMENT = rf"{_MODIFIERS}(?:(?:const|let|var) +|(?:module\.)?exports\.)?(\w+) *(?::[^=]*)?=[^=]"
_IMPORT = r"(?:import|from|use)\b|(?:const|let|var)\b[^=]*= *require\([^()]*\);?$"
_IMPORT_WORDS = {"import", "from", "use", "const", "let", "var", "require", "type"}
# A runner calls these by itself, around tests that never name them.
_ACTS_UNASKED = (
    r"(?i:set_?up|tear_?down)|^(?:init|run|TestMain|load_tests|pytest\w+|collect_ignore\w*|__\w+)$"
)
_LASTING_PATCH = r"^\S.*patch.*\.start\(\)|^sys\.modules\[|^func init\(|^class [\w:]*\w$|\.class_eval"
_LEAVES_TRACES = (
    r"(?i)env|chdir|global|builtins|\bsys\.|setattr|patch|mock|stub|spy|open|write|mkdir|copy|assign|define"
    r"|\b(exec|eval)\b|(?<!self)\.\w+ *[-+|]?=(?![=>])|\] *[-+|]?=(?![=>])"
)

Lines = list[str]


def replaced_tests(old: bytes, new: bytes) -> tuple[str, ...] | None:
    """Return the names of the tests that `new` changed: None if it only adds tests, and () if it may be any."""
    if max(len(old), len(new)) > _LONGEST:
        return ()
    before, after = _lines(old), _lines(new)
    is_new, is_gone = _is_unknown_to(before), _is_unknown_to(after)
    after = _take_out(after, is_new)[0]
    (before, old_tests), (after, new_tests) = _take_out(before, _is_test), _take_out(after, _is_test)
    helpers: set[str] = set()
    if old_tests:  # In other files, such as doctests, a line like a comment may be expected output.
        before, after = _without_comments(before), _without_comments(after)
        helpers = changed_helpers(old, new)
    used = _words(chain(_take_out(before, _is_import)[0], *old_tests))
    before, after = _without_helpers(before, helpers), _without_helpers(after, helpers)
    # A method may be called by the code under test, which this file does not show.
    before, gone = _take_out(before, lambda item: is_gone(item) and not _is_method(item))
    (before, old_imports), (after, new_imports) = _take_out(before, _is_import), _take_out(after, _is_import)
    # A module's name is often a word in strings, too. It can clash only with what the top level defines.
    defined = _words(chain(*old_imports)) | set(map(_defined_by, _statements(_lines(old))))
    used -= _modules_among(new_imports) - defined
    dropped = _dropped_imports(old_imports, new_imports, used, _words(_lines(new)))
    if before != after or dropped is None or _mentions(before, helpers) or _any_unused(helpers, old):
        return ()
    changed = _changed_tests(old_tests, new_tests) + gone
    changed += [test for test in old_tests if _mentions(test, helpers)]
    if not changed:
        return () if helpers or dropped else None
    return tuple(dict.fromkeys(map(_name_of, changed)))


def changed_helpers(old: bytes, new: bytes) -> set[str]:
    """Return the functions and constants of `old`, other than tests, that changed or that use one that did."""
    # A function that declares tests is the same to the old ones when it gets a new one.
    versions = _lines(old), _take_out(_lines(new), _is_unknown_to(_lines(old)))[0]
    before, after = (list(filter(_is_helper, _statements(_without_comments(lines)))) for lines in versions)
    changed = set(map(_defined_by, _on_one_side_only(before, after)))
    return _with_users(changed.intersection(map(_defined_by, before)), before)


def changed_definitions(old: bytes, new: bytes) -> tuple[set[str], bool]:
    """Return the names whose meaning may have changed in a file of helpers, and whether anything nameless did."""
    if max(len(old), len(new)) > _LONGEST:
        return set(), True
    before, after = (list(_statements(_without_comments(_lines(text)))) for text in (old, new))
    names = {_defined_by(item) for item in _on_one_side_only(before, after) if not _is_import(item)}
    return _with_users(names - {""}, before), "" in names or not names


def _on_one_side_only(before: list[Lines], after: list[Lines]) -> list[Lines]:
    return [item for item in before if item not in after] + [item for item in after if item not in before]


def _with_users(names: set[str], statements: list[Lines]) -> set[str]:
    """Return the names, and those of the definitions that use one, directly or through others."""
    while users := {_defined_by(item) for item in statements if _mentions(item, names)} - names - {""}:
        names = names | users
    return names


def patches(content: bytes, *, is_set_up: bool) -> set[str]:
    """Return the lines that may replace code for the tests of other files, such as `calc.add = ...`."""
    lines = _lines(content[:_LONGEST])
    imported = "|".join(_words(line for line in lines if _is_import([line])) - {"os", "sys", "process"})
    assignment = re.compile(rf"\s*((?:{imported})(?:\.\w+)+ *=(?!=)|setattr\((?:{imported}),[^,]*)")
    targets = [match[1] for match in map(assignment.match, lines) if match]
    found = {target for target in targets if targets.count(target) == 1}  # A second one restores it.
    is_autouse = is_set_up and b"autouse" in content
    lasting = rf"{_LASTING_PATCH}|setattr\(|patch[.(]" if is_autouse else _LASTING_PATCH
    return found | {line for line in lines if re.search(lasting, line)}


def may_leave_traces(old: bytes, new: bytes) -> bool:
    """Return True if an edit of a test file may change what later tests find: variables, files or others' code."""
    if max(len(old), len(new)) > _LONGEST:
        return True
    return any(re.search(_LEAVES_TRACES, line) for line in set(_lines(old)) ^ set(_lines(new)))


def _lines(content: bytes) -> Lines:
    lines = content.decode("utf-8-sig", "surrogateescape").splitlines()
    return [line.rstrip() for line in lines if line.strip()]


def _without_comments(lines: Lines) -> Lines:
    return [line for line in lines if not re.match(r"\s*(?:#(?![\[!])|//(?![/!]))", line)]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_decorator(line: str) -> bool:
    return line.lstrip().startswith(("@", "#[")) and not re.match(_ANNOTATED_TEST, line)


def _statements(lines: Lines) -> Iterator[Lines]:
    """Yield each line with its decorators, the lines that are indented below it, and its closing brackets."""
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
    """Return the statement's first line after the decorators."""
    own = (line.lstrip() for line in statement if _depth(line) == _depth(statement[0]))
    return next((line for line in own if not _is_decorator(line) and line[0] not in ")]}"), "")


def _name_in(line: str) -> str:
    found = re.match(_DEFINITION, line.lstrip())
    return found["name"] or found["title"] if found else ""


def _name_of(statement: Lines) -> str:
    return _annotated_test(statement) or _name_in(_head(statement))


def _annotated_test(statement: Lines) -> str:
    found = statement[0].lstrip().startswith("@") and re.match(_ANNOTATED_TEST, "\n".join(statement[:20]))
    return found[1] if found else ""


def _defined_by(statement: Lines) -> str:
    assigned = re.match(_ASSIGNMENT, _head(statement))
    return _name_of(statement) or (assigned[1] if assigned else "")


def _words(lines: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", "\n".join(lines)))


def _mentions(statement: Lines, names: set[str]) -> bool:
    return bool(names) and not names.isdisjoint(_words(statement))


def _is_unknown_to(lines: Lines) -> Callable[[Lines], bool]:
    """Return a check for definitions that these lines never name, and so do not depend on."""
    known = _words(lines) | set(map(_name_in, lines)) | {""}

    def is_unknown(statement: Lines) -> bool:
        name = _defined_by(statement) if _is_helper(statement) else _name_of(statement)
        return name not in known and not _acts_unasked(name, statement)

    return is_unknown


def _acts_unasked(name: str, statement: Lines) -> bool:
    is_automatic = bool(re.search(_ACTS_UNASKED, name)) or _mentions(statement, {"autouse"})
    return is_automatic and not _is_test(statement)


def _is_test(statement: Lines) -> bool:
    if re.match(r"\s*#\[(?:\w+::)*test\]", statement[0]) or _annotated_test(statement):
        return bool(_name_of(statement))
    return bool(re.match(_TEST, _head(statement))) and _name_of(statement) != "TestMain"


def _is_helper(statement: Lines) -> bool:
    """Return True for a top-level function or constant, which acts only on those who name it.

    One with a decorator or a call might do more.
    """
    if re.match(_FUNCTION, statement[0]):
        is_plain = not _is_test(statement)
    else:
        has_call = re.search(r"[\w)\]]\(", "".join(statement))
        is_plain = bool(re.match(_ASSIGNMENT, statement[0])) and not has_call
    return is_plain and not _acts_unasked(_defined_by(statement), statement)


def _is_method(statement: Lines) -> bool:
    return _depth(statement[0]) > 0 and bool(re.match(_FUNCTION, _head(statement)))


def _any_unused(helpers: set[str], content: bytes) -> bool:
    """Return True if nothing calls one of the helpers. It may be a test, under a name of the project's own."""
    return any(len(re.findall(rb"\b%s\b" % name.encode(), content)) < 2 for name in helpers)


def _without_helpers(lines: Lines, names: set[str]) -> Lines:
    return _take_out(lines, lambda item: _is_helper(item) and _defined_by(item) in names, levels=0)[0]


def _changed_tests(old: list[Lines], new: list[Lines]) -> list[Lines]:
    """Return the tests of either side that have no counterpart. In Python a new test can replace its namesake."""
    unmatched, changed = list(new), []
    for test in old:
        counterpart = next((other for other in unmatched if _has_every_case_of(other, test)), None)
        if counterpart is None:
            changed.append(test)
        else:
            unmatched.remove(counterpart)
    return changed + unmatched


def _has_every_case_of(new: Lines, old: Lines) -> bool:
    if new == old or new[-1] != old[-1]:
        return new == old
    (old_rest, old_rows), (new_rest, new_rows) = _split_off_rows(old), _split_off_rows(new)
    return old_rest == new_rest and all(row in new_rows for row in old_rows)


def _split_off_rows(test: Lines) -> tuple[Lines, list[Lines]]:
    """Return (the other lines, the rows) of a `parametrize` whose list has each row on lines of its own."""
    if len(test) < 5 or not test[0].endswith(".parametrize(") or test[2].strip() != "[":
        return test, []
    lines = list(takewhile(lambda line: _depth(line) > _depth(test[2]), test[3:]))
    rows = list(_statements(_without_comments(lines)))
    if not all(row[-1].endswith(",") for row in rows):
        return test, []
    return test[:3] + test[3 + len(lines) :], rows


def _is_import(statement: Lines) -> bool:
    return bool(re.match(_IMPORT, statement[0].lstrip()))


def _take_out(
    lines: Lines, is_wanted: Callable[[Lines], bool], levels: int = 20
) -> tuple[Lines, list[Lines]]:
    """Return (the other lines, the wanted statements), looking `levels` deep into nested statements."""
    rest: Lines = []
    taken: list[Lines] = []
    for statement in _statements(lines):
        if is_wanted(statement):
            taken.append(statement)
        elif len(statement) == 1 or not levels:
            rest += statement
        else:
            head = statement[0][: _depth(statement[0])] + _head(statement)
            body = statement.index(head) + 1 if head in statement else 1
            inner_rest, inner_taken = _take_out(statement[body:], is_wanted, levels - 1)
            rest += [*statement[:body], *inner_rest]
            taken += inner_taken
    return rest, taken


def _modules_among(imports: list[Lines]) -> set[str]:
    return {found[1] for item in imports if (found := re.fullmatch(r"import (\w+)", item[0]))}


def _imported_words(statement: Lines) -> set[str]:
    text = " ".join(statement)
    # Java's `import a.b.C;` defines `C`.
    return {*re.findall(r"[\w./@*-]+", text), *re.findall(r"\.([\w*]+);", text)}


def _dropped_imports(old: list[Lines], new: list[Lines], used: set[str], kept: set[str]) -> set[str] | None:
    """Return the words that only the old imports have, or None if a used name may now come from elsewhere."""
    before, after = (list(map(_imported_words, side)) for side in (old, new))
    dropped: set[str] = set()
    for words in before:
        missing = min((words - other for other in after), key=len, default=words) - _IMPORT_WORDS
        # An import that nothing names is there for what it does.
        if "*" in missing or (missing and not _words(missing) & used) or _words(missing) & kept:
            return None
        dropped |= missing
    for words in after:
        extended = max((other for other in before if other - dropped <= words), key=len, default=set())
        if (words - extended - _IMPORT_WORDS) & (used | {"*", "as"} if extended else used | {"*"}):
            return None
    return dropped
