"""What a test runner's module provides, and finding those modules."""

import re
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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
        """What the arguments give for these options, as `-o value` or `-o=value`."""
        found = []
        for word, following in zip(self.args, (*self.args[1:], ""), strict=False):
            name, equals, value = word.partition("=")
            if name in options:
                found.append(value if equals else following)
        return found

    def has(self, *options: str) -> bool:
        return any(word.partition("=")[0] in options for word in self.args)


class Runner(NamedTuple):
    recognises: Callable[[Call], bool]  # whether a call of one of its programs runs tests
    protect: Callable[[Tree, Call], Protection]
    instrument: Callable[[Launch, Sequence[Call]], None]
    # One report for each time that it ran; given the launch and the gate's log. May raise ValueError.
    read: Callable[[Launch, Path], list[Report]]
    # The gate for a directory with no contract. Runners behind a package's test script need none.
    detect: Callable[[Tree, str], Gate | None] = lambda tree, directory: None
    caches: Callable[[Tree, Call], tuple[str, ...]] = lambda tree, call: ()
    # A pattern for its cache in $TMPDIR, which may be stale and so is kept only for advice.
    temporary_cache: str = ""
    # What it loaded in the run that has just ended, while the checkout is still as the gate left it.
    observe: Callable[[Launch], Footprint] = lambda launch: Footprint()
    # How to tell the tests from the code in the files of a footprint's `code_with_tests`; it has no patterns.
    tests_in_code: ProtectedPart | None = None
    # Given a test file's path, its content and a word: the content with tests added that must all fail, and
    # whose ids hold that word. None if the file can take none.
    with_failing_tests: Callable[[str, bytes, str], bytes | None] = lambda path, content, word: None
    # Whether `instrument` leaves the command's own reports alone if $GIT_LOT_WATCHED names the runner.
    can_be_watched: bool = False
    # Given the launch and the log: a function that gives the tests that have ended since its last call.
    follow: Callable[[Launch, Path], Callable[[], Sequence[Case]]] | None = None
    # What it does for a `Task`. A listing has exactly the ids and the footprint's files of a whole run.
    can_list: bool = False
    lists_skips: bool = True  # whether a listing tells which tests are marked to be skipped
    can_ignore_failures: bool = False
    can_split: bool = False
    runs_by_folder: bool = False  # whether the test files of one folder make one program
    # Whether it has a switch for `Launch.stops_at_failure` that leaves no clean-up undone. If that switch
    # or `Launch.stop_file` may have left tests out, its report must be incomplete.
    can_stop: bool = False
    # Given its record of reach and an edit since: the nodes that the edit changes, or None if it may affect any test.
    changed: "Callable[[Reach, Edit], Changed | None] | None" = None
    # The arguments by which `git lot run GATE --` repeats this test. Empty if none can.
    arguments_for: Callable[[Case, Call], tuple[str, ...]] = lambda case, call: ()
    # A pattern for a coverage threshold in its own config.
    threshold: str = ""


# Each runner, which is a module in `known`, with a pattern for the programs that may be it. Loading them all
# would take a tenth of a small run.
_PROGRAMS = {
    "cargo": "cargo",
    "ctest": "ctest",
    "go": "go|gotestsum",
    "gradle": "gradlew?",
    "jest": r"jest(\.js)?|react-scripts|craco",
    "junit": "",
    "maven": "mvnw?",
    "mocha": r"_?mocha|mocha\.js",
    "nextest": "cargo(-nextest)?",
    "node": "node|tsx|borp",
    "phpunit": "php|phpunit.*",
    "pytest": r"pytest(-3)?|py\.test",
    "rspec": "rspec",
    "tap": "tape?|ava|bats",
    "unittest": r"unittest|manage\.py|django(-admin)?",
    "vitest": r"vitest(\.mjs)?",
}


def runner_names() -> tuple[str, ...]:
    return tuple(_PROGRAMS)


def runner_named(name: str) -> Runner:
    runner: Runner = import_module(f"git_lot.runners.known.{name}").RUNNER
    return runner


def runners_of(call: Call) -> list[str]:
    """Those that run tests in this command."""
    names = [name for name, pattern in _PROGRAMS.items() if re.fullmatch(pattern, call.program)]
    return [name for name in names if runner_named(name).recognises(call)]
