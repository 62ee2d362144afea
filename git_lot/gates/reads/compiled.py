"""The files whose size or time the tests of Go and Rust may have asked for."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from git_lot.gates.reads.programs import Unobserved
from git_lot.rules.trees import DIRECTORY, Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside, join, upwards
from git_lot.runners.results import in_repository

# Go indexes a package by the sizes and times of these, and does not open those that a build tag leaves out.
GO_SOURCES = ("*.go", "*.s", "*.S", "*.c", "*.cc", "*.cpp", "*.h", "*.m")


def _own(launch: Launch) -> Launch:
    """With the same command and variables, but room for a shim behind the runner's."""
    return replace(launch, scratch=launch.scratch / "reads")


def watch_go(launch: Launch) -> None:
    own, here = _own(launch), Path(__file__).parent
    own.results.mkdir(parents=True)
    starter = own.add_shim("go", (here / "go.sh").read_text()) / "logging"
    starter.write_text((here / "go_logging.sh").read_text())
    starter.chmod(0o755)


def logged_by_go(launch: Launch) -> Iterator[str]:
    results = _own(launch).results
    if (results / "unobserved").exists():
        raise Unobserved("it ran a Go program other than a test")
    for record in results.glob("*.cwd"):
        directory = os.fsdecode(record.read_bytes()).removesuffix("\n")
        lines = os.fsdecode(record.with_suffix("").read_bytes()).split("\n")
        # The log is written when the tests have ended, so it is empty after a panic.
        if lines[0] != "# test log" or lines[-1]:
            raise Unobserved("a Go test ended without a log of its files")
        for action, _, name in (line.partition(" ") for line in lines[1:]):
            if action == "chdir":
                directory = name
            elif action in ("open", "stat"):
                path = in_repository(launch, os.path.join(directory, name))
                if is_inside(path):
                    yield os.path.relpath(os.path.realpath(launch.checkout / path), launch.checkout.resolve())


def named_in(sources: Mapping[str, str], tree: Tree) -> Iterator[str]:
    """Patterns for the files and folders that a string names, from the source's folder or one above it."""
    for source, text in sources.items():
        folders = upwards(os.path.dirname(source))
        for name in set(re.findall(r'"/?([\w./-]*\w)/?"', text)):
            for path in (join(folder, name) for folder in folders):
                if is_inside(path) and (entry := tree.entry(path)):
                    yield f"{path}/*" if entry.mode == DIRECTORY else path
