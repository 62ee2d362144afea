"""What the Python runners share: where tests lie, and getting our modules into the gate's Pythons."""

import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import to_builtins

from git_lot.rules.patterns import below, literal
from git_lot.rules.protection import ProtectedPart, Role
from git_lot.rules.reports import Footprint, Selection
from git_lot.rules.trees import Tree
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.manifests import content, is_directory, is_file, join, shallow_walk, subdirectories, text
from git_lot.runners.protecting import is_test_directory
from git_lot.runners.runner import Call

if TYPE_CHECKING:
    from git_lot.runners.reach import Changed, Edit, Reach

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile", "noxfile.py")
SAMPLED_FILES, SEARCHED_DIRECTORIES = 20, 60
TEST_SOURCE = rb"def test|TestCase"


def is_beside_the_project(name: str) -> bool:
    """Whether tests in a top-level folder of this name may be no part of the project's suite."""
    return bool(
        re.match(r"(examples?|samples?|demos?|docs?|bench\w*|scripts|tools|vendor|third_party)(\b|_)", name)
    )


def _is_test_name(name: str) -> bool:
    return name.endswith("_test.py") or (name.startswith("test") and name.endswith(".py"))


def has_test_file(tree: Tree, directory: str) -> bool:
    names = filter(_is_test_name, tree.listing(directory))
    return any(re.search(TEST_SOURCE, content(tree, join(directory, name))) for name in names)


def _tests_below(tree: Tree, place: str) -> list[str]:
    files = (
        join(at, name)
        for at in shallow_walk(tree, place, SEARCHED_DIRECTORIES)
        for name in tree.listing(at)
        if _is_test_name(name)
    )
    sample = islice(files, SAMPLED_FILES)
    return [file for file in sample if re.search(TEST_SOURCE, content(tree, file))]


def sample_tests(tree: Tree, directory: str) -> list[str]:
    """Some test files, from the first of the usual places that has any."""
    names = tree.listing(directory)
    places = [join(directory, name) for name in ("tests", "test") if name in names]
    if any(name in MANIFESTS or name.endswith(".py") for name in names):
        places.append(directory)
    for place in places:
        if tests := _tests_below(tree, place):
            return tests
    return []


def manifests_text(tree: Tree, directory: str, without: Collection[str] = ()) -> str:
    """What the project's manifests and lists of requirements say, without their comments."""
    names = [
        *tree.listing(directory),
        *(f"requirements/{name}" for name in tree.listing(join(directory, "requirements"))),
    ]
    manifests = [
        name for name in names if name in MANIFESTS or ("requirements" in name and name.endswith(".txt"))
    ]
    return re.sub(
        r"(?m)(^|[ \t])#.*",
        "",
        "\n".join(text(tree, join(directory, name)) for name in manifests if name not in without),
    )


def has_pytest_files(tree: Tree, directory: str) -> bool:
    names = (name.lstrip(".") for name in tree.listing(directory))
    return any(name in ("pytest.ini", "pytest.toml", "conftest.py") for name in names) or is_file(
        tree, join(directory, "tests/conftest.py")
    )


def names_pytest(tree: Tree, directory: str, without: Collection[str] = ()) -> bool:
    """`.pytest_cache` and `flake8-pytest-style` do not count, nor the files in `without`."""
    return has_pytest_files(tree, directory) or bool(
        re.search(r"pytest(?!_cache|-style)", manifests_text(tree, directory, without))
    )


def is_pytest_only_in_tox(tree: Tree, directory: str) -> bool:
    """Then the user's own environment may have neither pytest nor the project."""
    has_settings = "[pytest]" in text(tree, join(directory, "tox.ini"))
    is_named_elsewhere = names_pytest(tree, directory, without=("tox.ini", "noxfile.py"))
    return names_pytest(tree, directory) and not (has_settings or is_named_elsewhere)


def prefers_pytest(tree: Tree, directory: str, tests: list[str]) -> bool:
    """`tests` are those of `sample_tests`."""
    if needs_pytest(tree, tests):
        return True
    has_plugins = re.search(r"pytest-(?!cov)", manifests_text(tree, directory))
    may_need_it = has_plugins or len(tests) >= SAMPLED_FILES or is_directory(tree, join(directory, "src"))
    return names_pytest(tree, directory) and bool(may_need_it or not is_pytest_only_in_tox(tree, directory))


def needs_pytest(tree: Tree, tests: list[str]) -> bool:
    """Whether unittest would miss some of these tests."""
    sources = [text(tree, file) for file in tests]
    return any(
        re.search(r"(?m)^(import pytest|from pytest|(async )?def test_|class Test\w*(\(object\))?:)", source)
        for source in sources
    ) or any(file.endswith("_test.py") for file in tests)


