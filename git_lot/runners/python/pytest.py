"""pytest, through a plugin: its JUnit report hides deselection, an early exit and the kind of a failure."""

import os
import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, upwards
from git_lot.runners.protecting import around, manifest_keys
from git_lot.runners.python import protection
from git_lot.runners.python.base import PythonRunner
from git_lot.runners.python.hooks import INJECTED, hooks_folder, instrument_python
from git_lot.runners.python.protection import PYTEST_FILES, PYTEST_NAMES, SHARED_FILES
from git_lot.runners.runner import Call, Repeats

KEYWORD = r"[\w:+.\[\]-]+"  # what an expression for `-k` can hold


class Pytest(PythonRunner, Repeats):
    name = "pytest"

    def recognises(self, call: Call) -> bool:
        return not call.has("--version", "--help", "--collect-only", "--co")

    def protect(self, tree: Tree, call: Call) -> Protection:
        tests = protection.usual_tests(tree, call.cwd, PYTEST_NAMES)
        harness = (
            *protection.helpers(call.cwd, PYTEST_NAMES),
            *around(call.cwd, ("conftest.py", *PYTEST_FILES)),
            *below(call.cwd, ("/*-info/entry_points.txt",)),
            *protection.shadows(tree, call.cwd, "pytest", "_pytest", "pluggy", "unittest"),
        )
        manifests = (
            manifest_keys(name, around(call.cwd, (name,)), *keys) for name, keys in SHARED_FILES.items()
        )
        return Protection(tests, protection.fixtures(tree, call), harness, tuple(manifests))

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        instrument_python(launch, calls)
        # The tree comes first on the import path, so the plugin has a name that no file there can have.
        plugin = f"git_lot_pytest_{os.urandom(6).hex()}"
        (hooks_folder(launch) / f"{plugin}.py").write_bytes((INJECTED / "git_lot_pytest.py").read_bytes())
        launch.prepend("PYTEST_PLUGINS", plugin, ",")

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        name = case.id.removeprefix(case.file).removeprefix("::")
        function = name.partition("[")[0]
        if re.search(r"<\w+>", name):  # a parameter that differs from run to run
            name = function
        paths = [join(call.cwd, word.partition("::")[0]) for word in call.args if not word.startswith("-")]
        if not any(fnmatchcase(place, path) for path in paths for place in upwards(case.file)):
            file = posixpath.relpath(case.file or ".", call.cwd or ".")
            return ("::".join(filter(None, (f"./{file}" if file.startswith("-") else file, name))),)
        # The call names a path that holds the test, and one more path would only add to that.
        *classes, bare = function.split("::")
        last = bare + name.removeprefix(function)
        words = (posixpath.basename(case.file), *classes, last if re.fullmatch(KEYWORD, last) else bare)
        return ("-k", " and ".join(word for word in words if re.fullmatch(KEYWORD, word)))


RUNNER = Pytest()
