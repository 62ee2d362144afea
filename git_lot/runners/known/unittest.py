"""unittest, through a hook on its text runner, since it has no machine-readable report."""

import posixpath
from collections.abc import Sequence
from functools import partial

from git_lot.rules.contract import Gate
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners import python
from git_lot.runners.journal import follow_journals, read_journals
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.manifests import is_file, join, upwards
from git_lot.runners.runner import Call, Runner

# Narrower than unittest's `test*.py`, which also takes in `testing.py` and `testcases.py`.
TEST_NAMES = ("test_*.py", "test.py", "tests.py", "tests_*.py", "test[A-Z]*.py")


def detect(tree: Tree, directory: str) -> Gate | None:
    from git_lot.runners import django  # Not above: what is detected is remembered.

    if gate := django.detect(tree, directory):
        return gate
    tests = python.sample_tests(tree, directory)
    if not tests or python.prefers_pytest(tree, directory, tests):
        return None
    # Discovery enters packages only, so it starts from the deepest directory that is none.
    start = next(
        at
        for at in upwards(posixpath.dirname(tests[0]))
        if at == directory or not is_file(tree, join(at, "__init__.py"))
    )
    options = () if start == directory else ("-s", start.removeprefix(directory).lstrip("/"))
    return Gate(("python3", "-m", "unittest", "discover", *options))


def recognises(call: Call) -> bool:
    return call.program == "unittest" or (call.args[:1] == ("test",))


def protect(tree: Tree, call: Call) -> Protection:
    modules = ("unittest",) if call.program == "unittest" else ("unittest", "django")
    harness = (*python.helpers(call.cwd, TEST_NAMES), *python.shadows(tree, call.cwd, *modules))
    return Protection(python.usual_tests(tree, call.cwd, TEST_NAMES), python.fixtures(tree, call), harness)


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    python.instrument_python(launch, calls)
    launch.add_python_module(INJECTED / "git_lot_suites.py")
    launch.add_python_module(INJECTED / "git_lot_unittest.py", at_startup=True)


def with_failing_tests(path: str, content: bytes, word: str) -> bytes | None:
    from git_lot.runners.python_failing_tests import for_unittest

    return for_unittest(content, word) if path.endswith(".py") else None


def arguments_for(case: Case, call: Call) -> tuple[str, ...]:
    """By `-k`, since discovery takes no test's name. That can't choose a doctest."""
    is_script = not recognises(call)
    if not case.file or (is_script and not any("unittest.main(" in text for text in call.via)):
        return ()
    # A script's module is called `__main__`.
    module = "" if is_script else posixpath.basename(case.file.removesuffix(".py").removesuffix("/__init__"))
    name = case.id.removeprefix(f"{case.file}::").replace("[", "[[]")
    return ("-k", f"*{module}.{name}")


RUNNER = Runner(
    recognises,
    protect,
    instrument,
    partial(read_journals, "unittest"),
    detect,
    observe=partial(python.observe, "unittest"),
    tests_in_code=python.TESTS_IN_CODE,
    with_failing_tests=with_failing_tests,
    can_be_watched=True,
    follow=partial(follow_journals, "unittest"),
    can_list=True,
    can_ignore_failures=True,
    can_split=True,
    can_stop=True,
    changed=python.changed,
    arguments_for=arguments_for,
)
