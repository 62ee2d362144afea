"""What a test runner's module provides, and finding those modules."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from git_lot.rules.contract import Gate
from git_lot.rules.protection import ProtectedPart, Protection
from git_lot.rules.reports import Footprint, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch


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
    recognises: Callable[[Call], bool]
    protect: Callable[[Tree, Call], Protection]
    instrument: Callable[[Launch, Sequence[Call]], None]
    # One report for each time that it ran; given the launch and the gate's log. May raise ValueError.
    read: Callable[[Launch, Path], list[Report]]
    # The gate for a directory with no contract. Runners behind a package's test script need none.
    detect: Callable[[Tree, str], Gate | None] = lambda tree, directory: None
    caches: Callable[[Tree, Call], tuple[str, ...]] = lambda tree, call: ()
    marks: tuple[str, ...] = ()  # text by which a script shows that it starts this runner in its own process
    # What it loaded in the run that has just ended, while the checkout is still as the gate left it.
    observe: Callable[[Launch], Footprint] = lambda launch: Footprint()
    # How to tell the tests from the code in the files of a footprint's `code_with_tests`; it has no patterns.
    tests_in_code: ProtectedPart | None = None
    # Given a test file's path, its content and a word: the content with tests added that must all fail, and
    # whose ids hold that word. None if the file can take none.
    with_failing_tests: Callable[[str, bytes, str], bytes | None] = lambda path, content, word: None
    # Whether `instrument` leaves the command's own reports alone if $GIT_LOT_WATCHED names the runner.
    can_be_watched: bool = False


@cache
def runner_names() -> tuple[str, ...]:
    files = os.listdir(Path(__file__).with_name("known"))
    return tuple(sorted(name[:-3] for name in files if name.endswith(".py") and name[0].isalpha()))


@cache
def runners() -> dict[str, Runner]:
    return {name: import_module(f"git_lot.runners.known.{name}").RUNNER for name in runner_names()}
