"""How a Django project or reusable app runs its tests."""

import posixpath
import re

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_directory, is_file, join, subdirectories, text
from git_lot.runners.python import project
from git_lot.runners.steps import Step, own_test_steps
from git_lot.runners.wrappers.scripts import script_of

SETTINGS = (
    r"""(?:DJANGO_SETTINGS_MODULE["']?\s*[=,]|--ds[= ]|--settings[= ])\s*["']?([A-Za-z_][\w.]*)(?![\w.{$(])"""
)
OWN_SCRIPTS = ("runtests.py", "run_tests.py", "tests/runtests.py", "tests/run_tests.py")
USUAL_SETTINGS = ("tests.settings", "tests.test_settings", "test_settings")


def _is_module(tree: Tree, directory: str, module: str) -> bool:
    path = join(directory, module.replace(".", "/"))
    return is_file(tree, f"{path}.py") or is_directory(tree, path)


def named_settings(tree: Tree, directory: str, files: tuple[str, ...] = ("tox.ini", "Makefile")) -> str:
    """Return the first settings module that these files name, and that can be imported from the directory."""
    named = (name for file in files for name in re.findall(SETTINGS, text(tree, join(directory, file))))
    return next((name for name in named if _is_module(tree, directory, name)), "")


def _settings_option(module: str) -> tuple[str, ...]:
    return (f"--settings={module}",) if module else ()


def _relative(path: str, directory: str) -> str:
    return posixpath.relpath(path or ".", directory or ".")


def _from_own_command(tree: Tree, directory: str, step: Step) -> Gate | None:
    """Return the step as a gate, with only its settings and apps. Other options serve CI or another database."""
    if step.runner != "unittest" or step.call.program == "unittest":
        return None
    script, cwd = script_of(tree, step.command), step.call.cwd
    settings = (name for name in step.call.values("--settings") if _is_module(tree, cwd, name))
    option = _settings_option(next(settings, "") or named_settings(tree, directory))
    if not (script or option):
        return None
    start = (_relative(script[0], cwd),) if script else ("-m", "django")
    apps = [
        word for word in step.call.args[1:] if word.isidentifier() and is_directory(tree, join(cwd, word))
    ]
    return Gate(("python3", *start, "test", *apps, *option), cwd=_relative(cwd, directory))


def _from_own_commands(tree: Tree, directory: str) -> Gate | None:
    gates = (_from_own_command(tree, directory, step) for step in own_test_steps(tree, directory))
    return next(filter(None, gates), None)


def _from_own_script(tree: Tree, directory: str) -> Gate | None:
    for name in OWN_SCRIPTS:
        source = text(tree, join(directory, name))
        if "django" in source and "pytest" not in source:
            # Whichever way it calls Django, the tests go through unittest.
            return Gate(("python3", name), runner="unittest")
    return None


def _from_manage_py(tree: Tree, directory: str) -> Gate | None:
    for place in (directory, *subdirectories(tree, directory)):
        name = place.removeprefix(directory).lstrip("/")
        if project.is_beside_the_project(name) or "django" not in text(tree, join(place, "manage.py")):
            continue
        if project.sample_tests(tree, place):
            option = _settings_option(named_settings(tree, place))
            return Gate(("python3", "manage.py", "test", *option), cwd=name)
    return None


def _from_settings(tree: Tree, directory: str) -> Gate | None:
    for module in USUAL_SETTINGS:
        if "INSTALLED_APPS" in text(tree, join(directory, f"{module.replace('.', '/')}.py")):
            return Gate(("python3", "-m", "django", "test", *_settings_option(module)))
    return None


def detect(tree: Tree, directory: str) -> Gate | None:
    """Return a gate for Django's own runner, unless the project uses pytest. Its `cwd` is from the directory."""
    manifests = project.manifests_text(tree, directory).lower()
    if "django" not in manifests and not is_file(tree, join(directory, "manage.py")):
        return None
    if re.search(r"pytest.django", manifests) or project.has_pytest_files(tree, directory):
        return None
    ways = (_from_own_commands, _from_own_script, _from_manage_py, _from_settings)
    gate = next(filter(None, (way(tree, directory) for way in ways)), None)
    has_pytest = gate and project.names_pytest(tree, directory)
    return None if has_pytest and project.needs_pytest(tree, project.sample_tests(tree, directory)) else gate
