"""Jest, through a reporter that a preload adds: `npm test -- FLAGS` would reach only a script's last command."""

from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.javascript import base
from git_lot.runners.javascript.base import JavaScriptRunner
from git_lot.runners.javascript.failing_tests import with_failing_tests
from git_lot.runners.javascript.thresholds import remembered_thresholds
from git_lot.runners.runner import Call, Feature, HasThresholds

CONFIGS = ("jest.config.", "jest.setup.", "setupTests.")


class Jest(JavaScriptRunner, HasThresholds):
    name = "jest"
    features = JavaScriptRunner.features | Feature.LISTS_TESTS | Feature.LISTING_HIDES_SKIPS | Feature.STOPS

    def recognises(self, call: Call) -> bool:
        if call.program in ("react-scripts", "craco"):
            return call.args[:1] == ("test",)
        return not call.has("--version", "--listTests", "--clearCache")

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        # The path is a pattern too. It comes last, since an option of the command may take any number of words.
        path = base.as_pattern(base.path_from(call, case)).replace("\\.", ".")
        return ("-t", f"^{base.full_title_pattern(case)}$", path)

    def protect(self, tree: Tree, call: Call) -> Protection:
        return base.protection(tree, call, CONFIGS, key="jest", tests=base.scripts("test", "spec"))

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        return with_failing_tests(path, content, word, "@jest/globals" if b"@jest/globals" in content else "")

    def thresholds(self, protection: Protection) -> Protection:
        return remembered_thresholds(protection)


RUNNER = Jest()
