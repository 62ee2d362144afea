"""The command that runs a Python project's tests, where no contract names one."""

import posixpath
import re

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_directory, is_file, join, setting, shallow_walk, text, upwards
from git_lot.runners.python import django, project
from git_lot.runners.python.protection import PYTEST_FILES, SHARED_FILES
from git_lot.runners.steps import own_test_steps

WORKFLOWS = ".github/workflows"
WORKFLOW_CALL = r"(?m)(?:^ *|run: | -m | run )pytest(?: |$)(.*)"


def _settings_option(tree: Tree, directory: str) -> tuple[str, ...]:
    """Return the `--ds` that pytest-django needs if the settings are named only in tox, make or manage.py."""
    if not re.search(r"pytest.django", project.manifests_text(tree, directory)):
        return ()
    told = [text(tree, join(directory, name)) for name in (*PYTEST_FILES, "conftest.py", "tests/conftest.py")]
    told += [str(setting(tree, join(directory, name), *keys[0])) for name, keys in SHARED_FILES.items()]
    if re.search(r"DJANGO_SETTINGS_MODULE|--ds\b|settings\.configure\(", "\n".join(told)):
        return ()
    module = django.named_settings(
        tree, directory, ("tox.ini", "Makefile", "noxfile.py", "pyproject.toml", "manage.py")
    )
    return (f"--ds={module}",) if module else ()


def _holds_tests(tree: Tree, directory: str) -> bool:
    return any(project.has_test_file(tree, at) for at in shallow_walk(tree, directory, project.SAMPLED_FILES))


def tested_members(tree: Tree, root: str, projects: list[str]) -> list[str]:
    """Return the projects that have tests. Return none if the root has tests too, or is set up to run theirs."""
    members = [at for at in projects if project.is_project(tree, at)]
    if not members or project.is_set_up_for_tests(tree, root):
        return []
    if any(step.runner and step.call.cwd == root for step in own_test_steps(tree, root)):
        return []
    tested = (at for at in shallow_walk(tree, root) if project.has_test_file(tree, at))
    owners = sorted({next((above for above in upwards(at) if above in members), root) for at in tested})
    is_left_to_root = project.names_pytest(tree, root) and not any(
        project.names_pytest(tree, at) for at in owners
    )
    return [] if root in owners or is_left_to_root else owners


def _own_arguments(tree: Tree, directory: str) -> list[str]:
    """Return what make, tox and the workflows give to pytest: one text for each call."""
    found = [" ".join(step.call.args) for step in own_test_steps(tree, directory) if step.runner == "pytest"]
    for name in [] if directory else tree.listing(WORKFLOWS):
        found += re.findall(WORKFLOW_CALL, text(tree, join(WORKFLOWS, name)))
    return found


def _named_by_own_commands(tree: Tree, directory: str) -> set[str]:
    """Return the top-level folders that the project gives to pytest; none if it ever lets it look everywhere."""
    named: set[str] = set()
    for arguments in _own_arguments(tree, directory):
        words = re.sub(r"--(cov|ignore) +[^\s-]\S*", "", arguments).split()
        folders = {join("", word).partition("/")[0] for word in words}
        if "" in folders or folders.isdisjoint(tree.listing(directory)):
            return set()
        named |= folders
    return named


def _ignore_options(tree: Tree, directory: str) -> list[str]:
    """Return an `--ignore` for each folder of examples or the like whose tests the project's own command skips."""
    names = filter(project.is_beside_the_project, tree.listing(directory))
    beside = [name for name in names if _holds_tests(tree, join(directory, name))]
    named = _named_by_own_commands(tree, directory) if beside else set()
    return [f"--ignore={name}" for name in beside if named and name not in named]


def detect_pytest(tree: Tree, directory: str) -> Gate | None:
    is_named = project.names_pytest(tree, directory)
    configs = (text(tree, join(directory, name)) for name in (*PYTEST_FILES, *SHARED_FILES))
    options = []
    if not (is_named and any("testpaths" in config for config in configs)):
        tests = project.sample_tests(tree, directory)
        if not tests or not project.prefers_pytest(tree, directory, tests):
            return None
        options = _ignore_options(tree, directory)
    if django.detect(tree, directory):
        return None
    if is_directory(tree, join(directory, "src")) and project.is_pytest_only_in_tox(tree, directory):
        options += ["-o", "pythonpath=src"]
    # With `-m`, a flat layout can be imported without being installed.
    return Gate(("python3", "-m", "pytest", *_settings_option(tree, directory), *options))


def detect_unittest(tree: Tree, directory: str) -> Gate | None:
    if gate := django.detect(tree, directory):
        return gate
    tests = project.sample_tests(tree, directory)
    if not tests or project.prefers_pytest(tree, directory, tests):
        return None
    # Discovery enters packages only, so it starts from the deepest directory that is none.
    start = next(
        at
        for at in upwards(posixpath.dirname(tests[0]))
        if at == directory or not is_file(tree, join(at, "__init__.py"))
    )
    options = () if start == directory else ("-s", start.removeprefix(directory).lstrip("/"))
    return Gate(("python3", "-m", "unittest", "discover", *options))
