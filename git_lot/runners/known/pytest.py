"""pytest, through a plugin: its JUnit report hides deselection, an early exit and the kind of a failure."""

import os
import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners import python
from git_lot.runners.journal import follow_journals, read_journals
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.manifests import content, is_directory, join, setting, shallow_walk, text, upwards
from git_lot.runners.protecting import around, manifest_keys
from git_lot.runners.pytest_config import SHARED_FILES
from git_lot.runners.runner import Call, Runner

TEST_NAMES = ("test_*.py", "*_test.py")
OWN_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
# A plugin that an entry point names is loaded once the project is installed, as tox does.
KEYWORD = r"[\w:+.\[\]-]+"  # what an expression for `-k` can hold
WORKFLOWS = ".github/workflows"
WORKFLOW_CALL = r"(?m)(?:^ *|run: | -m | run )pytest(?: |$)(.*)"


def _settings_option(tree: Tree, directory: str) -> tuple[str, ...]:
    """pytest-django needs a settings module, which a project may name only in tox, make or manage.py."""
    if not re.search(r"pytest.django", python.manifests_text(tree, directory)):
        return ()
    told = [text(tree, join(directory, name)) for name in (*OWN_FILES, "conftest.py", "tests/conftest.py")]
    told += [str(setting(tree, join(directory, name), *keys[0])) for name, keys in SHARED_FILES.items()]
    if re.search(r"DJANGO_SETTINGS_MODULE|--ds\b|settings\.configure\(", "\n".join(told)):
        return ()
    from git_lot.runners.django import named_settings

    module = named_settings(
        tree, directory, ("tox.ini", "Makefile", "noxfile.py", "pyproject.toml", "manage.py")
    )
    return (f"--ds={module}",) if module else ()


def _holds_tests(tree: Tree, directory: str) -> bool:
    return any(python.has_test_file(tree, at) for at in shallow_walk(tree, directory, python.SAMPLED_FILES))


def _own_arguments(tree: Tree, directory: str) -> list[str]:
    """What make, tox and the workflows give to pytest: one text for each call."""
    from git_lot.runners.steps import own_test_steps

    found = [" ".join(step.call.args) for step in own_test_steps(tree, directory) if step.runner == "pytest"]
    for name in [] if directory else tree.listing(WORKFLOWS):
        found += re.findall(WORKFLOW_CALL, text(tree, join(WORKFLOWS, name)))
    return found


def _named_by_own_commands(tree: Tree, directory: str) -> set[str]:
    """The top-level folders that the project gives to pytest; none if it ever lets it look everywhere."""
    named: set[str] = set()
    for arguments in _own_arguments(tree, directory):
        words = re.sub(r"--(cov|ignore) +[^\s-]\S*", "", arguments).split()
        folders = {join("", word).partition("/")[0] for word in words}
        if "" in folders or folders.isdisjoint(tree.listing(directory)):
            return set()
        named |= folders
    return named


def _ignore_options(tree: Tree, directory: str) -> list[str]:
    """For the examples, benchmarks and the like that hold tests, if the project's own command leaves them out."""
    names = filter(python.is_beside_the_project, tree.listing(directory))
    beside = [name for name in names if _holds_tests(tree, join(directory, name))]
    named = _named_by_own_commands(tree, directory) if beside else set()
    return [f"--ignore={name}" for name in beside if named and name not in named]


def detect(tree: Tree, directory: str) -> Gate | None:
    from git_lot.runners import django  # Not above: what is detected is remembered.

    is_named = python.names_pytest(tree, directory)
    configs = (content(tree, join(directory, name)) for name in (*OWN_FILES, *SHARED_FILES))
    options = []
    if not (is_named and any(b"testpaths" in config for config in configs)):
        tests = python.sample_tests(tree, directory)
        if not tests or not python.prefers_pytest(tree, directory, tests):
            return None
        options = _ignore_options(tree, directory)
    if django.detect(tree, directory):
        return None
    if is_directory(tree, join(directory, "src")) and python.is_pytest_only_in_tox(tree, directory):
        options += ["-o", "pythonpath=src"]
    # With `-m`, a flat layout can be imported without being installed.
    return Gate(("python3", "-m", "pytest", *_settings_option(tree, directory), *options))


def recognises(call: Call) -> bool:
    return not call.has("--version", "--help", "--collect-only", "--co")


def protect(tree: Tree, call: Call) -> Protection:
    tests = python.usual_tests(tree, call.cwd, TEST_NAMES)
    harness = (
        *python.helpers(call.cwd, TEST_NAMES),
        *around(call.cwd, ("conftest.py", *OWN_FILES)),
        *below(call.cwd, ("/*-info/entry_points.txt",)),
        *python.shadows(tree, call.cwd, "pytest", "_pytest", "pluggy", "unittest"),
    )
    manifests = (manifest_keys(name, around(call.cwd, (name,)), *keys) for name, keys in SHARED_FILES.items())
    return Protection(tests, python.fixtures(tree, call), harness, tuple(manifests))


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    python.instrument_python(launch, calls)
    launch.add_python_module(INJECTED / "git_lot_observer.py")
    launch.add_python_module(INJECTED / "git_lot_tasks.py")
    # The tree comes first on the import path, so the plugin has a name that no file there can have.
    plugin = f"git_lot_pytest_{os.urandom(6).hex()}"
    launch.add_python_module(INJECTED / "git_lot_pytest.py", name=plugin)
    launch.prepend("PYTEST_PLUGINS", plugin, ",")


def with_failing_tests(path: str, content: bytes, word: str) -> bytes | None:
    from git_lot.runners.python_failing_tests import for_pytest

    return for_pytest(content, word) if path.endswith(".py") else None


def arguments_for(case: Case, call: Call) -> tuple[str, ...]:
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


RUNNER = Runner(
    recognises,
    protect,
    instrument,
    partial(read_journals, "pytest"),
    detect,
    observe=partial(python.observe, "pytest"),
    tests_in_code=python.TESTS_IN_CODE,
    with_failing_tests=with_failing_tests,
    can_be_watched=True,
    follow=partial(follow_journals, "pytest"),
    can_list=True,
    can_ignore_failures=True,
    can_split=True,
    can_stop=True,
    changed=python.changed,
    arguments_for=arguments_for,
)
