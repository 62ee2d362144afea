"""Telling test set-up from the code under test, where a runner loads both into one process."""

import posixpath
import re
from collections.abc import Callable

from msgspec.structs import replace

from git_lot.rules.reports import Footprint
from git_lot.runners.launch import Launch
from git_lot.runners.protecting import is_test_directory
from git_lot.runners.results.footprints import read_loaded
from git_lot.runners.results.recordings import source

# Where a project keeps its own code, and its installed packages.
_NEVER_HARNESS = {"src", "lib", "app", "bin", "exe", "vendor", ".bundle"}


def _subject(test: str) -> str:
    """The name of the file that a test file is called after: `calc` for `calc_spec.rb` and `CalcTest.php`."""
    return re.sub(r"(?:_spec|Test)?\.\w+$", "", posixpath.basename(test))


def observe(runner: str, launch: Launch, is_set_up: Callable[[str, bytes], bool]) -> Footprint:
    """The runner lists every loaded file as harness. `is_set_up` is asked of those whose place does not tell."""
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
