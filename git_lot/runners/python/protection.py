"""The paths that are protected for any Python runner: tests, their data, and modules that could stand in."""

from collections.abc import Iterable, Sequence

from git_lot.rules.patterns import below, literal
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_directory, is_file, join, shallow_walk, subdirectories
from git_lot.runners.protecting import is_test_directory
from git_lot.runners.runner import Call

# Where pytest has its settings in files that it shares: the keys of its section, then those of the project's plugins.
SHARED_FILES = {
    "pyproject.toml": (("tool", "pytest"), ("project", "entry-points", "pytest11")),
    "tox.ini": (("pytest",),),
    "setup.cfg": (("tool:pytest",), ("options.entry_points", "pytest11")),
}
PYTEST_NAMES = ("test_*.py", "*_test.py")
PYTEST_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
_SEARCHED_DIRECTORIES = 20


def usual_tests(tree: Tree, directory: str, names: Sequence[str]) -> tuple[str, ...]:
    """Return patterns for the files that count as tests before any run has said which are."""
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
    files = (name for at in shallow_walk(tree, directory, _SEARCHED_DIRECTORIES) for name in tree.listing(at))
    return any(name.startswith("test_") or name == "conftest.py" for name in files)


def fixtures(tree: Tree, call: Call) -> tuple[str, ...]:
    """Return patterns for the directories of tests, with whatever data they hold."""

    def is_for_tests(place: str) -> bool:
        return is_test_directory(place.removeprefix(call.cwd)) and is_directory(tree, place)

    places = list(filter(is_for_tests, (join(call.cwd, word) for word in call.args)))
    places += [at for at in subdirectories(tree, call.cwd) if is_for_tests(at) and _holds_tests(tree, at)]
    # A package's inner `test` or `testing` is often code that it ships, as with `django.test`.
    usual = below(call.cwd, ("tests/", "/test/", "__snapshots__/"))
    return usual + tuple(f"{literal(place)}/" for place in places)


def helpers(directory: str, names: Iterable[str]) -> tuple[str, ...]:
    """Return patterns for the modules beside the tests, where a new one could stand in for the code."""
    return below(directory, ("**/tests/**/*.py", "/test/**/*.py", *(f"!{name}" for name in names)))


def shadows(tree: Tree, directory: str, *modules: str) -> tuple[str, ...]:
    """Return patterns for new files that Python would import in a runner's place, or before it."""
    patterns: list[str] = []
    for root in (directory, join(directory, "src")):
        names = tree.listing(root)
        absent = [module for module in modules if module not in names]
        patterns += below(root, [f"/{module}{end}" for module in absent for end in (".py", ".pyc", "/")])
    startup = [f"{name}customize{end}" for name in ("site", "user") for end in (".py", ".pyc", "/")]
    return (*patterns, *below(directory, startup))
