"""The nodes of Python's record of reach that an edit changes. `reach.py` explains them."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from git_lot.rules.reports import Selection
from git_lot.rules.trees import Change
from git_lot.runners.manifests import content, setting
from git_lot.runners.python.definitions import Definition, Difference, definitions, difference
from git_lot.runners.python.protection import PYTEST_NAMES, SHARED_FILES
from git_lot.runners.reach import Changed, Edit, Reach, selection_of

ANY_MODULE, PROGRAM, UNSEEN = "<any module>", "<program>", "<unseen>"


def changed(record: Reach, edit: Edit) -> Changed | None:
    """Return what the edit changes, or None if it may affect any test."""
    try:
        return (_LikelyChanges if edit.is_for_advice else _PossibleChanges)(record, edit).find()
    except ValueError:  # A source has a mistake, or newer syntax than our Python.
        return None


def _is_named_for_tests(path: str) -> bool:
    return any(fnmatchcase(posixpath.basename(path), name) for name in PYTEST_NAMES)


class _Changes:
    def __init__(self, record: Reach, edit: Edit) -> None:
        self.record, self.edit = record, edit
        self.files, self.functions = {UNSEEN, PROGRAM, ANY_MODULE}, {UNSEEN}
        self.tests: list[Selection] = []
        self.test_files = {selection_of(test).file for test in record.tests}
        self.modules = {
            node for node in record.nodes if node.endswith(".py") and not node.startswith("text ")
        }

    def add_as_text(self, change: Change) -> bool:
        """Add the file for the tests that read it or listed its folder. Return True if there are any."""
        places = [change.path] if change.old and change.new else [change.path, posixpath.dirname(change.path)]
        nodes = self.record.nodes & {f"text {place}" for place in places}
        self.files |= nodes
        self.functions |= nodes
        return bool(nodes)

    def add_module(self, path: str) -> Difference:
        """Add the module for those that import it, and each function that was edited or removed."""
        sources = content(self.edit.old, path), content(self.edit.new, path)
        found = difference(*sources, with_docstrings=not self.edit.is_for_advice)
        if found.edited or found.others:
            self.files.add(path)
        self.functions.update(f"{path}:{item.name}" for item in (*found.edited, *found.removed))
        return found


class _PossibleChanges(_Changes):
    """Leaves out only the tests that can't notice the edit."""

    def find(self) -> Changed | None:
        self.functions.add(PROGRAM)
        if not all(map(self._add, self.edit.changes)):
            return None
        return Changed(self.files, self.functions, self.tests)

    def _add(self, change: Change) -> bool:
        """Add the nodes of one changed file. Return False if it may affect any test."""
        path = change.path
        self.add_as_text(change)
        is_new_test = not change.old and _is_named_for_tests(path)
        # No hook sees which other files native code reads.
        if not (path in self.modules or is_new_test):
            return False
        self.tests += [Selection(path)] if is_new_test else []
        found = self.add_module(path)
        if found.others:
            self.functions |= {path, ANY_MODULE}
        # What a module does as it loads is done for all the tests of the process.
        if any(
            (item.has_effect or item.calls_on_import) and not item.is_named_as_test for item in found.others
        ):
            return False
        is_seen_by_calls = self.record.with_calls == self.record.tests and not found.others
        return is_seen_by_calls or not self._may_be_registered(path)

    def _may_be_registered(self, path: str) -> bool:
        """Return True if the module, or one that imports it, may put its code where any test can call it."""
        importers = (self.modules & self.record.users_of([path])) - self.test_files
        return any(
            item.has_effect for file in importers for item in definitions(content(self.edit.old, file))
        )


class _LikelyChanges(_Changes):
    """Takes a change outside any function to reach only the functions that name what it changed."""

    def find(self) -> Changed | None:
        self._names: set[str] = set()  # that mean something else now, in any file
        if not all(map(self._add, self.edit.changes)):
            return None
        followed: set[str] = set()
        while self.record.with_calls and (names := self._names - followed):
            followed |= names
            for path in self.modules:
                self._add_mentions(path, names)
        return Changed(self.files, self.functions, [*self.tests, *self._tests_of_loading()])

    def _add(self, change: Change) -> bool:
        """Add the nodes of one changed file. Return False if it may affect any test."""
        path, is_read = change.path, self.add_as_text(change)
        if path in self.modules:
            self._add_outside_functions(path, self.add_module(path))
        elif _is_named_for_tests(path):
            self.tests.append(Selection(path))
        elif path.endswith(".py"):
            # A module that nothing loaded matters only once another has changed.
            return bool(change.old) or posixpath.basename(path) not in ("conftest.py", "__init__.py")
        elif keys := SHARED_FILES.get(posixpath.basename(path)):
            return bool(setting(self.edit.old, path, *keys[0]) == setting(self.edit.new, path, *keys[0]))
        elif not change.old and any(not file.endswith(".py") for file in self.test_files):
            self.tests.append(Selection(path))  # A plugin makes tests of other files, and may of this one.
        else:
            return is_read or path.endswith((".md", ".rst")) or ("/" in path and not change.old)
        return True

    def _add_outside_functions(self, path: str, found: Difference) -> None:
        old_names, own_names = {name for item in found.removed for name in item.bound}, set[str]()
        whole_classes = tuple(f"{name}." for name in found.whole_classes)
        for item in found.others:
            if item.is_named_as_test and path in self.test_files:
                self.tests += [Selection(path, tuple(item.bound))] if item in found.added else []
            elif item.owner.startswith(whole_classes):
                continue  # The class's own name stands for its members.
            elif item.owner:
                self._add_member(path, item)
            else:
                if item.has_effect:
                    self._add_functions(path, "")
                # Other files use a new name or an import only in code that has changed too.
                is_exported = item.bound <= old_names and (not item.is_import or path.endswith("__init__.py"))
                (self._names if is_exported else own_names).update(item.bound)
        self._add_mentions(path, own_names)

    def _add_member(self, path: str, item: Definition) -> None:
        self._names.update(f".{name}" for name in item.bound if not name.startswith("__"))
        # A field or a special method acts wherever the class is used.
        if not item.is_function or ".__" in item.name or item.has_effect:
            self._add_functions(path, item.owner)
            self._names.add(item.owner.split(".")[-2])

    def _add_functions(self, path: str, owner: str) -> None:
        self.functions.update(node for node in self.record.nodes if node.startswith(f"{path}:{owner}"))

    def _add_mentions(self, path: str, names: set[str]) -> None:
        """Add the file's functions that mention one of the names, and the names whose values are made from one."""
        source = content(self.edit.new, path)
        pattern = re.compile(rb"\b(%b)\b" % "|".join(re.escape(name.lstrip(".")) for name in names).encode())
        for item in definitions(source) if names and pattern.search(source) else ():
            if not (pattern.search(item.text) and item.mentions & names):
                continue
            if item.is_function:
                self.functions.add(f"{path}:{item.name}")
            elif item.has_effect:
                self._add_functions(path, item.owner)
            elif item.owner:
                self._names.update(f".{name}" for name in item.bound)
            else:
                self._names |= item.bound - names

    def _tests_of_loading(self) -> Iterable[Selection]:
        """Yield one test for each changed module that no chosen test imports, to show that it still loads."""
        chosen = self.record.affected(Changed((), self.functions))
        for path in sorted(self.files & self.modules):
            importers = self.record.affected(Changed((), [path]))
            if importers and chosen.keys().isdisjoint(importers):
                yield selection_of(min(importers, key=lambda test: (importers[test], test)))
