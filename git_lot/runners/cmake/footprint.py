"""The sources of test programs, from CTest's list of tests and CMake's description of its targets."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, json

from git_lot.rules.reports import Footprint
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside, join, parse_json
from git_lot.runners.protecting import is_test_directory
from git_lot.runners.results.reading import in_repository, read_bounded
from git_lot.runners.results.recordings import source

_NAMED_FOR_TESTS = r"(?:^|[_.-])(?i:(?:unit)?tests?)[_.\d-]|[a-z]Tests?\.|^Test[A-Z]"
_DEFINES_TESTS = rb"(?m)^\s*(?:TEST(?:_F|_P|_CASE)?|SCENARIO|BOOST_AUTO_TEST_CASE|START_TEST|RUN_TEST) ?\("


class _Property(Struct):
    name: str


class _Test(Struct):
    command: list[str] = []  # empty if its program was not found
    properties: list[_Property] = []

    @property
    def checks_itself(self) -> bool:
        """True if its program is given nothing, and is judged by its exit status alone."""
        return len(self.command) == 1 and _Property("PASS_REGULAR_EXPRESSION") not in self.properties


class _Tests(Struct):
    tests: list[_Test]


class _Target(Struct):
    programs: set[str]
    sources: set[str]
    is_installed: bool


def _targets(reply: Path, launch: Launch) -> Iterator[_Target]:
    """Yield the targets that are compiled. CMake leaves one model in its reply, however many asked for it."""
    (path,) = reply.glob("codemodel-v2-*.json")
    model = parse_json(read_bounded(path))
    for entry in model["configurations"][0]["targets"]:
        target = parse_json(read_bounded(reply / entry["jsonFile"]))
        if target["type"] != "UTILITY":
            programs = {join(model["paths"]["build"], item["path"]) for item in target.get("artifacts", ())}
            paths = (join(model["paths"]["source"], item["path"]) for item in target.get("sources", ()))
            sources = set(filter(is_inside, (in_repository(launch, path) for path in paths)))
            yield _Target(programs, sources, "install" in target)


def _is_named_for_tests(path: str, launch: Launch) -> bool:
    directory, name = posixpath.split(path.removeprefix(f"{launch.gate.cwd}/"))
    return is_test_directory(directory) or bool(re.search(_NAMED_FOR_TESTS, name))


def _test_sources(target: _Target, tests: list[_Test], launch: Launch) -> set[str]:
    """Return the sources of a test program that are tests.

    It may compile the code under test too, or be the project's own program.
    """
    compiled = {path for path in target.sources if not re.search(r"\.h\w*$", path)}
    if len(compiled) == 1 and not target.is_installed and all(test.checks_itself for test in tests):
        return compiled
    return {
        path
        for path in target.sources
        if _is_named_for_tests(path, launch) or re.search(_DEFINES_TESTS, source(launch, path))
    }


def _test_files(record: Path, launch: Launch) -> set[str]:
    tests = json.decode(read_bounded(record.with_suffix(".tests")), type=_Tests).tests
    files: set[str] = set()
    code: set[str] = set()
    for target in _targets(record.with_suffix(".reply"), launch):
        own = [test for test in tests if not target.programs.isdisjoint(test.command)]
        if own:
            files |= _test_sources(target, own, launch)
        else:
            code |= target.sources
    words = {in_repository(launch, word) for test in tests for word in test.command if word.startswith("/")}
    scripts = {path for path in words if is_inside(path) and _is_named_for_tests(path, launch)}
    return (files - code) | {path for path in scripts if re.search(r"\.(?:sh|py|pl|cmake)$", path)}


def observe(launch: Launch) -> Footprint:
    files = {path for record in launch.result_files("ctest", "cwd") for path in _test_files(record, launch)}
    return Footprint(tests=tuple(sorted(files)))
