"""What one run of a gate produced. These are raw facts; verdicts are worked out from them."""

import re
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # on an assertion
    ERRORED = "errored"  # any other exception, panic, time-out or cancellation
    SKIPPED = "skipped"
    TODO = "todo"  # marked todo or expected to fail, whatever it then did
    WAIVED = "waived"  # it failed, and a waiver covers that; no runner reports this
    LISTED = "listed"  # found by a listing, with no mark that it would be skipped; so it is taken to run


RAN = frozenset({Outcome.PASSED, Outcome.FAILED, Outcome.ERRORED, Outcome.WAIVED, Outcome.LISTED})
BAD = frozenset({Outcome.FAILED, Outcome.ERRORED})


class Case(Struct, frozen=True, array_like=True, gc=False):
    id: str  # the same in every checkout; duplicates are legal
    outcome: Outcome
    file: str = ""  # relative to the repository's root, where the runner tells
    detail: str = ""  # why it failed: `FILE:LINE: ` where that is known, a message, and a stack (stacks.py)


class Unloaded(Struct, frozen=True):
    """A file with tests that could not be imported or compiled, so that they have no ids."""

    file: str
    names: tuple[str, ...] = ()  # of its tests, where the runner does not tell each test's file


class Report(Struct, frozen=True):
    cases: tuple[Case, ...] = ()
    errors: tuple[str, ...] = ()  # import, compile and hook errors that belong to no one test
    incomplete: str = ""  # why this is no proof that every selected test reached an outcome
    unloaded: tuple[Unloaded, ...] = ()
    misses_coverage: bool = False  # a coverage tool said that its threshold was not met
    # A unit is what the runner can run on its own: a test file, a package's folder, a test program, or
    # `FILE::NAME` for a class or function at the top of a Python file.
    seconds: dict[str, float] = {}  # that each unit took, for all that were run
    left_out: tuple[str, ...] = ()  # the units that a `Part` found, and left to the others

    def seconds_by_file(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for unit, seconds in self.seconds.items():
            file = file_of_unit(unit)
            found[file] = found.get(file, 0) + seconds
        return found

    def unit_of(self, case: Case) -> str:
        """Return the unit that holds the test."""
        name = re.split(r"\W", case.id.removeprefix(f"{case.file}::"), maxsplit=1)[0]
        return unit if (unit := f"{case.file}::{name}") in self.seconds else case.file


def file_of_unit(unit: str) -> str:
    return unit.partition("::")[0]


class Footprint(Struct, frozen=True):
    """The files of the tree that a gate's tools said they had loaded, from the repository's root."""

    tests: tuple[str, ...] = ()  # collected as tests, even if they gave none
    harness: tuple[str, ...] = ()  # a runner's config, plugins, set-up and transforms; never tested code
    code_with_tests: tuple[str, ...] = ()  # source files that hold tests too, such as doctests
    tool_config: tuple[str, ...] = ()  # what steers a linter, a type checker or a coverage threshold
    is_complete: bool = True  # False if a tool ended before it had said all that it loaded
    reach: dict[str, str] = {}  # by runner: what its tests reached, in a form that only it reads


class Requests(Struct, frozen=True):
    """What a gate's Pythons and nodes asked of the tree. Files are named from the repository's root."""

    # For each path that was opened or tried, other than as a module: the innermost files of the tree that were
    # on the stack, and "" if a tool read it with none.
    readers: dict[str, tuple[str, ...]] = {}

    def __or__(self, other: "Requests") -> "Requests":
        readers = dict(self.readers)
        for path, more in other.readers.items():
            readers[path] = tuple(sorted({*readers.get(path, ()), *more}))
        return Requests(readers)


class StartedRunner(Struct, frozen=True, order=True):
    """A runner that was seen to start, outside any other runner's tests."""

    runner: str
    program: str
    args: tuple[str, ...]
    cwd: str


class Selection(Struct, frozen=True):
    """Tests to run in one file. A runner may run more of them, never fewer."""

    file: str
    names: tuple[str, ...] = ()  # of functions, or literal titles, as the source has them; empty for all

    def has(self, case: Case) -> bool:
        own = case.id.removeprefix(case.file)
        return case.file == self.file and (not self.names or any(name in own for name in self.names))


def selections_for(cases: Iterable[Case]) -> tuple[Selection, ...]:
    """Return selections that name each test by the last name in its id, without its parameters."""
    names: dict[str, set[str]] = {}
    for case in cases:
        own = case.id.removeprefix(case.file).partition("[")[0]
        names.setdefault(case.file, set()).add(re.split(r"::| > ", own)[-1])
    return tuple(
        Selection(file, () if "" in own else tuple(sorted(own))) for file, own in sorted(names.items())
    )


class Part(Struct, frozen=True):
    """One share of a split gate. Every unit falls to exactly one of the `count` parts."""

    number: int  # from 0
    count: int
    # By unit or file. Any other falls to the CRC-32 of its file, modulo `count`.
    assigned: dict[str, int] = {}


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a run differs from the gate's command as it is written."""

    only: tuple[Selection, ...] = ()  # the tests to run; empty for all
    lists_only: bool = False  # find every test as a whole run would, and run none
    ignores_failures: bool = False  # the runner ends with status 0 if failed tests are its only complaint
    is_for_advice: bool = False  # it is no verdict, so it may be slowed to see what its tests call
    part: Part | None = None
    repeat: str = ""  # any word, which makes this another run than an earlier one of the same tests


class Ending(StrEnum):
    EXITED = "exited"
    TIMEOUT = "timeout"
    OUTPUT_LIMIT = "output-limit"
    STOPPED = "stopped"  # early, by the runner's own switch


class Results:
    """What can be asked of one run, and of several parts that together are a whole one."""

    __slots__ = ()
    ending: Ending
    exit_code: int
    seconds: float
    altered: tuple[str, ...]
    report: Report | None
    footprint: Footprint
    requests: Requests

    @property
    def cases(self) -> tuple[Case, ...]:
        return self.report.cases if self.report else ()

    @property
    def failures(self) -> list[Case]:
        return [case for case in self.cases if case.outcome in BAD]

    @property
    def is_complete(self) -> bool:
        """Return True if the run came to its end and reported every test, whatever their outcomes."""
        if self.ending is not Ending.EXITED or self.report is None:
            return False
        return not (self.report.incomplete or self.report.errors)

    @property
    def has_no_failure(self) -> bool:
        """Return True if the run is complete and none of its tests failed, whatever its exit status."""
        return self.is_complete and not self.failures

    @property
    def succeeded(self) -> bool:
        if self.ending is not Ending.EXITED or self.exit_code or self.altered:
            return False
        return self.report is None or (
            self.has_no_failure and any(case.outcome in RAN for case in self.cases)
        )


class Run(Struct, Results, frozen=True):
    """What happened when a gate ran. It is stored as it is, and never changed."""

    ending: Ending
    exit_code: int
    seconds: float
    log: str  # digest of the output
    altered: tuple[str, ...] = ()  # tracked files that the gate changed
    report: Report | None = None  # None for a gate judged by its exit status alone
    footprint: Footprint = Footprint()
    requests: Requests = Requests()
    started: tuple[StartedRunner, ...] = ()  # looked for only where the command can't be read
