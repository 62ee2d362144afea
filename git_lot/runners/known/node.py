"""node:test, through a preload that listens inside each test file's process."""

import re
from functools import partial

from git_lot.rules.contract import Gate
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners import javascript, javascript_reach, module_graph
from git_lot.runners.javascript_source import with_failing_tests
from git_lot.runners.journal import follow_journals, read_journals
from git_lot.runners.manifests import content, join
from git_lot.runners.protecting import is_named_for_tests
from git_lot.runners.runner import Call, Runner

TESTS = javascript.scripts("/test/**/*", "test", "test-*", "*-test", "*_test")
TAKE_A_VALUE = (
    r"-r|-C|--(require|import|(experimental-)?loader|conditions|env-file)"
    r"|--test-(reporter|reporter-destination|timeout|concurrency)"
)


def detect(tree: Tree, directory: str) -> Gate | None:
    for place in (directory, join(directory, "test")):
        files = [join(place, name) for name in tree.listing(place) if name.endswith((".js", ".mjs", ".cjs"))]
        tests = [file for file in files if is_named_for_tests(file.removeprefix(directory))]
        if any(b"node:test" in content(tree, file) for file in tests[:5]):
            return Gate(("node", "--test"))
    return None


def recognises(call: Call) -> bool:
    return call.program == "borp" or call.has("--test")


def arguments_for(case: Case, call: Call) -> tuple[str, ...]:
    """Node takes no option after a file, so none can be added to a command that names files."""
    pairs = zip(("", *call.args), call.args, strict=False)
    names_files = any(word[:1] != "-" and not re.fullmatch(TAKE_A_VALUE, before) for before, word in pairs)
    if names_files or not call.has("--test"):
        return ()
    # A subtest runs only if its parent does.
    titles = javascript.as_pattern(javascript.title_of(case))
    choices = dict.fromkeys((*titles.split(" > "), titles))
    return (f"--test-name-pattern=^({'|'.join(choices)})$", javascript.path_from(call, case))


RUNNER = Runner(
    recognises,
    partial(javascript.protection, configs=("node.config.json",), tests=TESTS),
    partial(javascript.add_hook, "node"),
    partial(read_journals, "node"),
    detect,
    observe=partial(module_graph.observe, "node"),
    with_failing_tests=partial(with_failing_tests, module="node:test", assertions="node:assert"),
    can_be_watched=True,
    follow=partial(follow_journals, "node"),
    can_ignore_failures=True,
    can_split=True,
    changed=javascript_reach.changed,
    arguments_for=arguments_for,
)
