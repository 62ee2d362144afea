"""The Python tests that an edit is likely to break: those that called a changed function, or may come to one."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from git_lot.rules.reports import Results, Selection
from git_lot.runners.manifests import content, is_file
from git_lot.runners.python_names import Names, Node
from git_lot.runners.python_outline import outline
from git_lot.runners.python_reach import ANYTHING, Graph, Test, graph_of, is_new_test_file
from git_lot.runners.runner import Edit

PROSE = (".md", ".rst")
FAR = 1000


def _is_named_for(test_file: str, stem: str) -> bool:
    return f"_{stem}_" in re.sub(r"\W", "_", f"/{test_file}")


class Guess:
    """A set of tests is a number with a bit for each of `self.tests`."""

    def __init__(self, run: Results, edit: Edit, graph: Graph) -> None:
        self.records, self.graph, self.edit = graph.records, graph, edit
        self.edited = {change.path for change in edit.changes}
        self.nodes: list[Node] = []
        self.changed: list[int] = []
        self.old: set[Node] = set()  # in the edited files
        for file in sorted(graph.loaded | self.edited):
            if file.endswith(".py"):
                self._add_nodes(file)
        self.names = Names(self.nodes, graph.unexplained)
        self.tests: dict[Test, int] = {}  # a name is empty for a file whose tests are no functions
        self.starts: defaultdict[str, int] = defaultdict(int)
        self._add_tests(run)

    def _add_nodes(self, file: str) -> None:
        new = [Node(file, each) for each in outline(content(self.edit.new, file))]
        if file in self.edited:
            old = {Node(file, each) for each in outline(content(self.edit.old, file))}
            self.old |= old
            differing = old.symmetric_difference(new)
            new += sorted(old.difference(new))
            self.changed += [len(self.nodes) + at for at, node in enumerate(new) if node in differing]
        self.nodes += new

    def _add_test(self, test: Test, words: Iterable[str]) -> None:
        bit = self.tests.setdefault(test, 1 << len(self.tests))
        for word in words:
            self.starts[f".{word}"] |= bit

    def _add_tests(self, run: Results) -> None:
        functions = {definition.name for _, definition in self.nodes if definition.kind == "def"}
        cases = run.report.cases if run.report else ()
        named = dict.fromkeys((case.file, case.id[len(case.file) :].partition("[")[0]) for case in cases)
        whole = set(self.graph.examples)
        for file, name in named:
            words = re.findall(r"\w+", name.partition("@")[0])
            if file in self.graph.tests and words and words[-1] in functions:
                self._add_test((file, words[-1]), words)
            elif file in self.graph.tests:
                whole.add(file)
        whole |= self.graph.tests - {file for file, _ in named}
        for file in sorted(whole):
            text = content(self.edit.new, file).decode(errors="replace")
            self._add_test((file, ""), set(re.findall(r"\w+", text)))

    def _bits(self, tests: Iterable[Test]) -> int:
        return sum(self.tests.get(test, 0) for test in set(tests))

    @cached_property
    def importers(self) -> dict[str, int]:
        """The tests that load each file. A file that the run did not load may now be loaded by any."""
        found = dict.fromkeys(self.graph.loaded | self.graph.read | {ANYTHING}, 0)
        for (file, _), bit in self.tests.items():
            found[file] |= bit
        grown = set(self.graph.tests)
        while grown:
            users, grown = grown, set()
            for user in users:
                for needed in self.graph.edges.get(user, ()):
                    if found[user] & ~found.get(needed, 0):
                        found[needed] = found.get(needed, 0) | found[user]
                        grown.add(needed)
        for file in self.graph.loaded - self.graph.tests:
            found[file] |= found[ANYTHING]
        return dict.fromkeys(self.edited, sum(self.tests.values())) | found

    @cached_property
    def watched(self) -> int:
        """The tests whose calls are known, as they are from Python 3.12 unless they ran in another process."""
        called = {re.split(r"::|\.", name)[-1] for record in self.records for name in record.callers}
        tests = (test for record in self.records for test in record.order)
        return self._bits(test for test in tests if test[1] in called)

    def _callers(self, node: Node) -> int | None:
        """The tests that were seen to call a function. None if others may notice its change too."""
        file, definition = node
        if definition.kind != "def" or "cache" in definition.head or not self.watched:
            return None
        # Decorators and defaults act without a call, and a new function has no callers yet.
        old, both = (
            {each.head for at, each in nodes if at == file and each.path == definition.path}
            for nodes in (self.old, self.nodes)
        )
        if old != both:
            return None
        found = 0
        for record in self.records:
            spans = record.callers.get(f"{file}::{definition.path}", [])
            if 0 in spans:
                return None
            for start, end in zip(spans[::2], spans[1::2], strict=True):
                found |= self._bits(record.order[start:end])
        return found

    @cached_property
    def _by_names(self) -> list[int]:
        return self.names.reach(self.starts, self.importers)

    def _reaching(self, at: int) -> int:
        node = self.nodes[at]
        callers, by_names = self._callers(node), self._by_names[at]
        if callers is not None:
            return callers | (by_names & ~self.watched)
        is_code = node.file not in self.graph.tests and node.definition.kind in ("def", "class")
        if not by_names and is_code and node in self.old:  # It may be called by a computed name.
            return self.importers[node.file]
        return by_names

    def chosen(self) -> list[Test]:
        """The nearest to the change first."""
        found = self._bits(test for record in self.records for test in record.starters if self.changed)
        for at in self.changed:
            found |= self._reaching(at)
        for file in self.edited - {file for file, _ in self.edited_tests()}:
            importers = self.importers[file]
            if file in self.graph.read or (file in self.graph.loaded and not file.endswith(".py")):
                found |= importers
            elif file in self.graph.loaded and not found & importers:
                found |= importers & -importers  # One test shows whether it still loads.
        distances: dict[Test, int] = {}
        for at, distance in self.names.distances(self.changed).items():
            distances.setdefault((self.nodes[at].file, self.nodes[at].definition.name), distance)
        tests = [test for test, bit in self.tests.items() if found & bit]
        stems = {posixpath.basename(file).removesuffix(".py").strip("_") for file in self.edited}
        namesakes = {file for file in self.graph.tests if any(_is_named_for(file, stem) for stem in stems)}
        return sorted(tests, key=lambda test: (test[0] not in namesakes, distances.get(test, FAR)))

    def edited_tests(self) -> list[Test]:
        """Among them those that the run did not have."""
        tests = [(file, "") for file in sorted(self.edited & self.graph.examples)]
        for file, definition in (self.nodes[at] for at in self.changed):
            if file not in self.graph.tests or Node(file, definition) in self.old:
                continue
            if definition.kind == "def" and definition.name.startswith("test"):
                tests.append((file, definition.name))
            elif definition.kind in ("def", "class") and not definition.owner:
                tests.append((file, definition.name))  # A runner takes a name that is no test's for all.
        return tests


def likely_tests(runner: str, run: Results, edit: Edit) -> list[Selection] | None:
    graph = graph_of(run.footprint.reach.get(runner, ""), edit.old)
    if graph is None:
        return None
    for path in {change.path for change in edit.changes} - graph.loaded - graph.read:
        if not path.endswith((".py", *PROSE)) or posixpath.basename(path) in ("conftest.py", "__init__.py"):
            return None
    guess = Guess(run, edit, graph)
    added = [(change.path, "") for change in edit.changes if is_new_test_file(change)]
    names: defaultdict[str, list[str]] = defaultdict(list)
    for file, name in dict.fromkeys((*added, *guess.edited_tests(), *guess.chosen())):
        names[file].append(name)
    return [
        Selection(file, () if "" in found else tuple(found))
        for file, found in names.items()
        if is_file(edit.new, file)
    ]
