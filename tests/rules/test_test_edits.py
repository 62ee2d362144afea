"""What an edit of a test file replaced. A wrong "only added" would let a loosened test be forgotten."""

import pytest

from git_lot.rules.test_edits import changed_definitions, replaced_tests

PYTHON = """\
import pytest
from calc import add

LIMIT = 3


@pytest.mark.parametrize(
    "n", [1, 2]
)
def test_add(n):
    assert add(n, 1) <= LIMIT


class TestZero:
    def test_zero(self):
        assert add(0, 0) == 0
"""
HELPED = """\
import strict
from calc import add
from checks import same

class Source:
    name = "os"
    def read(self):
        return 1

def is_three(n):
    same(n, 3)

def check(n):
    is_three(n)

def test_add():
    check(add(1, 2))

@pytest.mark.parametrize(
    "a, b",
    [
        (0, 0),
    ],
)
def test_rows(a, b):
    assert add(a, 0) == b
"""
SCRIPT = """\
const { add } = require('./calc');
describe('calc', () => {
  it('adds', () => {
    expect(add(1, 2)).toBe(3);
  });
});
"""
GO = """\
package calc

import (
	"testing"
)

func TestAdd(t *testing.T) {
	if Add(1, 2) != 3 {
		t.Fatal("wrong")
	}
}
"""
RUST = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(super::add(1, 2), 3);\n    }\n}\n"


def edited(text, old, new):
    assert old in text
    return replaced_tests(text.encode(), text.replace(old, new, 1).encode())


@pytest.mark.parametrize(
    "text, old, new",
    [
        (PYTHON, "class TestZero", "@pytest.mark.slow\ndef test_more():\n    assert 1\n\nclass TestZero"),
        (PYTHON, "    def test_zero", "    def test_one(self):\n        assert 1\n    def test_zero"),
        (PYTHON, "class TestZero", "class TestNew:\n    def test_it(self): pass\nclass TestZero"),
        (PYTHON, "import add", "import add, sub\nimport os"),
        (PYTHON, "LIMIT = 3", "# The most that we add up to.\nLIMIT = 3"),
        (SCRIPT, "  it('adds'", "  it('subtracts', () => {\n    expect(1).toBe(1);\n  });\n  it('adds'"),
        (PYTHON, "LIMIT = 3", "LIMIT = 3\nMORE = [4, 5]"),
        (HELPED, "        (0, 0),\n", "        (0, 0),\n        (\n            1, 1\n        ),\n"),
        (HELPED, "import strict", "import os\nimport strict"),
        (SCRIPT, "{ add }", "{ add, sub }"),
        (GO, '"testing"\n)', '"strings"\n\t"testing"\n)\nfunc TestMore(t *testing.T) {\n}'),
        (RUST, "    #[test]", "    #[test]\n    fn more() {}\n    #[test]"),
    ],
)
def test_adding_a_test_replaces_nothing(text, old, new):
    assert edited(text, old, new) is None


def test_line_ends_and_a_byte_order_mark_replace_nothing():
    assert replaced_tests(PYTHON.encode(), PYTHON.replace("\n", "\r\n").encode("utf-8-sig")) is None


@pytest.mark.parametrize(
    "text, old, new, name",
    [
        (PYTHON, "== 0", "is not None", "test_zero"),
        (PYTHON, "[1, 2]", "[1]", "test_add"),
        (PYTHON, "    assert add(n", "    return\n    assert add(n", "test_add"),
        (PYTHON, "class TestZero", "def test_add(): pass\nclass TestZero", "test_add"),
        (PYTHON, "    assert add(n", "    pass\ndef test_moved(n):\n    assert add(n", "test_add"),
        (PYTHON, "LIMIT = 3", "LIMIT = 300", "test_add"),
        (HELPED, "same(n, 3)", "pass", "test_add"),
        (HELPED, "        (0, 0),\n", "", "test_rows"),
        (HELPED, "        (0, 0),\n", "        (0, 0)\n        for _ in ()\n", "test_rows"),
        (SCRIPT, "toBe(3)", "toBeDefined()", "adds"),
        (GO, "t.Fatal", "t.Log", "TestAdd"),
        (RUST, "assert_eq!", "dbg!", "adds"),
    ],
)
def test_an_edit_inside_a_test_replaces_that_test(text, old, new, name):
    assert edited(text, old, new) == (name,)


