"""node:test, through a preload that listens inside each test file's process."""

from functools import partial

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners import javascript, module_graph
from git_lot.runners.javascript_source import with_failing_tests
from git_lot.runners.journal import read_journals
from git_lot.runners.manifests import content, join
from git_lot.runners.protecting import is_named_for_tests
from git_lot.runners.runner import Call, Runner

TESTS = javascript.scripts("/test/**/*", "test", "test-*", "*-test", "*_test")


def detect(tree: Tree, directory: str) -> Gate | None:
    for place in (directory, join(directory, "test")):
        files = [join(place, name) for name in tree.listing(place) if name.endswith((".js", ".mjs", ".cjs"))]
        tests = [file for file in files if is_named_for_tests(file.removeprefix(directory))]
        if any(b"node:test" in content(tree, file) for file in tests[:5]):
            return Gate(("node", "--test"))
    return None


def recognises(call: Call) -> bool:
    return call.program == "borp" or (call.program in ("node", "tsx") and call.has("--test"))


RUNNER = Runner(
    recognises,
    partial(javascript.protection, configs=("node.config.json",), tests=TESTS),
    partial(javascript.add_hook, "node"),
    partial(read_journals, "node"),
    detect,
    marks=('"node:test"', "'node:test'"),
    observe=partial(module_graph.observe, "node"),
    with_failing_tests=partial(with_failing_tests, module="node:test", assertions="node:assert"),
    can_be_watched=True,
)
