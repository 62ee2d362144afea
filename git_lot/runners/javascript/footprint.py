"""The footprint of a JavaScript runner: what it loaded, less the project's own code.

injected/modules.cjs writes one `RUNNER-*.modules` file for each run. A line is a JSON array:
[kind, absolute path], ["import", importer, imported], ["configured"] or ["end"]. The kinds are:

    tests, code_with_tests  collected as tests
    input     given to a runner that may not be one of tests
    config    a config file; never code
    plugin    loaded to configure or extend the runner; so is what it imports, unless that is code
    setup     run before the tests; what it imports is code, unless that shows itself to be test support
    alias     the fixed target of an alias
    stand-in  such a target that takes the place of a module which exists
    snapshot  read by a library for snapshots
    public    how others enter a package that has tests

For javascript_reach.py there are also ["touch", file, what it loaded or read], ["loaded", test file, a list of
those], and these kinds:

    open      may reach any file
    watched   a test file whose reads and processes were seen
    prepares  a test file that may prepare what the others need
    stray     loaded for a test by no import that was seen
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial

from git_lot.rules.patterns import matches
from git_lot.rules.reports import Footprint
from git_lot.runners.javascript.reach import ANY_FILE, SCRIPT
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import upwards
from git_lot.runners.protecting import words_in
from git_lot.runners.reach import EVERY_TEST, encode
from git_lot.runners.results.reading import in_repository, read_bounded
from git_lot.runners.results.recordings import source

FIXTURES = (
    "/test/",
    "/spec/",
    "tests/",
    "__tests__/",
    "__fixtures__/",
    "__snapshots__/",
    "*.snap",
    "*.snapshot",
)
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


class _Graph:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.files: dict[str, set[str]] = defaultdict(set)  # by kind
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.loads: dict[str, set[str]] = defaultdict(set)
        self.package_of = cache(self._package_of)
        self.in_repository = cache(partial(in_repository, launch))

    def read(self, data: bytes) -> bool:
        """Add one run's list, and say whether that is complete."""
        has_ended = False
        # What follows the last newline was cut off.
        for line in data.split(b"\n")[:-1]:
            match json.loads(line):
                case ["import", str(importer), str(imported)]:
                    self.imports[self.in_repository(importer)].add(self.in_repository(imported))
                case ["touch", str(user), str(path)]:
                    self.loads[self.in_repository(user)].add(self.in_repository(path))
                case ["loaded", str(test), list(paths)]:
                    self.loads[self.in_repository(test)].update(map(str, paths))
                case [str(kind), str(path)]:
                    self.files[kind].add(self.in_repository(path))
                case ["end"]:
                    has_ended = True
                case ["configured"]:
                    pass
                case _:
                    raise ValueError("its list of loaded files is damaged")
        return has_ended

    def _package_of(self, directory: str) -> str:
        """The nearest package with a name; a package.json may be there only to set the module type."""
        for at in upwards(directory):
            if b'"name"' in source(self.launch, posixpath.join(at, "package.json")):
                return at
        return ""

    def in_package(self, path: str) -> str:
        return path.removeprefix(self.package_of(posixpath.dirname(path))).lstrip("/")

    def is_named(self, path: str, words: set[str]) -> bool:
        return bool(words & words_in(self.in_package(path)))

    def is_in_source(self, path: str) -> bool:
        return posixpath.dirname(self.in_package(path)).partition("/")[0] in SOURCE_DIRECTORIES

    def uses_test_api(self, path: str) -> bool:
        return bool(re.search(USES_TEST_API, source(self.launch, path)))

    def reached(self, starts: Iterable[str], may_enter: Callable[[str], bool]) -> set[str]:
        found = set(starts)
        pending = list(found)
        while pending:
            new = set(filter(may_enter, self.imports[pending.pop()] - found))
            found |= new
            pending += new
        return found

    def imported_by(self, files: Iterable[str]) -> set[str]:
        return {imported for file in files for imported in self.imports[file]}

    def reach(self) -> str:
        """Return the record of reach."""
        files = self.files
        tests = files["tests"] | files["code_with_tests"] | files["input"]
        strays = files["stray"] - tests - self.imported_by(list(self.imports))
        uses = {EVERY_TEST: files["config"] | files["plugin"] | files["setup"] | files["prepares"] | strays}
        waiting = [*tests, *uses[EVERY_TEST]]
        for file in waiting:
            if file not in uses:
                uses[file] = self.imports[file] | self.loads[file]
                waiting += uses[file]
        for file in (files["open"] & uses.keys()) | (tests - files["watched"]):
            uses[file].add(ANY_FILE)
        return encode(tests, uses)


