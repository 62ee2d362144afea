"""node:test, through a preload that listens inside each test file's process."""

import re

from git_lot.rules.contract import Gate
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.javascript import base
from git_lot.runners.javascript.base import JavaScriptRunner
from git_lot.runners.javascript.failing_tests import with_failing_tests
from git_lot.runners.manifests import content, is_file, join, nearest, shallow_walk
from git_lot.runners.protecting import is_named_for_tests
from git_lot.runners.runner import Call, Detects

TESTS = base.scripts("/test/**/*", "test", "test-*", "*-test", "*_test")
_MOST_FOLDERS = 200
TAKE_A_VALUE = (
    r"-r|-C|--(require|import|(experimental-)?loader|conditions|env-file)"
    r"|--test-(reporter|reporter-destination|timeout|concurrency)"
)


class NodeTest(JavaScriptRunner, Detects):
    name = "node"

    def recognises(self, call: Call) -> bool:
        return call.program == "borp" or call.has("--test")

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        places = [directory, join(directory, "test")]
        if is_file(tree, join(directory, "package.json")):  # Its tests may lie beside the code.
            below = shallow_walk(tree, directory, _MOST_FOLDERS)
            places += (at for at in below if nearest(tree, at, "package.json") == directory)
        for place in places:
            files = [
                join(place, name) for name in tree.listing(place) if name.endswith((".js", ".mjs", ".cjs"))
            ]
            tests = [file for file in files if is_named_for_tests(file.removeprefix(directory))]
            if any(b"node:test" in content(tree, file) for file in tests[:5]):
                return Gate(("node", "--test"))
        return None

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        """Return the arguments that repeat a test; none if the command names files, which no option may follow."""
        pairs = zip(("", *call.args), call.args, strict=False)
        names_files = any(
            word[:1] != "-" and not re.fullmatch(TAKE_A_VALUE, before) for before, word in pairs
        )
        if names_files or not call.has("--test"):
            return ()
        # A subtest runs only if its parent does.
        titles = base.as_pattern(base.title_of(case))
        choices = dict.fromkeys((*titles.split(" > "), titles))
        return (f"--test-name-pattern=^({'|'.join(choices)})$", base.path_from(call, case))

    def protect(self, tree: Tree, call: Call) -> Protection:
        return base.protection(tree, call, ("node.config.json",), tests=TESTS)

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        return with_failing_tests(path, content, word, module="node:test", assertions="node:assert")


RUNNER = NodeTest()
