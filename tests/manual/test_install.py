"""Each installer with each kind of source, outside the checkout."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support import BROKEN_CALC, CALC

from git_lot.cli.words import COMMANDS

pytestmark = pytest.mark.needs("man", "mandoc")

SUITE = """\
import unittest

from calc import add


class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)
"""


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("installers")


@pytest.fixture
def install(build, shared, project, user_bin, home, monkeypatch):
    def with_pip(source):
        venv = build.install_with_pip(source, home / "my venv")
        monkeypatch.setenv("PATH", str(venv / "bin"), prepend=os.pathsep)

    def with_pipx(source):
        env = {name: value for name, value in os.environ.items() if not name.startswith("PIPX_")}
        env |= {"PIPX_SHARED_LIBS": str(shared / "pipx"), "PIPX_DEFAULT_BACKEND": "pip", **build.offline}
        env["PIPX_HOME"] = str(home / "Library/Application Support/pipx")  # as on macOS
        project.run(sys.executable, "-m", "pipx", "install", build.sources[source], env=env, cwd=home)

    def with_uv(source):
        env = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
        options = ("--no-index", "--find-links", build.wheels, "--cache-dir", shared / "uv")
        uv = (sys.executable, "-m", "uv", "tool", "install", "--python", sys.executable)
        project.run(*uv, *options, build.sources[source], env=env, cwd=home)

    return {"pip": with_pip, "pipx": with_pipx, "uv": with_uv}


def page_of(project, *words):
    return re.sub(r".\x08", "", project.git(*words)).split()[0]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "archive", "git"])
@pytest.mark.parametrize("installer", ["pip", "pipx", "uv"])
def test_installs_and_lands(install, installer, source, project, home, user_bin):
    install[installer](source)
    for program in ("git-lot", *(f"git-lot-{name}" for name in COMMANDS)):
        assert Path(shutil.which(program)).is_relative_to(home)
    (user_bin / "python3").symlink_to(os.path.realpath(sys.executable))
    project.publish({".gitignore": "__pycache__/\n", "calc.py": CALC, "test_calc.py": SUITE})

    project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")
    tree = project.write({"calc.py": CALC + "# Adds.\n"}).passes("verify")["tree"]
    project.run("git-lot-done", "-m", "Say what it does")
    project.passes("land")
    assert project.remote.git("rev-parse", "main^{tree}") == tree

    if installer == "uv":
        project.passes("setup")
    assert page_of(project, "lot", "--help") == page_of(project, "help", "lot") == "GIT-LOT(1)"
    assert page_of(project, "help", "lot-verify") == "GIT-LOT-VERIFY(1)"
    assert page_of(project, "help", "git-lot-contract") == "GIT-LOT-CONTRACT(5)"
    assert {item["state"] for item in project.passes("setup")["files"]} <= {"linked", "present"}


@pytest.mark.slow
def test_pip_compiles_the_modules(venv):
    package = next(venv.glob("lib/*/site-packages/git_lot"))
    modules = list(package.rglob("*.py"))
    assert modules
    assert [path for path in modules if not any(path.parent.glob(f"__pycache__/{path.stem}.*"))] == []


@pytest.mark.slow
def test_the_wheel_has_every_file_of_the_package(build):
    root = Path(build.sources["wheel"]).parents[1] / "source"
    wanted = {str(path.relative_to(root)) for path in root.glob("git_lot/**/*") if path.is_file()}
    with zipfile.ZipFile(build.sources["wheel"]) as wheel:
        shipped = {name for name in wheel.namelist() if name.startswith("git_lot/")}
    assert shipped == wanted
