"""Which Go tests an edit can affect, by the imports of their packages.

The imports of either tree will do: a package that reaches no changed one in the first reaches the same
packages in the second.
"""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct, json

from git_lot.rules.reports import Results, Selection
from git_lot.rules.trees import LINK
from git_lot.runners.manifests import join, upwards
from git_lot.runners.runner import Edit

_Name = TypeVar("_Name", str, int)


class Graph(Struct):
    """The packages in the tree. Each is known by its number in `directories`."""

    directories: list[str]
    importers: dict[int, list[int]]
    test_importers: dict[int, list[int]]
    reaching_all: list[int]  # their tests can start a process, or read Go source
    generated: list[str]  # files that say so
    is_whole: bool  # False if the gate does more with the code than imports show


def with_importers(names: Iterable[_Name], importers: Mapping[_Name, Iterable[_Name]]) -> list[_Name]:
    """These packages and all that import them, nearest first."""
    found = list(dict.fromkeys(names))
    seen = set(found)
    for name in found:
        new = [other for other in importers.get(name, ()) if other not in seen]
        seen.update(new)
        found += new
    return found


def _graph(run: Results) -> Graph | None:
    text = run.footprint.reach.get("go")
    # Files that the command names are built as a package that no listing has.
    if not (
        text and run.footprint.is_complete and run.report and all(case.file for case in run.report.cases)
    ):
        return None
    return json.decode(text, type=Graph)


def _tested_with(graph: Graph, changed: list[int]) -> list[int]:
    reached = with_importers(changed, graph.importers)
    return [number for package in reached for number in (package, *graph.test_importers.get(package, ()))]


def _test_files(graph: Graph, packages: Iterable[int], edit: Edit) -> list[str]:
    """Of both trees, since either may be the one that is run."""
    return [
        join(directory, name)
        for directory in dict.fromkeys(graph.directories[number] for number in packages)
        for name in sorted({*edit.old.listing(directory), *edit.new.listing(directory)})
        if name.endswith("_test.go")
    ]


def affected_tests(run: Results, edit: Edit) -> Sequence[Selection] | None:
    graph = _graph(run)
    # What the gate itself generates may come from any file.
    if not (
        graph and graph.is_whole and all(edit.old.entry(f) or edit.new.entry(f) for f in graph.generated)
    ):
        return None
    numbers = {directory: number for number, directory in enumerate(graph.directories)}
    code: list[int] = []
    tests: list[int] = []
    for path, *entries in edit.changes:
        package = numbers.get(posixpath.dirname(path))
        if package is None or not path.endswith(".go") or any(one and one.mode == LINK for one in entries):
            return None
        (tests if path.endswith("_test.go") else code).append(package)
    packages = [*tests, *_tested_with(graph, code), *graph.reaching_all] if edit.changes else []
    return [Selection(file) for file in _test_files(graph, packages, edit)]


def likely_tests(run: Results, edit: Edit) -> Sequence[Selection] | None:
    """Any other file is taken to belong to the nearest package above it."""
    if not (graph := _graph(run)):
        return None
    numbers = {directory: number for number, directory in enumerate(graph.directories)}
    files: list[str] = []
    code: list[int] = []
    tests: list[int] = []
    for path, _, new in edit.changes:
        package = next((numbers[at] for at in upwards(posixpath.dirname(path)) if at in numbers), None)
        if "/testdata/" in f"/{path}" and package is not None:
            tests.append(package)
        elif path.endswith("_test.go"):
            files += [path] if new else []
        elif path.endswith(".md"):
            continue
        elif package is None or posixpath.basename(path) in ("go.mod", "go.sum", "go.work", "modules.txt"):
            return None
        else:
            code.append(package)
    files += _test_files(graph, [*tests, *code, *_tested_with(graph, code)], edit)
    return [Selection(file) for file in dict.fromkeys(files)]
