"""Telling the tests in a Python source file from its code."""

import pytest

from git_lot.runners.python.inline_tests import restore_tests, split_tests

BASE = '''\
"""Sums, é.

>>> add(0, 0)
0
"""
TEST_RUNNER = "strict"

class Sum:
    @property
    def value(self):
        """It is three.

        >>> Sum().value
        3
        """
        return 1 + 2  # the code

def test_connection():
    return 1 + 2

@marked
def test_sum():
    assert Sum().value == 3
'''
VALUE_DOCSTRING = BASE[BASE.index('"""It is') : BASE.index("return 1")]


def with_new_code(source):
    return source.replace("1 + 2", "1 - 2")


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("        3\n", "        -1\n"),
        (">>> Sum().value", ">>> Sum().value  # doctest: +SKIP"),
        (VALUE_DOCSTRING, ""),
        ("\n0\n", "\n1\n"),
        ("== 3", "== -1"),
        ("assert Sum().value == 3", "pass"),
        ("@marked", "@skipped"),
        ("strict", "lenient"),
    ],
)
def test_the_old_tests_are_put_back_in_the_new_code(saved, old, new):
    base, candidate = saved(BASE), saved(with_new_code(BASE).replace(old, new))
    assert split_tests(base)[0] != split_tests(candidate)[0]
    assert restore_tests(base, candidate) == saved(with_new_code(BASE))


def test_code_and_prose_are_no_tests():
    tests, rest = split_tests(BASE.encode())
    changed = split_tests(with_new_code(BASE).replace("It is three", "The sum").encode())
    assert changed[0] == tests
    assert changed[1] != rest
    assert not split_tests(b'def f():\n    """No example."""\n')[0]


def test_examples_go_back_into_a_function_of_one_line_and_new_ones_are_left_out():
    base = b'def f():\n    ">>> f()"\n'
    candidate = b'def f(): return 1\ndef g():\n    ">>> patch()"\n'
    assert restore_tests(base, candidate) == b'def f(): ">>> f()"; return 1\ndef g():\n    ""\n'


def test_what_is_no_python_cannot_be_split():
    with pytest.raises(ValueError, match="syntax"):
        split_tests(b"def (")
