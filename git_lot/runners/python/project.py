"""What a project's files say of its Python tests, before any has run."""

import re
from collections.abc import Collection
from itertools import islice

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import content, is_directory, is_file, join, shallow_walk, text
from git_lot.runners.python.protection import PYTEST_FILES

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile", "noxfile.py")
SAMPLED_FILES, SEARCHED_DIRECTORIES = 20, 500
TEST_SOURCE = rb"def test|TestCase"


def is_beside_the_project(name: str) -> bool:
    """Return True if tests in a top-level folder of this name may be no part of the project's suite."""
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
    """Return some test files, from the first of the usual places that has any."""
    names = tree.listing(directory)
    places = [join(directory, name) for name in ("tests", "test") if name in names]
    if any(name in (*MANIFESTS, *PYTEST_FILES, "requirements.txt") or name.endswith(".py") for name in names):
        places.append(directory)
    for place in places:
        if tests := _tests_below(tree, place):
            return tests
    return []


def manifests_text(tree: Tree, directory: str, without: Collection[str] = ()) -> str:
    """Return what the project's manifests and lists of requirements say, without their comments."""
    names = [
        *tree.listing(directory),
        *(f"requirements/{name}" for name in tree.listing(join(directory, "requirements"))),
    ]
    manifests = [
        name for name in names if name in MANIFESTS or ("requirements" in name and name.endswith(".txt"))
    ]
    texts = (text(tree, join(directory, name)) for name in manifests if name not in without)
    return re.sub(r"(?m)(^|[ \t])#.*", "", "\n".join(texts))


def has_pytest_files(tree: Tree, directory: str) -> bool:
    names = (*PYTEST_FILES, "conftest.py", "tests/conftest.py")
    return any(is_file(tree, join(directory, name)) for name in names)


def is_project(tree: Tree, directory: str) -> bool:
    """Return True if the directory declares a project, which a folder of tests with requirements does not."""
    return any(is_file(tree, join(directory, name)) for name in ("pyproject.toml", "setup.py", "manage.py"))


def is_set_up_for_tests(tree: Tree, directory: str) -> bool:
    has_settings = re.search(r"\[(tool[.:])?pytest\b", manifests_text(tree, directory))
    return bool(has_settings) or has_pytest_files(tree, directory)


def names_pytest(tree: Tree, directory: str, without: Collection[str] = ()) -> bool:
    """Return True if a file, other than those in `without`, shows that the project uses pytest."""
    name = r"pytest(?!_cache|-style)"  # `.pytest_cache` and `flake8-pytest-style` show nothing.
    return has_pytest_files(tree, directory) or bool(
        re.search(name, manifests_text(tree, directory, without))
    )


def is_pytest_only_in_tox(tree: Tree, directory: str) -> bool:
    """Return True if only tox or nox uses pytest. The user's own environment may then lack it and the project."""
    has_settings = "[pytest]" in text(tree, join(directory, "tox.ini"))
    is_named_elsewhere = names_pytest(tree, directory, without=("tox.ini", "noxfile.py"))
    return names_pytest(tree, directory) and not (has_settings or is_named_elsewhere)


def prefers_pytest(tree: Tree, directory: str, tests: list[str]) -> bool:
    """Return True if these sample tests should be run with pytest rather than unittest."""
    if needs_pytest(tree, tests):
        return True
    has_plugins = re.search(r"pytest-(?!cov)", manifests_text(tree, directory))
    may_need_it = has_plugins or len(tests) >= SAMPLED_FILES or is_directory(tree, join(directory, "src"))
    return names_pytest(tree, directory) and bool(may_need_it or not is_pytest_only_in_tox(tree, directory))


def needs_pytest(tree: Tree, tests: list[str]) -> bool:
    """Return True if unittest would miss some of these tests."""
    pytest_style = r"(?m)^(import pytest|from pytest|(async )?def test_|class Test\w*(\(object\))?:)"
    return any(file.endswith("_test.py") or re.search(pytest_style, text(tree, file)) for file in tests)
