"""The footprint of a JavaScript runner: what it loaded, less the project's own code.

Computed imports and Babel 8's config are not seen, nor is a Vitest that is read by a report named in its config.
"""

import posixpath
import re
from functools import cache

from git_lot.rules.patterns import matches
from git_lot.rules.reports import Footprint
from git_lot.runners.javascript.module_graph import Graph
from git_lot.runners.javascript.reach import SCRIPT
from git_lot.runners.javascript.syntax import find_in_code
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import upwards
from git_lot.runners.protecting import words_in
from git_lot.runners.results.recordings import source

FIXTURES = tuple("/test/ /spec/ tests/ __tests__/ __fixtures__/ __snapshots__/ *.snap *.snapshot".split())
SOURCE_DIRECTORIES = {"src", "source", "lib", "bin", "app", "server", "api"}
# A path with one of these words is there for the tests, even if they import it.
TEST_WORDS = {
    *("test", "tests", "testing", "spec", "specs", "e2e", "fixture", "fixtures", "jest", "vitest", "mocha"),
    *("mock", "mocks", "stub", "stubs", "fake", "fakes"),
}
# These say so only of a file that neither the tests nor the code import.
SUPPORT_WORDS = {"setup", "teardown", "support", "helper", "helpers", "matchers", "assertions", "harness"}
USES_TEST_API = (
    rb"""(?m)(?:from|import|require)\s*\(?\s*["'](?:vitest|chai|sinon|expect|mocha|node:test|@jest/|jest-|@testing-)"""
    rb"|\b(?:expect\.(?:extend|add\w+)|(?:jest|vi)\.\w+)\(|^(?:before|after)(?:Each|All)?\("
    rb"|\bmocha(?:Hooks|Global)|\bglobal(?:This)?\.(?:assert|expect)\b"
)


class _Sorter:
    """Tells code from harness. In doubt a file is code: to put code back would replay the old code."""

    def __init__(self, launch: Launch, graph: Graph) -> None:
        self.launch, self.graph, self.files = launch, graph, graph.files
        self.package_of = cache(self._package_of)
        self.stand_ins = {path for path in self.files["stand-in"] if not self._is_in_source(path)}
        self.stand_ins -= self.files["public"]
        self.code: set[str] = set()
        self._add_code(self.files["public"] | self.files["code_with_tests"])
        self.tests_and_support = graph.reached(self.files["tests"], self._is_for_tests)
        imported = graph.imported_by(self.tests_and_support)
        self._add_code({path for path in imported if not self._is_for_tests(path)})

    def _package_of(self, directory: str) -> str:
        """Return the nearest package with a name; a package.json may be there only to set the module type."""
        for at in upwards(directory):
            if b'"name"' in source(self.launch, posixpath.join(at, "package.json")):
                return at
        return ""

    def _in_package(self, path: str) -> str:
        return path.removeprefix(self.package_of(posixpath.dirname(path))).lstrip("/")

    def _is_named(self, path: str, words: set[str]) -> bool:
        return bool(words & words_in(self._in_package(path)))

    def _is_in_source(self, path: str) -> bool:
        return posixpath.dirname(self._in_package(path)).partition("/")[0] in SOURCE_DIRECTORIES

    def _uses_test_api(self, path: str) -> bool:
        return any(find_in_code(USES_TEST_API, source(self.launch, path)))

    def _add_code(self, files: set[str]) -> None:
        self.code |= self.graph.reached(files, lambda path: not self._replaces_code(path))
        self.has_code = any(re.search(SCRIPT, path) for path in self.code)

    def _replaces_code(self, path: str) -> bool:
        is_mock = path in self.files["alias"] and self._is_named(path, TEST_WORDS)
        return is_mock or path in self.stand_ins

    def _is_for_tests(self, path: str) -> bool:
        """Return True if a file that the tests import is their support, and not their subject."""
        if self._is_named(path, TEST_WORDS) or self._in_package(path).startswith("support/"):
            return True
        return path in self.stand_ins or (path in self.files["setup"] and "setup" in words_in(path))

    def _shows_support(self, path: str) -> bool:
        """Return True if the file's name or text shows that it is there for the tests."""
        if self._is_named(path, TEST_WORDS) or "setup" in words_in(self._in_package(path)):
            return True
        if self._is_named(path, SUPPORT_WORDS) and not self._is_in_source(path):
            return True
        return self._uses_test_api(path)

    def _may_be_harness(self, path: str) -> bool:
        if path in self.code:
            return False
        # If the tests reach no code at all, then what they exercise is among the files that the runner loads.
        return (self.has_code and not self._is_in_source(path)) or self._shows_support(path)

    def _setup_files(self) -> set[str]:
        """Return the set-up files and their support. The rest of what they import is added to the code."""
        graph = self.graph
        replacing = filter(self._replaces_code, self.files["alias"])
        starts = {*self.files["setup"], *replacing} - self.code
        # A directory that holds set-up files, and neither code nor tests, is there for them.
        own = {posixpath.dirname(path) for path in starts if "/" in self._in_package(path)}
        own -= {at for path in self.code | self.files["tests"] for at in upwards(posixpath.dirname(path))}

        def is_support(path: str) -> bool:
            is_beside = not self._is_in_source(path) and not own.isdisjoint(upwards(posixpath.dirname(path)))
            return path not in self.code and (is_beside or self._shows_support(path))

        imported = graph.imported_by(graph.reached(starts, is_support))
        self._add_code({path for path in imported - starts - self.files["config"] if not is_support(path)})
        return graph.reached(filter(self._may_be_harness, starts), is_support)

    def _helpers(self) -> set[str]:
        """Return what the tests import to assert or mock with, outside the places that are protected by name."""
        imported = self.tests_and_support - self.files["tests"] - self.code
        elsewhere = (path for path in imported if not matches(FIXTURES, self._in_package(path)))
        return set(filter(self._uses_test_api, elsewhere))

    def _snapshots(self) -> set[str]:
        """Return the snapshots, less those that check generated code which other code uses."""
        used = self.graph.imported_by(self.code) | self.files["public"] | self.files["code_with_tests"]
        return self.files["snapshot"] - used - self.files["tests"]

    def harness(self) -> set[str]:
        graph = self.graph
        # First, since it finds more code.
        setup = self._setup_files()
        plugins = set(filter(self._may_be_harness, self.files["plugin"]))
        found = graph.reached(self.files["config"] | plugins, self._may_be_harness) | setup | self._helpers()
        found |= self._snapshots()
        # Only some keys of a package.json steer a runner, and those are protected by name.
        return {path for path in found if posixpath.basename(path) != "package.json"}

    def tests(self) -> set[str]:
        collected = self.files["tests"]
        named = {path for path in collected | self.files["input"] if self._is_named(path, TEST_WORDS)}
        return named | (collected - self.code)


def observe(runner: str, launch: Launch) -> Footprint:
    graph = Graph(launch, runner)
    is_complete = all(graph.endings)
    has_reach = graph.endings and is_complete and runner != "tap" and not launch.task.lists_only
    reach = {runner: graph.reach()} if has_reach else {}
    if launch.task.only:
        return Footprint(is_complete=False, reach=reach)
    sorter = _Sorter(launch, graph)
    tests = sorter.tests()
    return Footprint(
        tests=tuple(sorted(tests)),
        harness=tuple(sorted(sorter.harness())),
        code_with_tests=tuple(sorted(graph.files["code_with_tests"] - tests)),
        is_complete=is_complete,
        reach=reach,
    )
