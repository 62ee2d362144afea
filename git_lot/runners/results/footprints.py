"""What our code inside a tool's process says it loaded: one `TOOL-*.loaded` file for each process.

Each line is a JSON array: [kind, absolute path], where kind is a field of `Footprint`, or ["end"].
"""

import json
from collections.abc import Iterable

from git_lot.rules.reports import Footprint
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside
from git_lot.runners.results.reading import in_repository, read_bounded

_KINDS = ("tests", "harness", "code_with_tests", "tool_config")


def read_loaded(tool: str, launch: Launch) -> Footprint:
    return combined(_parse(read_bounded(path), launch) for path in launch.result_files(tool, "loaded"))


def _parse(data: bytes, launch: Launch) -> Footprint:
    files: dict[str, set[str]] = {kind: set() for kind in _KINDS}
    has_ended = False
    # What follows the last newline was cut off.
    for line in data.split(b"\n")[:-1]:
        match json.loads(line):
            case [str(kind), str(path)] if kind in files:
                files[kind].add(in_repository(launch, path))
            case ["end"]:
                has_ended = True
            case _:
                raise ValueError("its list of loaded files is damaged")
    inside = {kind: tuple(sorted(filter(is_inside, paths))) for kind, paths in files.items()}
    return Footprint(**inside, is_complete=has_ended, reach={})


def combined(footprints: Iterable[Footprint]) -> Footprint:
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
