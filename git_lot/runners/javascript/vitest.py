"""Vitest, through a reporter that a preload adds."""

from git_lot.rules.protection import ProtectedPart, Protection, Role
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.javascript import base
from git_lot.runners.javascript.base import JavaScriptRunner
from git_lot.runners.javascript.failing_tests import with_failing_tests
from git_lot.runners.javascript.source import restore_in_source, split_in_source
from git_lot.runners.javascript.thresholds import remembered_thresholds
from git_lot.runners.runner import Call, Feature, HasTestsInCode, HasThresholds

CONFIGS = ("vitest.config.", "vite.config.", "vitest.workspace.", "vitest.projects.", "vitest.setup.")


class Vitest(JavaScriptRunner, HasThresholds, HasTestsInCode):
    name = "vitest"
    features = JavaScriptRunner.features | Feature.LISTS_TESTS | Feature.LISTING_HIDES_SKIPS | Feature.STOPS

    def recognises(self, call: Call) -> bool:
        return not call.has("--version", "list", "bench")

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        path = base.path_from(call, case)
        if call.has("-t", "--testNamePattern"):  # it refuses a second
            return (path,)
        # Before Vitest 2, the full title begins with a space.
        return ("-t", f"^ ?{base.full_title_pattern(case)}$", path)

    def protect(self, tree: Tree, call: Call) -> Protection:
        return base.protection(tree, call, CONFIGS)

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        return with_failing_tests(path, content, word, module="vitest")

    def thresholds(self, protection: Protection) -> Protection:
        return remembered_thresholds(protection)

    def tests_in_code(self) -> ProtectedPart:
        return ProtectedPart((), split_in_source, restore_in_source, Role.TEST, serves_other_files=False)


RUNNER = Vitest()
