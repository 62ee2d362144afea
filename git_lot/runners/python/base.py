"""What pytest and unittest share. Their readers are imported late, since a run that is reused needs none."""

from typing import TYPE_CHECKING

from git_lot.rules.contract import Gate
from git_lot.rules.protection import ProtectedPart, Role
from git_lot.rules.reports import Footprint
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.protecting import lazy_part
from git_lot.runners.results.journal import JournalRunner
from git_lot.runners.runner import AddsFailingTests, Detects, Feature, HasTestsInCode, Observes, TracksReach

if TYPE_CHECKING:
    from git_lot.runners.reach import Changed, Edit, Reach


class PythonRunner(JournalRunner, Detects, Observes, TracksReach, HasTestsInCode, AddsFailingTests):
    features = (
        Feature.LISTS_TESTS
        | Feature.IGNORES_FAILURES
        | Feature.SPLITS
        | Feature.STOPS
        | Feature.OBSERVES_ONLY
        | Feature.READS_ARE_KNOWN
    )

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        from git_lot.runners.python.detection import detect_pytest, detect_unittest

        return (detect_pytest if self.name == "pytest" else detect_unittest)(tree, directory)

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        from git_lot.runners.python.failing_tests import with_failing_tests

        return with_failing_tests(content, word, self.name) if path.endswith(".py") else None

    def observe(self, launch: Launch) -> Footprint:
        from git_lot.runners.python.footprint import read_footprint

        return read_footprint(self.name, launch)

    def changed(self, record: "Reach", edit: "Edit") -> "Changed | None":
        from git_lot.runners.python.changes import changed

        return changed(record, edit)

    def tests_in_code(self) -> ProtectedPart:
        return lazy_part("python.inline_tests", role=Role.TEST, serves_other_files=False)
