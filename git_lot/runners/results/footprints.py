"""What our code inside a tool's process says it loaded: one `TOOL-*.loaded` file for each process.

Each line is a JSON array: [kind, absolute path], where kind is a field of `Footprint`, or ["end"].
"""

import json
import posixpath
import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from git_lot.rules.reports import Footprint
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside
from git_lot.runners.protecting import is_test_directory
from git_lot.runners.results.reading import in_repository, read_bounded, whole_lines
from git_lot.runners.results.recordings import source

_KINDS = ("tests", "harness", "code_with_tests", "tool_config")
# Where a project keeps its own code, and its installed packages.
_NEVER_HARNESS = {"src", "lib", "app", "bin", "exe", "vendor", ".bundle"}


def read_loaded(tool: str, launch: Launch) -> Footprint:
    return combined(_parse(read_bounded(path), launch) for path in launch.result_files(tool, "loaded"))


def _parse(data: bytes, launch: Launch) -> Footprint:
    files: dict[str, set[str]] = {kind: set() for kind in _KINDS}
    has_ended = False
    for line in whole_lines(data):
        match json.loads(line):
            case [str(kind), str(path)] if kind in files:
                files[kind].add(in_repository(launch, path))
            case ["end"]:
                has_ended = True
            case _:
                raise ValueError("its list of loaded files is damaged")
    inside = {kind: tuple(sorted(filter(is_inside, paths))) for kind, paths in files.items()}
    return Footprint(**inside, is_complete=has_ended, reach={})


def _subject(test: str) -> str:
    """Return the name that a test file is called after: `calc` for `calc_spec.rb` and `CalcTest.php`."""
    return re.sub(r"(?:_spec|Test)?\.\w+$", "", posixpath.basename(test))


def read_loaded_without_code(
    runner: str, launch: Launch, is_set_up: Callable[[str, bytes], bool]
) -> Footprint:
    """Return the footprint of a runner that lists every loaded file as harness, without the code under test.

    `is_set_up` is asked of the files whose place does not tell.
    """
    loaded = read_loaded(runner, launch)
    subjects = set(map(_subject, loaded.tests))

    def is_harness(path: str) -> bool:
        directories = path.removeprefix(f"{launch.gate.cwd}/").split("/")[:-1]
        if path in loaded.tests or not _NEVER_HARNESS.isdisjoint(directories):
            return False
        if any(map(is_test_directory, directories)):
            return True
        return _subject(path) not in subjects and is_set_up(path, source(launch, path))

    return replace(loaded, harness=tuple(filter(is_harness, loaded.harness)))


def combined(footprints: Iterable[Footprint]) -> Footprint:
    """Return one footprint with all that these have."""
    footprints = list(footprints)
    files = {
        kind: tuple(sorted({path for footprint in footprints for path in getattr(footprint, kind)}))
        for kind in _KINDS
    }
    reach = {
        runner: "\n".join(footprint.reach[runner] for footprint in footprints if runner in footprint.reach)
        for runner in {runner for footprint in footprints for runner in footprint.reach}
    }
    return Footprint(**files, is_complete=all(footprint.is_complete for footprint in footprints), reach=reach)
