import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from runners.environments.samples import (
    CHECK_CALC,
    SOURCE,
    assert_loads_the_checkout,
    checked,
    contents,
    install,
    python_project,
    side_commit,
    wheel,
)
from support import BROKEN_CALC, CALC, Project

pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.mark.parametrize(
    ("backend", "source", "flags"),
    [
        pytest.param("hatchling", SOURCE, ["-e"], id="pth"),
        pytest.param("setuptools", "calc/__init__.py", ["-e"], id="finder"),
        pytest.param("hatchling", SOURCE, [], id="not-editable"),
    ],
)
@pytest.mark.slow
def test_an_installed_project_is_loaded_from_the_checkout(project, backend, source, flags):
    # With no variables at all, only what we put in the virtualenv itself can help.
    body = f"set -e\npython -P -c '{CHECK_CALC}'\nenv -i .venv/bin/python -I -c '{CHECK_CALC}'"
    project.publish(python_project(body, backend, source=source))
    install(project, *flags, ".")
    project.stops("exit-status", "verify", "--commit", side_commit(project, {source: None}))
    assert_loads_the_checkout(project, source)


@pytest.mark.slow
def test_an_installed_copy_is_not_loaded_by_a_python_with_no_variables(project):
    project.publish(python_project(f"env -i .venv/bin/python -I -c '{CHECK_CALC}'"))
    install(project, ".")
    assert_loads_the_checkout(project)


def test_a_borrowed_script_starts_the_borrowed_python(project, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_LOT_CACHE_DIR", str(tmp_path / "a cache"))
    project.publish(python_project() | {".lot/contract.toml": '[gates.check]\nrun = "checker"\n'})
    install(project, "-e", ".", wheel(tmp_path, "checker", 1))
    assert_loads_the_checkout(project)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["activated", "on-path", "linked"])
def test_a_virtualenv_outside_the_workspace(project, tmp_path, monkeypatch, how):
    body = f"set -e\npython -P -c '{CHECK_CALC}'\nrm -r \"$VIRTUAL_ENV\"/lib/*/site-packages/calc-*"
    project.publish(python_project(body) | {".gitignore": ".venv\n"})
    outside = tmp_path / "outside"
    install(project, "-e", ".", at=outside)
    before = contents(outside)
    if how == "activated":
        monkeypatch.setenv("VIRTUAL_ENV", str(outside))
    elif how == "on-path":
        monkeypatch.setenv("PATH", str(outside / "bin"), prepend=os.pathsep)
    else:
        (project / ".venv").symlink_to(outside)
    assert_loads_the_checkout(project)
    assert contents(outside) == before


@pytest.mark.slow
def test_a_virtualenv_that_has_another_clone_installed(project, tmp_path, monkeypatch):
    project.publish(python_project())
    project.git("clone", "-q", ".", str(tmp_path / "other"))
    other = Project(tmp_path / "other")
    install(other, "-e", ".")
    monkeypatch.setenv("VIRTUAL_ENV", str(other / ".venv"))
    assert_loads_the_checkout(project)


@pytest.mark.slow
def test_a_linked_worktree_borrows_from_the_main_one(project, tmp_path):
    project.publish(python_project())
    install(project, "-e", ".")
    project.git("worktree", "add", "-q", "-b", "side", str(tmp_path / "linked"))
    linked = Project(tmp_path / "linked")
    assert project.write({"a.txt": "same\n"}).passes("verify").ran
    assert not linked.write({"a.txt": "same\n"}).passes("verify").ran
    linked.write({SOURCE: BROKEN_CALC}).stops("exit-status", "verify")


def test_a_package_with_its_own_virtualenv(project):
    files = python_project()
    contract = '[gates.check]\ncwd = "api"\nrun = "python -P -c \'' + CHECK_CALC + "'\"\n"
    moved = {f"api/{name}": files.pop(name) for name in ("pyproject.toml", SOURCE)}
    project.publish(files | moved | {".lot/contract.toml": contract})
    install(project)
    install(Project(project / "api"), "-e", ".")
    assert_loads_the_checkout(project, f"api/{SOURCE}")