@pytest.mark.parametrize(
    "text, old, new",
    [
        (PYTHON, "LIMIT = 3", "LIMIT = 3\npytestmark = pytest.mark.xfail"),
        (PYTHON, "LIMIT = 3", "LIMIT = 3\nPATCH = mend()"),
        (HELPED, "import strict\n", ""),
        (HELPED, "import same", "import same\nimport add"),
        (HELPED, "    def read(self):\n        return 1\n", ""),
        (HELPED + "def check_more():\n    assert add(2, 2)\n", "assert add(2, 2)", "pass"),
        (HELPED + "class Suite:\n    run = check\n", "same(n, 3)", "pass"),
        (PYTHON, "LIMIT = 3", "LIMIT = 3\nadd = max"),
        (PYTHON, "LIMIT = 3", "LIMIT = 3\ndef add(a, b):\n    return 0"),
        (PYTHON, "from calc import add", "from calc import add\nfrom fake import add"),
        (PYTHON, "from calc import add", "from calc import add\nfrom fake import *"),
        (PYTHON, "from calc import add", "from calc.fake import add"),
        (PYTHON, "from calc import add", "from calc import fake as add"),
        (PYTHON, "LIMIT = 3", "LIMIT = 3\n@pytest.fixture(autouse=True)\ndef mend():\n    pass"),
        (PYTHON, "    def test_zero", "    def setup_method(self):\n        pass\n    def test_zero"),
        (SCRIPT, "describe(", "jest.mock('./calc');\ndescribe("),
        (GO, "func TestAdd", "func TestMain(m *testing.M) {\n}\nfunc TestAdd"),
        (">>> add(1, 2)\n# 3\n", "# 3", "# 4"),
    ],
)
def test_an_edit_around_the_tests_replaces_them_all(text, old, new):
    assert edited(text, old, new) == ()


def test_removing_a_test_with_what_only_it_used_replaces_that_test():
    more = "import json\nCASES = [1]\ndef test_more():\n    assert json.dumps(CASES)\n"
    assert edited(PYTHON + more, more, "") == ("test_more",)


def test_a_test_does_not_stand_in_for_its_copy_in_another_group():
    copy = SCRIPT.partition("\n")[2].replace("'calc'", "'with a mock'")
    assert edited(SCRIPT + copy, copy, "") == ("adds", "with a mock")


def test_a_new_test_in_a_function_that_declares_tests_replaces_nothing():
    old = "run(1)\nfunction run(n) {\n  it('old', () => {\n    expect(n).toBe(1)\n  })\n}\n"
    added = old.replace("  it('old'", "  it('fresh', () => {\n    expect(2).toBe(2)\n  })\n  it('old'")
    assert replaced_tests(old.encode(), added.encode()) is None
    assert replaced_tests(old.encode(), added.replace("toBe(1)", "toBeDefined()").encode()) is not None


def test_a_helper_changes_with_those_that_it_calls():
    old = b"import os\ndef same(a, b):\n    assert a == b\ndef check(a):\n    same(a, 1)\ndef other(): pass\n"
    assert changed_definitions(old, old.replace(b"a == b", b"True")) == ({"same", "check"}, False)
    assert changed_definitions(b'{"a": 1}', b'{"a": 2}') == (set(), True)


JAVA = """\
import static org.junit.jupiter.api.Assertions.*;
class CalcTest {
    @Test void adds() { assertEquals(3, add(1, 2)); }
    @DisplayName("zero")
    @Test
    public void keepsZero() {
        assertEquals(0, add(0, 0));
    }
}
"""


@pytest.mark.parametrize(
    ("old", "new", "replaced"),
    [
        ("CalcTest {\n", "CalcTest {\n    @Test\n    void more() {}\n", None),
        ("(3, add", "(4, add", ("adds",)),
        ("    @DisplayName", "    @Disabled\n    @DisplayName", ("keepsZero",)),
        ("CalcTest {\n", "CalcTest {\n    @BeforeEach\n    void prepare() {}\n", ()),
        ("class Calc", "import static fake.Lenient.assertEquals;\nclass Calc", ()),
    ],
)
def test_annotated_methods_are_tests(old, new, replaced):
    assert edited(JAVA, old, new) == replaced
