"""The record of what each test reaches, and the tests that a change affects by it.

It is a graph whose nodes are texts. A test is `FILE` or `FILE::NAME`. What the others are is each runner's
own matter: files, packages or functions.
"""

import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace

from git_lot.rules.reports import Selection
from git_lot.rules.trees import Change, Tree

EVERY_TEST = ""  # the node that uses what all tests depend on
ANY_SOURCE = "<any source>"  # the node used by tests that can start a process, or read source files


class Edit(NamedTuple):
    """What has changed since the tree of a run."""

    changes: Sequence[Change]
    old: Tree
    new: Tree
    is_for_advice: bool = False  # Then a test that is unlikely to be affected may be left out.


class Changed(NamedTuple):
    """The nodes that an edit changes."""

    files: Collection[str]  # for the tests whose calls were not seen
    functions: Collection[str] = ()  # for the others
    tests: Sequence[Selection] = ()  # new and edited ones, which the record may lack


class _Record(Struct, array_like=True, dict=True):
    """What one process, or one part of a run, saw. Nodes are known by their numbers."""

    nodes: list[str]
    users: list[list[int]]  # for each node
    tests: list[int]
    has_calls: bool

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {node: number for number, node in enumerate(self.nodes)}

    def users_of(self, nodes: Iterable[str]) -> dict[int, int]:
        """Return these nodes and all that lead to them, each with its distance."""
        distances = {self.numbers[node]: 0 for node in nodes if node in self.numbers}
        waiting = list(distances)
        for node in waiting:
            for user in self.users[node]:
                if user not in distances:
                    distances[user] = distances[node] + 1
                    waiting.append(user)
        return distances

    def as_line(self) -> str:
        return b64encode(zlib.compress(msgpack.encode(self), 1)).decode()


def encode(tests: Iterable[str], uses: Mapping[str, Iterable[str]], *, has_calls: bool = False) -> str:
    """Return a record as one line of text. `uses` gives the nodes that each test or other node depends on."""
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))
    users = defaultdict(list)
    for user, used in uses.items():
        number = numbers[user]
        for node in used:
            users[numbers[node]].append(number)
    numbered = [numbers[test] for test in tests]
    return _Record(list(numbers), [users[at] for at in range(len(numbers))], numbered, has_calls).as_line()


class Reach:
    """The records of one runner, from several runs or from the parts of one."""

    def __init__(self, text: str, *, trusts_calls: bool = True) -> None:
        """Read a text with a line for each record. Raises ValueError if one of them is damaged or empty."""
        self._lines = text.split("\n")
        try:
            self._records = [
                msgpack.decode(zlib.decompress(b64decode(line)), type=_Record) for line in self._lines
            ]
        except (zlib.error, DecodeError) as error:
            raise ValueError(str(error)) from None
        self.nodes: set[str] = set()
        self.tests: set[str] = set()
        self.with_calls: set[str] = set()
        for record in self._records:
            record.has_calls &= trusts_calls
            tests = {record.nodes[test] for test in record.tests}
            self.nodes.update(record.nodes)
            self.tests |= tests
            self.with_calls |= tests if record.has_calls else set()

    def users_of(self, nodes: Collection[str]) -> set[str]:
        """Return these nodes and all that lead to them."""
        return {record.nodes[user] for record in self._records for user in record.users_of(nodes)}

    def affected(self, changed: Changed) -> dict[str, int]:
        """Return the tests that the change affects, each with its distance from it."""
        found = {}
        for record in self._records:
            distances = record.users_of(changed.functions if record.has_calls else changed.files)
            is_every_test = record.numbers.get(EVERY_TEST) in distances
            for test in record.tests:
                if is_every_test or test in distances:
                    found[record.nodes[test]] = distances.get(test, len(distances))
        return found

    def lines_without(self, tests: Collection[str]) -> list[str]:
        """Return the lines of the records with these tests taken out, as far as they have others."""
        lines = []
        for record, line in zip(self._records, self._lines, strict=True):
            kept = [test for test in record.tests if record.nodes[test] not in tests]
            if kept:
                lines.append(line if kept == record.tests else replace(record, tests=kept).as_line())
        return lines


def of_files(text: str, files: Collection[str]) -> str:
    """Return the records with only the tests of these files, since a runner may name those that it left out."""
    reach = Reach(text)
    return "\n".join(
        reach.lines_without({test for test in reach.tests if selection_of(test).file not in files})
    )


def selection_of(test: str) -> Selection:
    """Return the selection that runs this test of a record."""
    file, _, name = test.partition("::")
    return Selection(file, (name,) if name else ())