def usual_tests(tree: Tree, directory: str, names: Sequence[str]) -> tuple[str, ...]:
    """The files that count as tests before any run has said which are."""
    if tree.listing(directory).keys().isdisjoint(("tests", "test")):
        return below(directory, names)
    # Where the tests are kept apart, a `package/test_utils.py` is code unless a run collects it.
    packages = [at for at in subdirectories(tree, directory) if is_file(tree, join(at, "__init__.py"))]
    patterns = list(below(directory, names))
    for place in (join(directory, "src"), *packages):
        if not is_test_directory(place.removeprefix(directory)):
            patterns += below(place, ("!*.py", *(f"**/tests/**/{name}" for name in names)))
    return tuple(patterns)


def _holds_tests(tree: Tree, directory: str) -> bool:
    files = (name for at in shallow_walk(tree, directory, SAMPLED_FILES) for name in tree.listing(at))
    return any(name.startswith("test_") or name == "conftest.py" for name in files)


def fixtures(tree: Tree, call: Call) -> tuple[str, ...]:
    """The directories of tests, with whatever data they hold."""

    def is_for_tests(place: str) -> bool:
        return is_test_directory(place.removeprefix(call.cwd)) and is_directory(tree, place)

    places = list(filter(is_for_tests, (join(call.cwd, word) for word in call.args)))
    places += [at for at in subdirectories(tree, call.cwd) if is_for_tests(at) and _holds_tests(tree, at)]
    # A package's inner `test` or `testing` is often code that it ships, as with `django.test`.
    usual = below(call.cwd, ("tests/", "/test/", "__snapshots__/"))
    return usual + tuple(f"{literal(place)}/" for place in places)


def helpers(directory: str, names: Iterable[str]) -> tuple[str, ...]:
    """Modules beside the tests, which are on the import path: a new one could stand in for the code."""
    return below(directory, ("**/tests/**/*.py", "/test/**/*.py", *(f"!{name}" for name in names)))


def shadows(tree: Tree, directory: str, *modules: str) -> tuple[str, ...]:
    """Files that Python would import in a runner's place, or before it. One that the base has is its code."""
    patterns: list[str] = []
    for root in (directory, join(directory, "src")):
        names = tree.listing(root)
        absent = [module for module in modules if module not in names]
        patterns += below(root, [f"/{module}{end}" for module in absent for end in (".py", ".pyc", "/")])
    startup = [f"{name}customize{end}" for name in ("site", "user") for end in (".py", ".pyc", "/")]
    return (*patterns, *below(directory, startup))


def _names_by_file(only: Sequence[Selection]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for selection in only:
        names.setdefault(selection.file, []).extend(selection.names)
    return names | {selection.file: [] for selection in only if not selection.names}


def instrument_python(launch: Launch, calls: Sequence[Call]) -> None:
    directory = launch.scratch / "python"
    if (directory / "roots").exists():
        return
    launch.add_python_module(INJECTED / "git_lot_modules.py", at_startup=True)
    launch.add_python_module(INJECTED / "git_lot_calls.py", at_startup=True)
    launch.add_python_module(INJECTED / "git_lot_journal.py")
    launch.add_python_module(INJECTED / "git_lot_selection.py")
    launch.add_python_module(INJECTED / "git_lot_failures.py")
    launch.add_python_module(INJECTED / "git_lot_reach.py")
    (directory / "roots").write_bytes(os.fsencode("\0".join(launch.roots)))
    if launch.task.is_for_advice:
        (directory / "profile").touch()
    wrappers = [wrapper for call in calls for wrapper in call.via]
    task = launch.task_for_hooks() | {"only": _names_by_file(launch.task.only), "is_whole_gate": not wrappers}
    (directory / "task.json").write_text(json.dumps(to_builtins(task)))
    if wrappers:
        launch.add_python_module(INJECTED / "git_lot_children.py", at_startup=True)
        # For a tox that ignores PYTHONPATH itself, as pipx's does.
        for section in ("testenv", "env_run_base", "tool.tox.env_run_base"):
            launch.prepend("TOX_OVERRIDE", f"{section}.pass_env+=PYTHONPATH,PYTEST_PLUGINS", ";")
    if any("PYTHONPATH" in wrapper for wrapper in wrappers):
        import shutil

        for program in ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry"):
            if shutil.which(program, path=launch.env.get("PATH")):
                launch.add_shim(program, (INJECTED / "python.sh").read_text())


# These import on demand, since a run that is reused needs none of them.
def observe(runner: str, launch: Launch) -> Footprint:
    from git_lot.runners.python_footprint import read_footprint

    return read_footprint(runner, launch)


def changed(record: "Reach", edit: "Edit") -> "Changed | None":
    from git_lot.runners import python_changes

    return python_changes.changed(record, edit)


def _split(source: bytes) -> tuple[object, object]:
    from git_lot.runners.python_source import split_tests

    return split_tests(source)


def _restore(base: bytes, candidate: bytes) -> bytes:
    from git_lot.runners.python_source import restore_tests

    return restore_tests(base, candidate)


TESTS_IN_CODE = ProtectedPart((), _split, _restore, Role.TEST, serves_other_files=False)
