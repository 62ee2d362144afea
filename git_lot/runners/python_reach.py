"""Which Python test files can reach which files: by their sources' imports, and by what a run was seen to do."""

import posixpath
import re
import sys
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

import msgspec
from msgspec import Struct

from git_lot.rules.reports import Results, Selection
from git_lot.rules.trees import LINK, Change, Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import content, is_file, join, upwards
from git_lot.runners.python_outline import Definition, outline
from git_lot.runners.results import read_bounded
from git_lot.runners.runner import Edit

ANYTHING, EVERY_TEST, UNKNOWN = "*", "", "?"
# Ways to get at code that no import statement names.
COMPUTED = re.compile(
    r"(?:import_module|__import__|importorskip)\b(?!\(\s*[\"']\w[\w.]*[\"']\s*[,)]|\s*\n)|import_module as "
    r"|sys\.modules(?!\[__name__\])|exec\((?<![\w.]exec\()|eval\((?<![\w.]eval\()|__\w*subclass\w*__\b(?<!hook__)"
    r"|runpy|pkgutil|pydoc|spec_from_|FileLoader|find_spec|entry_points|pickle\.load|\.discover\(|loadTestsFromName"
    r"|multiprocessing|ProcessPool"
)
# Also in strings and comments: a doctest's imports count, and to find too many does no harm.
IMPORTED = r"(?=[ \t]*(\((?:#.*|[^)])*+|(?:\\\n|.)*+))"
FROM_IMPORT = re.compile(rf"from[ \t\\\n]*([\w.]+?)[ \t\\\n]*\bimport\b{IMPORTED}")
PLAIN_IMPORT = re.compile(rf"(?m)(?:^|[;:>.\"'])[ \t]*import\b{IMPORTED}")
INERT_STATEMENT = r"(?s)(?:if|elif|else|try|except|finally|pass|raise|del|assert)\b.*"
Test = tuple[str, str]  # a file, and a function's name


class Record(Struct, frozen=True):
    """What `injected/git_lot_reach.py` writes of one run of a runner, in one process."""

    modules: dict[str, str]  # the file of each, by name
    ran: list[str]  # other files whose code was run
    tests: list[str]
    examples: list[str]  # the files among `tests` whose tests are no functions, such as doctests
    uses: list[tuple[str, str]]  # a file or EVERY_TEST, and a path that it read or ANYTHING
    starters: list[Test]  # those that started a process which may run the tree's code
    order: list[Test]  # the first stands for the loading
    # By `FILE::FUNCTION`: the start and the end of each slice of `order` that called it.
    callers: dict[str, list[int]]


def stored_reach(launch: Launch, runs: int) -> str:
    """One line of text. `runs` is the number of records that there must be."""
    records = [read_bounded(path) for path in launch.result_files("python", "reach")]
    if not records or len(records) != runs:
        return UNKNOWN
    return b64encode(zlib.compress(b"[" + b",".join(records) + b"]")).decode()


def _records(reach: str) -> list[Record]:
    """Empty if any is missing."""
    try:
        parts = [zlib.decompress(b64decode(line)) for line in reach.split("\n")]
        return [record for part in parts for record in msgspec.json.decode(part, type=list[Record])]
    except (ValueError, zlib.error, msgspec.DecodeError):
        return []


def _imported_names(text: str) -> Iterator[str]:
    for package, names in FROM_IMPORT.findall(text):
        prefix = package if package.endswith(".") else f"{package}."
        yield from (prefix + name for name in re.findall(r"\w+|\*", names))
    for names in PLAIN_IMPORT.findall(text):
        yield from re.findall(r"\w[\w.]*", names)


def _effects(definitions: list[Definition]) -> set[Definition]:
    """What a module may do to others as it is imported: its bare statements, and decorators that may register."""
    harmless = {"pytest"}
    for each in definitions:
        source = each.head.removeprefix("from ") or each.body[1:]
        if each.kind == "import" and source.partition(".")[0] in sys.stdlib_module_names:
            harmless.add(each.name)
    return {
        each
        for each in definitions
        if (each.kind == "statement" and not re.fullmatch(INERT_STATEMENT, each.body.strip()))
        or not (each.owner or harmless.issuperset(re.findall(r"(?m)^\s*@(\w+)", each.head)))
    }


def _acts_otherwise_at_import(path: str, edit: Edit) -> bool:
    old, new = (outline(content(tree, path)) for tree in (edit.old, edit.new))
    differing = set(old) ^ set(new)
    variables = (each for each in differing if each.kind == "variable" and each.name != "__main__")
    if any(re.search(r"[\w)\]]\(", each.body) for each in variables):
        return True
    effects = _effects(old) | _effects(new)
    return any(not each.name.startswith("test") for each in effects & differing)


def closure(starts: Iterable[str], edges: dict[str, set[str]]) -> set[str]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = edges.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


