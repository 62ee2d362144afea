"""The files that a JavaScript runner loaded, as what, and their imports.

injected/modules.cjs writes one `RUNNER-*.modules` file for each run. A line is a JSON array: [kind, absolute path],
["import", importer, imported], ["touch", file, what it loaded or read], ["loaded", test file, a list of those],
["configured"] or ["end"]. The kinds are:

    tests, code_with_tests  collected as tests
    input     given to a runner that may not be one of tests
    config    a config file; never code
    plugin    loaded to configure or extend the runner; so is what it imports, unless that is code
    setup     run before the tests; what it imports is code, unless that shows itself to be test support
    alias     the fixed target of an alias
    stand-in  such a target that takes the place of a module which exists
    snapshot  read by a library for snapshots
    public    how others enter a package that has tests
    open      may reach any file
    watched   a test file whose reads and processes were seen
    prepares  a test file that may prepare what the others need
    stray     loaded for a test by no import that was seen
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial

from git_lot.runners.javascript.reach import ANY_FILE
from git_lot.runners.launch import Launch
from git_lot.runners.reach import EVERY_TEST, encode
from git_lot.runners.results.reading import in_repository, read_bounded


class Graph:
    def __init__(self, launch: Launch, runner: str) -> None:
        self.files: dict[str, set[str]] = defaultdict(set)  # by kind
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.loads: dict[str, set[str]] = defaultdict(set)
        self._relative = cache(partial(in_repository, launch))
        # For each run, whether its list is complete.
        self.endings = [self._add(read_bounded(path)) for path in launch.result_files(runner, "modules")]

    def _add(self, data: bytes) -> bool:
        """Add one run's list, and return True if that is complete."""
        has_ended, relative = False, self._relative
        # What follows the last newline was cut off.
        for line in data.split(b"\n")[:-1]:
            match json.loads(line):
                case ["import", str(importer), str(imported)]:
                    self.imports[relative(importer)].add(relative(imported))
                case ["touch", str(user), str(path)]:
                    self.loads[relative(user)].add(relative(path))
                case ["loaded", str(test), list(paths)]:
                    self.loads[relative(test)].update(map(str, paths))
                case [str(kind), str(path)]:
                    self.files[kind].add(relative(path))
                case ["end"]:
                    has_ended = True
                case ["configured"]:
                    pass
                case _:
                    raise ValueError("its list of loaded files is damaged")
        return has_ended

    def reached(self, starts: Iterable[str], may_enter: Callable[[str], bool]) -> set[str]:
        """Return these files, and those that their imports lead to."""
        found = set(starts)
        pending = list(found)
        while pending:
            new = set(filter(may_enter, self.imports[pending.pop()] - found))
            found |= new
            pending += new
        return found

    def imported_by(self, files: Iterable[str]) -> set[str]:
        return {imported for file in files for imported in self.imports[file]}

    def all_imported(self) -> set[str]:
        return self.imported_by(list(self.imports))

    def reach(self) -> str:
        """Return the record of reach."""
        files = self.files
        tests = files["tests"] | files["code_with_tests"] | files["input"]
        strays = files["stray"] - tests - self.all_imported()
        uses = {EVERY_TEST: files["config"] | files["plugin"] | files["setup"] | files["prepares"] | strays}
        waiting = [*tests, *uses[EVERY_TEST]]
        for file in waiting:
            if file not in uses:
                uses[file] = self.imports[file] | self.loads[file]
                waiting += uses[file]
        for file in (files["open"] & uses.keys()) | (tests - files["watched"]):
            uses[file].add(ANY_FILE)
        return encode(tests, uses)
