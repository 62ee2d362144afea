"""Tests that must fail, to add to a Python test file: they show whether its runner still reports failures."""

import ast

from git_lot.runners.python.source import Function, is_test, only_asserts, parse_or_empty

PLAIN = {
    "assert": "assert 1 + 1 == 3",
    "raise": "raise AssertionError('this test must fail')",
    "error": "raise ValueError('this test must fail')",
}
PYTEST = {
    "fail": "__import__('pytest').fail('this test must fail')",
    "raises": "with __import__('pytest').raises(ValueError): pass",
    "approx": "assert 1.0 == __import__('pytest').approx(2.0)",
}
TEST_CASE = {
    "fail": "self.fail('this test must fail')",
    "equal": "self.assertEqual(1, 2)",
    "equal_lists": "self.assertEqual([1], [2])",
    "equal_texts": "self.assertEqual('a', 'b')",
    "not_equal": "self.assertNotEqual(1, 1)",
    "almost_equal": "self.assertAlmostEqual(1.0, 2.0)",
    "true": "self.assertTrue(False)",
    "false": "self.assertFalse(True)",
    "is": "self.assertIs(True, False)",
    "in": "self.assertIn(1, [])",
    "raises": "with self.assertRaises(ValueError): pass",
}


def _class(name: str, bases: str, word: str, bodies: dict[str, str]) -> list[str]:
    lines = [f"class {name}({bases}):"]
    for kind, body in bodies.items():
        lines += [f"    def test_{word}_{kind}(self):", f"        {body}"]
    return lines


def _test_cases(statements: list[ast.stmt], word: str) -> list[str]:
    lines = _class("TestMustFail", "__import__('unittest').TestCase", word, PLAIN | TEST_CASE)
    # The project's own base class may have its own way of running a test, or of asserting.
    for node in statements:
        if isinstance(node, ast.ClassDef) and is_test(node):
            bases = ", ".join(map(ast.unparse, node.bases))
            if bases not in ("", "object", "TestCase", "unittest.TestCase") and bases.isascii():
                return lines + _class("TestMustFailWithOwnBase", bases, word, PLAIN | TEST_CASE)
    return lines


def _added(content: bytes, statements: list[ast.stmt], lines: list[str]) -> bytes:
    """Return the content with the lines at its end, or before the statement with which a script runs its tests."""
    old = content.splitlines(keepends=True)
    at = len(old)
    if statements and isinstance(statements[-1], ast.If | ast.Expr) and "main" in ast.unparse(statements[-1]):
        at = statements[-1].lineno - 1
    newline = "\r\n" if b"\r\n" in content else "\n"
    return b"".join([*old[:at], newline.join(["", "", *lines, ""]).encode(), *old[at:]])


def _prefix(statements: list[ast.stmt]) -> str:
    """Return how the file's test functions begin, since a project can tell pytest to collect `check_*`."""
    names = [node.name for node in statements if isinstance(node, Function) and only_asserts(node)]
    if not names or any(name.startswith("test") for name in names) or any(map(is_test, statements)):
        return "test"
    return names[-1].partition("_")[0] or "test"


def with_failing_tests(content: bytes, word: str, runner: str) -> bytes:
    """Return the test file with a failing test of each kind that the runner knows. Their names hold `word`."""
    statements, lines = parse_or_empty(content).body, []
    if runner == "pytest":
        prefix = _prefix(statements)
        for kind, body in (PLAIN | PYTEST).items():
            lines += [f"def {prefix}_{word}_{kind}():", f"    {body}"]
        lines += _class("TestMustFailAsMethods", "", word, PLAIN)
    return _added(content, statements, lines + _test_cases(statements, word))
