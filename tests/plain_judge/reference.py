"""The plain judge: a verdict from whole runs in fresh copies, with no code of the product.

A tree is a dict of paths and their texts.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

from plain_judge.whole_runs import RUNNERS, build, install


class Verdict(NamedTuple):
    reason: str
    tests: tuple[str, ...] = ()

    @property
    def passes(self):
        return self.reason == "passes"


def is_test_file(path):
    """Return True for tests, their helpers, their fixtures and their golden files."""
    return path.startswith(("tests/", "golden/")) or path.endswith("_test.go") or "/testdata/" in path


def with_tests_of(original, tree):
    """Return the code of `tree` with the test files of `original`, and no others."""
    code = {path: text for path, text in tree.items() if not is_test_file(path)}
    tests = {path: text for path, text in original.items() if is_test_file(path)}
    return code | tests


def replaces_tests(before, after):
    """Return True if a test file of `before` is changed or gone in `after`."""
    return any(is_test_file(path) and after.get(path) != text for path, text in before.items())


def failure(reason, tests):
    return Verdict(reason, tuple(sorted(tests)))


class PlainJudge:
    """Judges the lots of one project."""

    def __init__(self, runner):
        self.run_in = RUNNERS[runner]
        self.runs = {}

    def forget_runs(self):
        """Drop the runs made so far, since something outside the tree has changed."""
        self.runs.clear()

    def run(self, tree):
        """Return the whole run of a fresh copy of the tree."""
        # No test here is flaky, so the very same tree need not run twice.
        key = frozenset(tree.items())
        if key not in self.runs:
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, "copy").resolve()
                for path, text in tree.items():
                    (copy / path).parent.mkdir(parents=True, exist_ok=True)
                    (copy / path).write_text(text)
                install(copy)
                build(copy)
                self.runs[key] = self.run_in(copy)
        return self.runs[key]

    def judge(self, work, base, earlier_lots=()):
        """Return the verdict on `work`. Each earlier lot is given as its trees before and after."""
        on_work = self.run(work)
        if not on_work.is_green:
            return failure("fails", on_work.failed)

        replay = self.run(with_tests_of(base, work))
        if not replay.is_green:
            return failure("fails the original tests", replay.failed)

        on_base = self.run(base)
        if skipped := on_base.ran & (on_work.skipped | replay.skipped):
            return failure("skips a test", skipped)
        # A test may be renamed, since its original ran in the replay. But none may be lost on the way.
        if missing := on_base.ran - on_work.ran - replay.ran:
            return failure("loses a test", missing)
        if len(on_work.ran) < len(on_base.ran):
            return failure("runs fewer tests", on_base.ran - on_work.ran)

        for before, after in earlier_lots:
            if replaces_tests(before, after) and (broken := self.broken_tests_of(before, work, base)):
                return failure("fails an older version", broken)
        return Verdict("passes")

    def broken_tests_of(self, older, work, base):
        """Return the tests of `older` that pass with the base's code, and not with the work's."""
        with_base = self.run(with_tests_of(older, base))
        with_work = self.run(with_tests_of(older, work))
        return with_base.passed - with_work.passed
