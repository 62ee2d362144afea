"""What a test runner's class provides: four methods, and any of the abilities that it also inherits from."""

from collections.abc import Callable, Sequence
from enum import Flag, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from git_lot.rules.contract import Gate
from git_lot.rules.protection import ProtectedPart, Protection
from git_lot.rules.reports import Case, Footprint, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch

if TYPE_CHECKING:
    from git_lot.runners.reach import Changed, Edit, Reach


class Call(NamedTuple):
    """One command that a gate reaches. `python -m pytest -q` is the program `pytest` with `-q`."""

    program: str
    args: tuple[str, ...]
    cwd: str
    via: tuple[str, ...] = ()  # the text of each script, recipe or config on the way

    def values(self, *options: str) -> list[str]:
        """Return what the arguments give for these options, as `-o value` or `-o=value`."""
        found = []
        for word, following in zip(self.args, (*self.args[1:], ""), strict=False):
            name, equals, value = word.partition("=")
            if name in options:
                found.append(value if equals else following)
        return found

    def has(self, *options: str) -> bool:
        return any(word.partition("=")[0] in options for word in self.args)


class Feature(Flag):
    """What the rest of the package may count on, once `instrument` has prepared a run."""

    # For `Task.lists_only`, it gives the ids and the footprint's files of a whole run, and runs no test.
    LISTS_TESTS = auto()
    LISTING_HIDES_SKIPS = auto()
    IGNORES_FAILURES = auto()  # for `Task.ignores_failures`, failed tests leave its exit status at 0
    SPLITS = auto()  # it runs only its `Task.part`
    # It obeys `Launch.stops_at_failure` with no clean-up left undone. If that switch or `Launch.stop_file`
    # may have left tests out, its report is incomplete.
    STOPS = auto()
    OBSERVES_ONLY = auto()  # if $GIT_LOT_OBSERVED_ONLY names it, it leaves the command's own reports alone
    RUNS_BY_FOLDER = auto()  # the test files of one folder make one program
    READS_ARE_KNOWN = auto()  # we can see which files a run depends on


class Runner(Protocol):
    features: Feature = Feature(0)

    def recognises(self, call: Call) -> bool:
        """Return True if this call of one of its programs runs tests."""

    def protect(self, tree: Tree, call: Call) -> Protection:
        """Return the paths of its tests, fixtures and config, including those that don't exist yet."""

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        """Change the command or its environment, so that the run reports each test."""

    def read(self, launch: Launch, log: Path) -> list[Report]:
        """Return a report for each time that it ran. `log` has the gate's output. May raise ValueError."""


class Detects(Protocol):
    def detect(self, tree: Tree, directory: str) -> Gate | None:
        """Return the gate for a directory with no contract, or None if it has no tests of this runner."""


class Observes(Protocol):
    def observe(self, launch: Launch) -> Footprint:
        """Return what it loaded in the run that has just ended. The checkout is still as the gate left it."""


class Follows(Protocol):
    def follow(self, launch: Launch) -> Callable[[], Sequence[Case]]:
        """Return a function that gives the tests that have ended since its last call."""


class Repeats(Protocol):
    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        """Return the arguments by which `git lot run GATE --` repeats this test. Empty if none can."""


class AddsFailingTests(Protocol):
    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        """Return the test file with added tests that must all fail, and whose ids hold `word`; None if it can't."""


class TracksReach(Protocol):
    def changed(self, record: "Reach", edit: "Edit") -> "Changed | None":
        """Return the nodes of its record that the edit changes, or None if it may affect any test."""


class HasTestsInCode(Protocol):
    def tests_in_code(self) -> ProtectedPart:
        """Return how to tell tests from code in the files of a footprint's `code_with_tests`."""


class HasThresholds(Protocol):
    def thresholds(self, protection: Protection) -> Protection:
        """Return the coverage thresholds within what `protect` gave. They stay binding for later lots."""


class KeepsBuilds(Protocol):
    def build_folder(self, tree: Tree, call: Call) -> str:
        """Return the untracked folder that a checkout keeps between runs."""
