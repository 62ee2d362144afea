"""Which JavaScript test files an edit can affect, by what they imported and touched in a run."""

import base64
import posixpath
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, msgpack

from git_lot.rules.reports import Results, Selection
from git_lot.runners.runner import Edit

SCRIPT = r"\.(?:[cm]?[jt]s|[jt]sx|vue|svelte|coffee)$"
# What the runners collect by default.
TEST_FILE = r"(?:[._-](?:test|spec)|(?:^|/)(?:test|test-[^/]*|(?:__tests__|test|spec)/.*))\.[cm]?[jt]sx?$"
STEERS_EVERYTHING = (
    r"(?:^|/)(?:package(?:-lock)?\.json|[^/]*\.lock|pnpm-[^/]*\.yaml|[^/]*\.config\.[^/]*|\.env[^/]*)$"
)
# In these, all that a test file loads is seen. The text of a file also names types and mocked modules.
SEE_EVERY_LOAD = ("jest", "vitest")


class Reach(Struct, array_like=True):
    tests: set[str] = set()
    watched: set[str] = set()  # tests whose reads and processes were seen
    shared: set[str] = set()  # config, set-up and the like, which bear on every test
    open: set[str] = set()  # files that may reach any other
    imports: dict[str, set[str]] = {}
    loads: dict[str, set[str]] = {}  # what each file was seen to load or read

    def encode(self) -> str:
        return base64.b64encode(zlib.compress(msgpack.encode(self, order="deterministic"))).decode()


def _decode(text: str) -> Reach:
    """The text has one line for each part of a split run."""
    whole = Reach()
    for line in text.split():
        part = msgpack.decode(zlib.decompress(base64.b64decode(line)), type=Reach)
        whole.tests |= part.tests
        whole.watched |= part.watched
        whole.shared |= part.shared
        whole.open |= part.open
        for edges, more in ((whole.imports, part.imports), (whole.loads, part.loads)):
            for file, targets in more.items():
                edges.setdefault(file, set()).update(targets)
    return whole


def _reach_of(runner: str, run: Results) -> Reach | None:
    text = run.footprint.reach.get(runner)
    return _decode(text) if text and run.footprint.is_complete else None


def _dependents(starts: Iterable[str], *graphs: Mapping[str, set[str]]) -> dict[str, int]:
    """The starts and all that leads to them, each with its distance."""
    users = defaultdict(list)
    for graph in graphs:
        for file, targets in graph.items():
            for target in targets:
                users[target].append(file)
    distances = dict.fromkeys(starts, 0)
    pending = list(distances)
    for file in pending:
        for user in users[file]:
            if user not in distances:
                distances[user] = distances[file] + 1
                pending.append(user)
    return distances


def _in_use(reach: Reach) -> set[str]:
    """The test files and all that they lead to."""
    found, pending = set(reach.tests), list(reach.tests)
    for file in pending:
        new = {*reach.imports.get(file, ()), *reach.loads.get(file, ())} - found
        found |= new
        pending += new
    return found


def _new_tests(edit: Edit) -> set[str]:
    return {change.path for change in edit.changes if not change.old and re.search(TEST_FILE, change.path)}


def _reaching_anything(reach: Reach, edit: Edit, in_use: set[str]) -> set[str]:
    # A script that is not in the tree was built from some that are.
    built = {path for path in in_use if re.search(SCRIPT, path) and not edit.old.entry(path)}
    return reach.open | built


def affected_tests(runner: str, run: Results, edit: Edit) -> Sequence[Selection] | None:
    reach = _reach_of(runner, run)
    if reach is None or not run.is_complete:
        return None
    changed, in_use = {change.path for change in edit.changes}, _in_use(reach)
    if not changed:
        return ()
    # In a folder of tests, a new file may also be a helper that changes what the others find.
    new_tests = {path for path in _new_tests(edit) if re.search(r"[._-](test|spec)\.\w+$", path)}
    if not all(path in in_use and re.search(SCRIPT, path) for path in changed - new_tests):
        return None
    reached = _dependents(changed | _reaching_anything(reach, edit, in_use), reach.imports, reach.loads)
    if not reach.shared.isdisjoint(reached):
        return None
    tests = new_tests | (reach.tests & reached.keys()) | (reach.tests - reach.watched)
    return [Selection(path) for path in sorted(tests) if edit.new.entry(path)]


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def likely_tests(runner: str, run: Results, edit: Edit) -> Sequence[Selection] | None:
    from git_lot.runners.javascript_names import files_changed_in_effect

    reach = _reach_of(runner, run)
    changed = {change.path for change in edit.changes}
    if reach is None or any(re.search(STEERS_EVERYTHING, path) for path in changed):
        return None
    if changed & reach.shared:
        return None
    reached = _dependents(changed, reach.imports, reach.loads)
    tests = reach.tests & reached.keys()
    if not tests - changed and not reach.shared.isdisjoint(reached):
        return None
    if runner in SEE_EVERY_LOAD:
        tests = (tests - (reach.watched - _dependents(changed, reach.loads).keys())) or tests
    distances = _dependents(changed, reach.imports)
    importing = (tests & distances.keys()) - changed - reach.open
    spared = importing - _dependents(files_changed_in_effect(edit, distances), reach.imports).keys()
    in_use, new_tests = _in_use(reach), _new_tests(edit)
    # What no test is known to use may be used through a process or a build.
    if changed - in_use - new_tests:
        starts = _reaching_anything(reach, edit, in_use)
        tests |= reach.tests & _dependents(starts, reach.imports, reach.loads).keys()
    stems = set(map(_stem, changed))
    seconds = run.report.seconds if run.report else {}

    def rank(path: str) -> tuple[bool, bool, bool, float, float, str]:
        distance = distances.get(path, float("inf"))
        is_namesake = _stem(path) in stems
        return path not in changed, path not in reached, not is_namesake, distance, seconds.get(path, 0), path

    # A changed file may no longer load at all, which any one test that imports it will show.
    for path in changed:
        users = tests & _dependents([path], reach.imports).keys()
        if users and users <= spared:
            spared.remove(min(users, key=rank))
    return [
        Selection(path) for path in sorted((tests - spared) | new_tests, key=rank) if edit.new.entry(path)
    ]
