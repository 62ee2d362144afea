"""Sorts the files that a gate's Pythons loaded into tests, harness and the code under test.

The runner says what it used each file for. That is not always enough: a project may itself be a plugin, a test
framework or a module that pytest imports, and a source file may hold tests. How the tests use a file decides then.
"""

import ast
import posixpath
import re
import sys
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from git_lot.rules.reports import Footprint
from git_lot.runners.launch import Launch
from git_lot.runners.protecting import is_test_directory
from git_lot.runners.python import source as python_source
from git_lot.runners.python.notes import Notes, read_notes
from git_lot.runners.python.reach import record_of
from git_lot.runners.results.reading import read_bounded

# Only ever a tie-breaker, among files that the runner is known to have used.
SUPPORT_NAME = (
    r"(?i)(^|[/_.-])((unit)?test[a-z]*|fixtures?|support|helpers?|plugins|checks?|specs?)($|[/_.-])"
)


def read_footprint(runner: str, launch: Launch) -> Footprint:
    notes = read_notes(launch)
    is_complete = len(notes["begin"]) == len(notes["end"]) > 0
    reach = "" if (launch.results / "lost").exists() else record_of(notes)
    return replace(_Loaded(launch.checkout, notes).footprint(is_complete), reach={runner: reach})


def _is_among_tests(file: str) -> bool:
    return file.startswith(("tests/", "test/")) or "/tests/" in file


def _stem(file: str) -> str:
    return posixpath.basename(file.removesuffix(".py").removesuffix("/__init__"))


