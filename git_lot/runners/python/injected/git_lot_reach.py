"""Records what each test of a runner's process reaches. `reach.py` reads it, and explains the nodes."""

import json
import sys
from collections import defaultdict

from git_lot_calls import CALLS, functions_in
from git_lot_modules import LOADED
from git_lot_notes import file_of, tree_file
from git_lot_system import BUILTINS, CodeType, Iterable, Iterator
from git_lot_task import LISTS_ONLY

__builtins__ = BUILTINS
EVERY_TEST, ANY_MODULE = "", "<any module>"
# Names by which code gets at modules that no import statement names.
COMPUTED = """
    import_module __import__ importorskip modules exec eval __subclasses__ __init_subclass__ runpy pkgutil pydoc
    spec_from_file_location find_spec entry_points pickle discover loadTestsFromName multiprocessing subprocess
"""


def _words_in(code: CodeType) -> "set[str]":
    """Return the names that a module mentions, and the strings that may be a module's name."""
    words: set[str] = set()
    for inner in (code, *(inner for inner, _ in functions_in(code))):
        words.update(inner.co_names)
        for constant in inner.co_consts:
            texts = constant if type(constant) is tuple else (constant,)
            words.update(text.partition(":")[0] for text in texts if type(text) is str and len(text) < 200)
    return words


def _folders_above(file: str) -> "list[str]":
    """Return the file's folders as prefixes, outermost first: '', 'a/' and 'a/b/' for 'a/b/c.py'."""
    names = file.split("/")
    return ["".join(name + "/" for name in names[:depth]) for depth in range(len(names))]


def _imports_of(file: str, words: "set[str]", by_name: "dict[str, str]") -> "Iterator[str]":
    """Yield the loaded files that a module with these words may import. Too many do no harm."""
    names = {word.rsplit(".", cut)[0] for word in words for cut in range(word.count(".") + 1)}
    found = [by_name[name] for name in names.intersection(by_name)]
    found += [folder + "__init__.py" for folder in _folders_above(file)]
    paths, seen = {name.replace(".", "/") for name in names}, set()
    for imported in found:
        if imported in seen or imported not in CALLS.modules:
            continue
        seen.add(imported)
        yield imported
        # A module that anyone has imported is an attribute of its package.
        if imported.endswith("__init__.py"):
            package = imported[: -len("__init__.py")]
            members = (member for member in CALLS.modules if member.startswith(package))
            found += [at for at in members if at[len(package) : -3].replace("/__init__", "") in paths]


class Reach:
    def __init__(self) -> None:
        self.uses: dict[str, set[str]] = defaultdict(set)
        self.tests: set[str] = set()
        self.user = EVERY_TEST  # on whose behalf code runs now
        self.turns = [(0.0, EVERY_TEST)]  # when each user began

    def switch_to(self, user: str) -> None:
        """Attribute what runs from now on to this test, fixture or file."""
        if user != self.user:
            CALLS.keep_profiler()
            self.user = user
            self.turns.append((CALLS.clock(), user))
            CALLS.arm_again()

    def enter(self, path: str, name: str, shared: "Iterable[str]" = ()) -> None:
        """Begin a test, which uses these shared fixtures. One with no name stands for its whole file."""
        file = tree_file(path)
        test = f"{file}::{name}"
        if file and test not in self.tests:
            self.tests.add(test)
            self.uses[test].update([file], shared)
            if not name:
                self.uses[test].update((ANY_MODULE, f"text {file}"))
        self.switch_to(test if file else EVERY_TEST)

    def _add_imports(self, plugins: "Iterable[str]") -> None:
        by_name = {name: tree_file(file_of(module)) for name, module in list(sys.modules.items())}
        test_files = {file for kind, file, _, _ in LOADED.notes if kind in ("named", "collected", "doctests")}
        # The runner loads these for their own tests, and all else for every test.
        conftests = {file for file in CALLS.modules if file.rpartition("/")[2] == "conftest.py"}
        self.uses[EVERY_TEST] -= test_files | conftests
        self.uses[EVERY_TEST].update(filter(None, map(tree_file, plugins)))
        for file, code in list(CALLS.modules.items()):
            words = _words_in(code)
            self.uses[file].update(_imports_of(file, words, by_name))
            if file in test_files:
                self.uses[file].update(conftests & {at + "conftest.py" for at in _folders_above(file)})
            if not words.isdisjoint(COMPUTED.split()):
                self.uses[file].add(ANY_MODULE)
            if file in conftests and any(word.startswith("pytest_") for word in words):
                self.uses[EVERY_TEST].add(file)  # Many hooks act on the whole session.
        if "django.apps" in sys.modules:  # It finds an application's modules by itself.
            self.uses[EVERY_TEST].add(ANY_MODULE)

    def write(self, plugins: "Iterable[str]" = ()) -> None:
        if LISTS_ONLY or not CALLS.is_watching:
            return
        self.switch_to(EVERY_TEST)
        self._add_imports(plugins)
        uses = {user: list(used) for user, used in list(self.uses.items())}
        numbers = {node: number for number, node in enumerate(set().union(*uses.values()))}
        record = {
            "nodes": list(numbers),
            "uses": {user: list(map(numbers.__getitem__, used)) for user, used in uses.items()},
            "tests": list(self.tests),
            "turns": self.turns,
            "sees_calls": CALLS.sees_calls,
        }
        LOADED.write(("reach", "", json.dumps(record), ""))


REACH = Reach()


def install() -> None:
    if not LISTS_ONLY:
        CALLS.on_use = lambda node, loading: REACH.uses[loading or REACH.user].add(node)
        CALLS.watch()
