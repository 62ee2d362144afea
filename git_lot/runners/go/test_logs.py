"""What Go's tests opened and asked about, from the log that Go keeps for its own cache."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from git_lot.rules.trees import DIRECTORY, Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside, join, upwards
from git_lot.runners.reads.files import Unobserved
from git_lot.runners.results.reading import in_repository

# Go indexes a package by the sizes and times of these, and does not open those that a build tag leaves out.
SOURCES = ("*.go", "*.s", "*.S", "*.c", "*.cc", "*.cpp", "*.h", "*.m")
# The log has no connections.
_CONNECTS = r"\b(Dial\w*|http\.(Get|Head|Post\w*|NewRequest\w*)|sql\.Open)\("


def _own(launch: Launch) -> Launch:
    """Return the launch with the same command and variables, but room for a shim behind the runner's."""
    return replace(launch, scratch=launch.scratch / "reads")


def keep_logs(launch: Launch) -> None:
    own, here = _own(launch), Path(__file__).with_name("injected")
    own.results.mkdir(parents=True)
    starter = own.add_shim("go", (here / "go-with-logs.sh").read_text()) / "logging"
    starter.write_text((here / "logged-test.sh").read_text())
    starter.chmod(0o755)


def allow_cache(launch: Launch, salt: str, inexact: set[str]) -> None:
    """Have Go keep and use results under this salt, but for those of the packages in these folders."""
    folders = "".join(f"{Path(root, folder)}\n" for root in launch.roots for folder in inexact)
    (_own(launch).results / "inexact").write_bytes(os.fsencode(folders))
    (_own(launch).results / "salt").write_text(salt)


def logged_paths(launch: Launch) -> Iterator[tuple[str, str]]:
    """Yield `open` or `stat` with an absolute path, for each line of the logs."""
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
                yield action, os.path.normpath(os.path.join(directory, name))


def files_of_tree(launch: Launch, logged: set[tuple[str, str]]) -> Iterator[str]:
    """Yield those of the logged paths that lie in the checkout."""
    for action, path in logged:
        place = os.path.realpath(launch.checkout / in_repository(launch, path))
        # The log has the start of a program as its opening.
        is_program = path.endswith(".test") or (os.path.isfile(place) and os.access(place, os.X_OK))
        if action == "open" and is_program:
            raise Unobserved(f"it may have run '{os.path.basename(path)}'")
        if is_inside(inner := os.path.relpath(place, launch.checkout.resolve())):
            yield inner


def named_paths(sources: list[str], tree: Tree) -> Iterator[str]:
    """Yield patterns for the files and folders that a string names, since `init` and `TestMain` are not logged."""
    for source in sources:
        text = (tree.read(source) or b"").decode(errors="replace")
        if re.search(_CONNECTS, text):
            raise Unobserved(f"'{source}' may call a server")
        folders = upwards(os.path.dirname(source))
        for name in set(re.findall(r'"/?([\w./-]*\w)/?"', text)):
            for path in (join(folder, name) for folder in folders):
                if is_inside(path) and (entry := tree.entry(path)):
                    yield f"{path}/*" if entry.mode == DIRECTORY else path