class _Loaded:
    """The files that a run loaded. `files` has them by the kinds of `notes.py`."""

    def __init__(self, checkout: Path, notes: Notes) -> None:
        self.checkout = checkout
        self._source = cache(self._parse)
        self.files = defaultdict(set, {kind: {note[0] for note in notes[kind]} for kind in notes})
        self.uses = defaultdict[str, set[tuple[str, str]]](
            set
        )  # for each file, a name in it and who imports that
        for file, name, user in notes["uses"]:
            self.uses[file].add((name, user))
        self.used_by_runner = {(file, name) for file, name, _ in notes["support"] + notes["plugin"]}

    def _parse(self, file: str) -> ast.Module:
        try:
            return python_source.parse(read_bounded(self.checkout / file))
        except ValueError:
            return ast.Module([], [])

    def _package(self, file: str) -> str:
        """Return the outermost package that holds a file, or else the file itself."""
        top = file
        while f"{posixpath.dirname(top)}/__init__.py" in self.files["module"]:
            top = posixpath.dirname(top)
        return top

    def _users(self, file: str) -> set[str]:
        return {user for _, user in self.uses[file]}

    def _code_names(self, file: str) -> set[str]:
        """Return the functions and classes of a file that look like code, and that the runner did not use."""
        names = python_source.code_names(self._source(file))
        return {name for name in names if (file, name) not in self.used_by_runner}

    def _is_named_as_support(self, file: str) -> bool:
        package = self._package(file)
        return bool(re.search(SUPPORT_NAME, file)) and not (package != file and "pytest" in _stem(package))

    @cached_property
    def tests(self) -> set[str]:
        """The collected files that are tests through and through."""
        found = {file for file in self.files["doctests"] if not file.endswith(".py")}
        for file in self.files["named"]:
            # A pattern can also fit code, as `test*.py` fits `testing.py`.
            if file in self.files["collected"] or _is_among_tests(file) or not self._users(file):
                found.add(file)
        for file in self.files["collected"] - found:
            if is_test_directory(posixpath.dirname(file)) or (
                not file.endswith("__init__.py")
                and (self._is_named_as_support(file) or not self._code_names(file))
            ):
                found.add(file)
        return found

    def _lends_assertions(self, file: str) -> bool:
        """Return True for a module, outside the folders of tests, whose purpose is to assert for them."""
        takers = self.tests | self.files["config"] | self.files["plugin"] | self.files["support"]
        if self._users(file).isdisjoint(takers) or _is_among_tests(file):
            return False
        package = self._package(file)
        is_meant = file in self.files["rewritten"] or _stem(package).startswith("test")
        if not is_meant and re.search(SUPPORT_NAME, package):
            is_meant = not self._code_names(file)
        return is_meant and python_source.has_assertion_helper(self._source(file))

    @cached_property
    def helpers(self) -> set[str]:
        """The files that gave the runner fixtures, hooks, base classes or assertions, whoever they belong to."""
        found = self.files["plugin"] | self.files["support"]
        found.update(filter(self._lends_assertions, self.files["uses"] - self.tests))
        return found - self.tests - self.files["config"] - self.files["collected"]

    @cached_property
    def code(self) -> set[str]:
        """The loaded modules that the runner had no use for."""
        others = (
            self.files["module"] - self.tests - self.helpers - self.files["config"] - self.files["script"]
        )
        return {file for file in others if not _is_among_tests(file)}

    def _has_test_of_its_own(self, file: str) -> bool:
        names = (f"test_{_stem(file).lstrip('_')}", f"{_stem(file)}_test")
        return any(_stem(user) in names for user in self._users(file) & self.tests)

    def _has_code_beside(self, file: str) -> bool:
        package = self._package(file)
        return any(self._package(other) != package for other in self.code)

    def _is_all_that_is_tested(self, file: str) -> bool:
        """Return True if the tests have no subject but this file and what it imports."""
        package = self._package(file)
        subjects = {self._package(other) for other in self.code if self._users(other) & self.tests}
        if "pytest" in _stem(package):
            return subjects <= {package}
        return not subjects and not self._has_code_beside(file)

    def _is_used_as_code(self, file: str) -> bool:
        if any(not user.endswith("__init__.py") for user in self._users(file) & self.code):
            return True
        names = self._code_names(file)
        # An empty name stands for the module itself.
        return bool(names) and any(
            name in names or not name for name, user in self.uses[file] if user in self.tests
        )

    def _is_published_plugin(self, file: str) -> bool:
        package = self._package(file)
        is_installed = package in map(self._package, self.files["entry-point"])
        return is_installed and "pytest" in _stem(package)

    def _is_under_test(self, helper: str) -> bool:
        """Return True if a file that served the runner is the project's own code, as in a plugin's repository."""
        if _is_among_tests(helper):
            return False
        holds_tests = any(map(python_source.is_test, self._source(helper).body))
        if self._is_published_plugin(helper) or (self._has_test_of_its_own(helper) and not holds_tests):
            return True
        if self._is_named_as_support(helper):
            # A library for testing has such a name too.
            is_library = bool(re.search(SUPPORT_NAME, _stem(self._package(helper))))
            return is_library and not self._has_code_beside(helper) and self._is_used_as_code(helper)
        if self._is_used_as_code(helper):
            return True
        if helper in self.files["plugin"] and self.files["runs-pytest"]:
            return True
        return not holds_tests and self._is_all_that_is_tested(helper)

    def _support_in(self, directory: str) -> set[str]:
        """Return the other modules of a directory that has a part of the harness, if only the harness needs them."""
        inside = {file for file in self.code if file.startswith(f"{directory}/")}
        outside = self.code - inside
        users = set().union(*map(self._users, inside))
        if not outside or users & outside or (users & self.tests and not is_test_directory(directory)):
            return set()
        return {file for file in inside if not self._has_test_of_its_own(file)}

    def _defines_no_code(self, package: str) -> bool:
        """Return True if all that a package has besides the harness is its `__init__.py` and constants."""
        inside = [file for file in self.code if file.startswith(f"{package}/")]
        return bool(inside) and not any(map(self._code_names, inside))

    def _support_directories(self, harness: set[str]) -> set[str]:
        found = set(filter(is_test_directory, map(posixpath.dirname, harness | self.tests)))
        for file in harness:
            package = self._package(file)
            directory = posixpath.dirname(file) if package == file else package
            if re.search(SUPPORT_NAME, posixpath.basename(directory)) or self._defines_no_code(package):
                found.add(directory)
        return found

    def _stand_ins(self, file: str) -> set[str]:
        """Return the files of a module that a tool imported from the tree, unless they are what the tests test."""
        package = self._package(file)
        files = {file} | {other for other in self.files["module"] if other.startswith(f"{package}/")}
        if not any(self._users(other) & self.tests for other in files):
            return files
        # Tests import the standard library for their own needs too.
        is_standard = _stem(file) in sys.stdlib_module_names
        return files if is_standard and self.code - files and not self._has_test_of_its_own(file) else set()

    def footprint(self, is_complete: bool) -> Footprint:
        own = set(filter(self._is_under_test, self.helpers))
        harness = (self.helpers - own) | self.files["config"]
        harness = harness.union(*map(self._support_in, self._support_directories(harness)))
        harness = harness.union(*map(self._stand_ins, self.files["stand-in"]))
        harness |= self.files["chosen-settings"]
        harness.update(filter(self._is_named_as_support, self.files["settings"]))
        mixed = self.files["doctests"] | self.files["collected"] | self.files["settings"]
        mixed |= own & self.files["support"]
        return Footprint(
            tests=tuple(sorted(self.tests)),
            harness=tuple(sorted(harness - self.tests)),
            code_with_tests=tuple(sorted(mixed - harness - self.tests)),
            is_complete=is_complete,
        )
