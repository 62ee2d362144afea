"""unittest, through a hook on its text runner, since it has no machine-readable report."""

import posixpath
from collections.abc import Sequence

from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.python import protection
from git_lot.runners.python.base import PythonRunner
from git_lot.runners.python.hooks import install_at_startup, instrument_python
from git_lot.runners.runner import Call, Repeats

# Narrower than unittest's `test*.py`, which also takes in `testing.py` and `testcases.py`.
TEST_NAMES = ("test_*.py", "test.py", "tests.py", "tests_*.py", "test[A-Z]*.py")


class Unittest(PythonRunner, Repeats):
    name = "unittest"

    def recognises(self, call: Call) -> bool:
        return call.program == "unittest" or (call.args[:1] == ("test",))

    def protect(self, tree: Tree, call: Call) -> Protection:
        modules = ("unittest",) if call.program == "unittest" else ("unittest", "django")
        harness = (*protection.helpers(call.cwd, TEST_NAMES), *protection.shadows(tree, call.cwd, *modules))
        return Protection(
            protection.usual_tests(tree, call.cwd, TEST_NAMES), protection.fixtures(tree, call), harness
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        instrument_python(launch, calls)
        # First, since unittest's own imports may come from the tree.
        install_at_startup(launch, "git_lot_nesting", "git_lot_reach")
        install_at_startup(launch, "git_lot_nesting", "git_lot_unittest")

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        """Return a `-k` option, since discovery takes no test's name. That can't choose a doctest."""
        is_script = not self.recognises(call)
        if not case.file or (is_script and not any("unittest.main(" in text for text in call.via)):
            return ()
        # A script's module is called `__main__`.
        module = (
            "" if is_script else posixpath.basename(case.file.removesuffix(".py").removesuffix("/__init__"))
        )
        name = case.id.removeprefix(f"{case.file}::").replace("[", "[[]")
        return ("-k", f"*{module}.{name}")


RUNNER = Unittest()
