"""Which lines of a test file may replace code for the tests of other files."""

import pytest

from git_lot.rules.test_edits import patches


@pytest.mark.parametrize(
    "text, is_patch",
    [
        ("import calc\ndef test_it():\n    calc.add = max\n", True),
        ("import calc\ndef test_it():\n    old = calc.add\n    calc.add = max\n    calc.add = old\n", False),
        ("import calc\ndef test_it(monkeypatch):\n    monkeypatch.setattr(calc, 'add', max)\n", False),
        ("from unittest import mock\nmock.patch('calc.add', max).start()\n", True),
        ("const calc = require('../calc');\ncalc.add = Math.max;\n", True),
        ("class Calc\n  def add(a, b) = 3\nend\n", True),
        ("class TestCalc:\n    def test_it(self):\n        self.total = 3\n", False),
    ],
)
def test_only_a_patch_that_outlasts_its_test_counts(text, is_patch):
    assert bool(patches(text.encode(), is_set_up=False)) == is_patch