class _Sorter:
    """Tells code from harness. In doubt a file is code: to put code back would replay the old code."""

    def __init__(self, graph: _Graph) -> None:
        self.graph, self.files = graph, graph.files
        self.stand_ins = {path for path in self.files["stand-in"] if not graph.is_in_source(path)}
        self.stand_ins -= self.files["public"]
        self.code: set[str] = set()
        self.has_code = False
        self._add_code(self.files["public"] | self.files["code_with_tests"])
        self.tests_and_support = graph.reached(self.files["tests"], self._is_for_tests)
        imported = graph.imported_by(self.tests_and_support)
        self._add_code({path for path in imported if not self._is_for_tests(path)})

    def _add_code(self, files: set[str]) -> None:
        self.code |= self.graph.reached(files, lambda path: not self._replaces_code(path))
        self.has_code = any(re.search(SCRIPT, path) for path in self.code)

    def _replaces_code(self, path: str) -> bool:
        is_mock = path in self.files["alias"] and self.graph.is_named(path, TEST_WORDS)
        return is_mock or path in self.stand_ins

    def _is_for_tests(self, path: str) -> bool:
        """Whether a file that the tests import is their support, and not their subject."""
        if self.graph.is_named(path, TEST_WORDS) or self.graph.in_package(path).startswith("support/"):
            return True
        return path in self.stand_ins or (path in self.files["setup"] and "setup" in words_in(path))

    def _shows_support(self, path: str) -> bool:
        graph = self.graph
        if graph.is_named(path, TEST_WORDS) or "setup" in words_in(graph.in_package(path)):
            return True
        if graph.is_named(path, SUPPORT_WORDS) and not graph.is_in_source(path):
            return True
        return graph.uses_test_api(path)

    def _may_be_harness(self, path: str) -> bool:
        if path in self.code:
            return False
        # If the tests reach no code at all, then what they exercise is among the files that the runner loads.
        return (self.has_code and not self.graph.is_in_source(path)) or self._shows_support(path)

    def _setup_files(self) -> set[str]:
        """The set-up files and their support. The rest of what they import is added to the code."""
        graph = self.graph
        replacing = filter(self._replaces_code, self.files["alias"])
        starts = {*self.files["setup"], *replacing} - self.code
        # A directory that holds set-up files, and neither code nor tests, is there for them.
        own = {posixpath.dirname(path) for path in starts if "/" in graph.in_package(path)}
        own -= {at for path in self.code | self.files["tests"] for at in upwards(posixpath.dirname(path))}

        def is_support(path: str) -> bool:
            is_beside = not graph.is_in_source(path) and not own.isdisjoint(upwards(posixpath.dirname(path)))
            return path not in self.code and (is_beside or self._shows_support(path))

        imported = graph.imported_by(graph.reached(starts, is_support))
        self._add_code({path for path in imported - starts - self.files["config"] if not is_support(path)})
        return graph.reached(filter(self._may_be_harness, starts), is_support)

    def _helpers(self) -> set[str]:
        """What the tests import to assert or mock with, outside the places that are protected by name."""
        graph = self.graph
        imported = self.tests_and_support - self.files["tests"] - self.code
        return {
            path
            for path in imported
            if not matches(FIXTURES, graph.in_package(path)) and graph.uses_test_api(path)
        }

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
        named = {path for path in collected | self.files["input"] if self.graph.is_named(path, TEST_WORDS)}
        return named | (collected - self.code)


def observe(runner: str, launch: Launch) -> Footprint:
    graph = _Graph(launch)
    endings = [graph.read(read_bounded(path)) for path in launch.result_files(runner, "modules")]
    has_reach = endings and all(endings) and runner != "tap" and not launch.task.lists_only
    reach = {runner: graph.reach()} if has_reach else {}
    if launch.task.only:
        return Footprint(is_complete=False, reach=reach)
    sorter = _Sorter(graph)
    tests = sorter.tests()
    return Footprint(
        tests=tuple(sorted(tests)),
        harness=tuple(sorted(sorter.harness())),
        code_with_tests=tuple(sorted(graph.files["code_with_tests"] - tests)),
        is_complete=all(endings),
        reach=reach,
    )
