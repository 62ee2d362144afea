"""Mocha, through a reporter that a preload names. Its TAP has neither files nor the kind of a failure."""

from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.javascript import base
from git_lot.runners.javascript.base import JavaScriptRunner
from git_lot.runners.javascript.failing_tests import with_failing_tests
from git_lot.runners.runner import Call, Feature


class Mocha(JavaScriptRunner):
    name = "mocha"
    features = JavaScriptRunner.features | Feature.LISTS_TESTS | Feature.STOPS

    def recognises(self, call: Call) -> bool:
        return not call.has("--version")

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        """Return the arguments that repeat a test. They name no file, since others may hold hooks that it needs."""
        if call.has("-f", "--fgrep", "-i", "--invert"):
            return ()
        return ("--grep", f"^{base.as_pattern(base.title_of(case))}$")

    def protect(self, tree: Tree, call: Call) -> Protection:
        return base.protection(tree, call, (".mocharc.",), key="mocha", tests=base.scripts("/test/**/*"))

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        return with_failing_tests(path, content, word, assertions="assert")


RUNNER = Mocha()