def user_site(project):
    """Where a Python that is no virtualenv has packages for this HOME."""
    python = os.path.realpath(sys.executable)
    site = Path(project.run(python, "-c", "import site; print(site.getusersitepackages())").stdout.strip())
    return python, site


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["-e"], []], ids=["editable", "not-editable"])
def test_a_python_that_is_no_virtualenv(project, flags):
    python, site = user_site(project)
    project.publish(python_project(f"{python} -P -c '{CHECK_CALC}'"))
    project.run("uv", "pip", "install", "-q", "--target", str(site), *flags, ".")
    project.stops("exit-status", "verify", "--commit", side_commit(project, {SOURCE: None}))
    assert_loads_the_checkout(project)


@pytest.mark.slow
def test_pip_leaves_a_python_that_is_no_virtualenv_alone(project, tmp_path):
    python, site = user_site(project)
    project.run("uv", "pip", "install", "-q", "--target", str(site), wheel(tmp_path, "extra", 1))
    pip = Path(find_spec("pip").origin).with_name("__pip-runner__.py")
    body = f"""
        set -e
        {python} {pip} install --no-index {wheel(tmp_path, "extra", 2)}
        {python} -c 'import extra; assert extra.VERSION == 2 and "{tmp_path}" in extra.__file__'
    """
    project.publish(checked(body))
    before = contents(site)
    project.write({"a.txt": "two\n"}).passes("verify")
    assert contents(site) == before


def test_a_recipe_that_names_the_workspace_does_not_get_its_code(project):
    project.publish(checked(f"python -P -c 'import sys; sys.path.append(\"{project.root}\"); {CHECK_CALC}'"))
    project.publish({"calc.py": CALC})
    project.stops("exit-status", "verify", "--commit", side_commit(project, {"calc.py": BROKEN_CALC}))


def test_the_runners_hooks_survive_a_recipe_that_resets_pythonpath(project):
    test = f"import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        {CHECK_CALC}\n"
    files = python_project("PYTHONPATH=src python -m unittest test_calc", gate='runner = "unittest"')
    project.publish(files | {"test_calc.py": test})
    install(project)
    answer = project.write({"a.txt": "two\n"}).passes("verify")
    assert answer["gates"][0]["tests"]["passed"] == 1


@pytest.mark.slow
def test_installers_and_vandals_leave_the_users_virtualenv_and_the_next_run_alone(project, tmp_path):
    body = f"""
        set -e
        uv run python -P -c '{CHECK_CALC}; import kept; assert kept.VERSION == 1'
        python -c 'import extra' && exit 1
        python -m pip install -q --no-index {wheel(tmp_path, "extra", 1)}
        extra
        uv pip install -q -p .venv .
        python -P -c 'import calc; assert "site-packages" in calc.__file__'
        cd .venv/lib/*/site-packages
        echo 'VERSION = 0' > kept.py
        rm -r pip/_internal/cli
        chmod 500 pip
    """
    project.publish(python_project(body))
    install(project, "-e", ".", "pip", wheel(tmp_path, "kept", 1))
    before = contents(project / ".venv")
    for text in ("two\n", "three\n"):
        project.write({"a.txt": text}).passes("verify")
    assert contents(project / ".venv") == before


def test_an_activated_virtualenv_deep_in_the_workspace(project, monkeypatch):
    project.publish(python_project())
    install(project, "-e", ".", at=".direnv/pythons/3")
    monkeypatch.setenv("VIRTUAL_ENV", str(project / ".direnv/pythons/3"))
    assert_loads_the_checkout(project)


@pytest.mark.needs("bubblewrap", "git-lfs", "ssh-keygen")
def test_setup_py_develop_keeps_its_metadata(project):
    setup = "import setuptools; setuptools.setup(name='calc', version='1', package_dir={'': 'src'})"
    body = f"python -P -c '{CHECK_CALC}; import importlib.metadata as m; m.version(\"calc\")'"
    project.publish(checked(body) | {"setup.py": setup, SOURCE: CALC})
    install(project, "setuptools<70")
    project.run(".venv/bin/python", "setup.py", "develop")
    assert_loads_the_checkout(project)