class Graph:
    def __init__(self, records: list[Record], tree: Tree) -> None:
        """`tree` is the one that was run."""
        self.records, self.tree = records, tree
        self.tests = {file for record in records for file in record.tests}
        self.examples = {file for record in records for file in record.examples}
        self.modules: defaultdict[str, set[str]] = defaultdict(set)
        self._uses = [use for record in records for use in record.uses]
        self.loaded = self.tests.union(*(record.ran for record in records))
        for record in records:
            for name, file in record.modules.items():
                self.modules[name].add(file)
                self.loaded.add(file)
        self.read = {used for _, used in self._uses} - self.loaded - {ANYTHING}

    @cached_property
    def _known_edges(self) -> dict[str, set[str]]:
        """It takes reading every file, which many edits can do without."""
        edges = defaultdict(set)
        for user, used in self._uses:
            edges[user].add(used)
        for file in self.loaded | self.read:
            edges[file].update(self._needs(file))
        for test in self.tests:
            edges[test] |= {EVERY_TEST, *self._above(test, "conftest.py")}
        for file in self.loaded:
            if posixpath.basename(file) == "conftest.py" and b"pytest_" in content(self.tree, file):
                edges[EVERY_TEST].add(file)  # Many hooks act on the whole session.
        return edges

    @cached_property
    def unexplained(self) -> set[str]:
        """What no test is known to import. It was loaded by a computed name, for any of them."""
        return self.loaded - closure(self.tests, self._known_edges)

    @cached_property
    def edges(self) -> dict[str, set[str]]:
        known = self._known_edges
        return known | {EVERY_TEST: known.get(EVERY_TEST, set()) | self.unexplained}

    def _above(self, file: str, name: str) -> set[str]:
        return {join(directory, name) for directory in upwards(posixpath.dirname(file))} & self.loaded

    @cached_property
    def _named_module(self) -> re.Pattern[str]:
        """Finds `package.module` anywhere, as in a `patch` or a config, and a module's name in quotes."""
        tops = "|".join(map(re.escape, {name.partition(".")[0] for name in self.modules}))
        return re.compile(rf"(?:{tops})(?:(?:\.\w+)+|(?=[\"':]))")

    def _imported(self, name: str, importer: str) -> Iterator[str]:
        """The files of a module and of the packages that hold it."""
        words = name.lstrip(".").split(".")
        level = len(name) - len(name.lstrip("."))
        for count in range(1, len(words) + 1):
            if level:
                stem = join(importer, "../" * level + "/".join(words[:count]))
                yield from {f"{stem}.py", f"{stem}/__init__.py"} & self.loaded
            else:
                yield from self.modules.get(".".join(words[:count]), ())

    @cached_property
    def _members(self) -> dict[str, dict[str, str]]:
        """The files of each package's modules, by the package's `__init__.py` and their last name."""
        members: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for file in self.loaded:
            directory, name = posixpath.split(file.removesuffix(".py").removesuffix("/__init__"))
            if name != "__init__":
                members[join(directory, "__init__.py")][name] = file
        return members

    def _with_members(self, files: Iterable[str], names: set[str]) -> Iterator[str]:
        """A module that anyone has imported is an attribute of its package."""
        for file in files:
            members = self._members.get(file, {})
            yield file
            yield from self._with_members([members[name] for name in names & members.keys()], names)

    def _needs(self, file: str) -> Iterator[str]:
        entry, source = self.tree.entry(file), self.tree.read(file)
        if source is None or (entry and entry.mode == LINK):  # generated, or a directory that was listed
            yield ANYTHING
            return
        if file in self.loaded and not (file.endswith(".py") or b">>>" in source):
            yield ANYTHING
            return
        text = source.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        for name in set(self._named_module.findall(text)):
            yield from self._imported(name, file)
        if file not in self.loaded:
            return
        imported = {found for name in set(_imported_names(text)) for found in self._imported(name, file)}
        yield from self._with_members(imported, set(re.findall(r"\.(\w+)", text)))
        yield from self._with_members([file], set(re.findall(r"[\"'](\w+)", text)))  # as in `__all__`
        yield from self._above(file, "__init__.py")
        if COMPUTED.search(text):
            yield ANYTHING

    @cached_property
    def users(self) -> dict[str, set[str]]:
        users = defaultdict(set)
        for user, needs in self.edges.items():
            for file in needs:
                users[file].add(user)
        return users

    def tests_reaching(self, *files: str) -> set[str]:
        return closure(files, self.users) & self.tests


@lru_cache(maxsize=2)  # The first tests and a replay often ask of the same run.
def graph_of(reach: str, tree: Tree) -> Graph | None:
    records = _records(reach)
    return Graph(records, tree) if records else None


def is_new_test_file(change: Change) -> bool:
    name = posixpath.basename(change.path)
    return not change.old and (fnmatchcase(name, "test_*.py") or fnmatchcase(name, "*_test.py"))


def affected_tests(runner: str, run: Results, edit: Edit) -> list[Selection] | None:
    graph = graph_of(run.footprint.reach.get(runner, ""), edit.old)
    if graph is None or not run.is_complete:
        return None
    added = {change.path for change in edit.changes if is_new_test_file(change)}
    changed = {change.path for change in edit.changes} - added
    if not edit.changes:
        return []
    if not changed <= graph.loaded or any(change.new and change.new.mode == LINK for change in edit.changes):
        return None
    # What a module does as it is imported is done for all the tests of the process.
    if any(_acts_otherwise_at_import(path, edit) for path in changed | added if path.endswith(".py")):
        return None
    code = closure(changed, graph.users) & graph.loaded - graph.tests
    if any(_effects(outline(content(edit.old, file))) for file in code if file.endswith(".py")):
        changed.add(EVERY_TEST)
    files = added | graph.tests_reaching(*changed, ANYTHING)
    return [Selection(file) for file in sorted(files) if is_file(edit.new, file)]
