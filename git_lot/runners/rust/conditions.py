"""What Rust's attributes say of code: whether it is a test, and whether it is compiled only for tests."""

import re
from collections.abc import Collection, Iterable

from git_lot.runners.rust.syntax import Attribute, Member

Words = list[bytes]
_TEST_OPTIONS = (b"test", b"doctest")
_TEST_ATTRIBUTE = rb"(?:\w+::)*(?:rs)?test(?:\(.*\))?"
_SHARED_WITH_OTHER_TESTS = rb'cfg\(any\((?=.*\btest[,)])(?:(?:test|feature="_*test[\w-]*"),?)+\)\)'
# An argument of the kind `item` or `tt` may be any code.
_OTHER_ITEMS = set(b"impl struct enum trait const static type pub item tt".split())
_STANDARD_CHECKS = r"(?:debug_)?assert(?:_eq|_ne)?|panic"


def arguments(call: Words) -> list[Words]:
    """Return the arguments of `name(first, second)`."""
    found: list[Words] = [[]]
    depth = 0
    for word in call[2:-1]:
        if word == b"," and not depth:
            found.append([])
        else:
            found[-1].append(word)
            depth += (word == b"(") - (word == b")")
    return [argument for argument in found if argument]


def _value(condition: Words, enabled: Collection[bytes]) -> bool | None:
    """Return the condition's value with only these test options set, or None if it depends on another option."""
    if len(condition) == 1 and condition[0] in _TEST_OPTIONS:
        return condition[0] in enabled
    if condition[1:2] != [b"("]:
        return None
    values = {_value(argument, enabled) for argument in arguments(condition)}
    if condition[0] == b"not":
        return None if None in values else False in values
    deciding = condition[0] == b"any"
    if deciding in values:
        return deciding
    return None if None in values else not deciding


def needs_test(condition: Words) -> bool:
    """Return True if `cfg(...)` can hold only in a build of the tests."""
    # `any(test, feature = "test-utils")` lends helpers to the tests of other crates.
    if re.fullmatch(_SHARED_WITH_OTHER_TESTS, b"".join(condition)):
        return True
    is_possible = any(_value(condition, [option]) is not False for option in _TEST_OPTIONS)
    return is_possible and _value(condition, []) is False


def excludes_test(condition: Words) -> bool:
    """Return True if `cfg(...)` can hold, but not in a build of the tests."""
    return _value(condition, [b"test"]) is False and _value(condition, []) is not False


def conditions(attributes: Iterable[Attribute]) -> list[Words]:
    return [attribute.words for attribute in attributes if attribute.words[:1] == [b"cfg"]]


def are_for_tests(attributes: Iterable[Attribute]) -> bool:
    return any(map(needs_test, conditions(attributes)))


def is_test_function(member: Member) -> bool:
    applied = []
    for attribute in member.attributes:
        words = attribute.words
        applied += arguments(words)[1:] if words[:1] == [b"cfg_attr"] else [words]
    return any(re.fullmatch(_TEST_ATTRIBUTE, b"".join(words)) for words in applied)


def is_test_code(member: Member) -> bool:
    if are_for_tests(member.attributes) or is_test_function(member):
        return True
    # Such a macro would take the place of the standard one in the tests below it.
    if re.fullmatch(_STANDARD_CHECKS, member.declared(b"macro_rules !")):
        return True
    if member.declared(b"mod") in ("test", "tests") and member.bodies:
        return any(map(is_test_function, member.bodies[-1].members))
    return False


def is_exported_macro(member: Member) -> bool:
    return any(attribute.words[:1] == [b"macro_export"] for attribute in member.attributes)


def macro_of_tests(member: Member) -> bytes:
    """Return the name of the private macro that it defines, if that writes `#[test]` functions and no other item."""
    name = member.declared(b"macro_rules !")
    if not name or is_exported_macro(member) or not _OTHER_ITEMS.isdisjoint(member.words):
        return b""
    tests = b"".join(member.words).count(b"#[test]")
    return name.encode() if 0 < tests == member.words.count(b"fn") else b""
