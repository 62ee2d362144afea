"""One build of the project, and one real installation of it, for all of these tests."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
from support import ROOT

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


def call(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, f"{argv}\n{done.stdout}\n{done.stderr}"
    return done.stdout


class Build(NamedTuple):
    sources: dict[str, str]  # what to give an installer
    wheels: Path  # every dependency, so that no install needs the network

    @property
    def offline(self):
        return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.wheels)}

    def install_with_pip(self, source, venv):
        call(sys.executable, "-m", "venv", "--without-pip", venv)
        python = venv / "bin/python"
        call(*PIP, "--python", python, "install", self.sources[source], env=os.environ | self.offline)
        return venv


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    place = tmp_path_factory.mktemp("build")
    source, wheels, dist = place / "source", place / "wheels", place / "dist"
    for name in ("bin", "completions", "git_lot", "man", "schemas"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore", *(path.name for path in ROOT.glob("LICENSE*"))):
        shutil.copy(ROOT / name, source)
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Source"]):
        call("git", *identity, *words, cwd=source, env=env)
    manifest = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needs = [*manifest["project"]["dependencies"], *manifest["build-system"]["requires"], "pip"]
    call(*PIP, "wheel", "--wheel-dir", wheels, *needs)
    # The wheel is made from the source archive, so that what that lacks shows.
    uv = (sys.executable, "-m", "uv", "build", "--no-cache", "--python", sys.executable)
    call(*uv, "--no-index", "--find-links", wheels, "--out-dir", dist, source)
    sources = {"wheel": next(dist.glob("*.whl")), "archive": next(dist.glob("*.tar.gz"))}
    return Build(
        {kind: str(path) for kind, path in sources.items()} | {"git": f"git+{source.as_uri()}"}, wheels
    )


@pytest.fixture(scope="session")
def venv(build, tmp_path_factory):
    return build.install_with_pip("wheel", tmp_path_factory.mktemp("installed") / "venv")


@pytest.fixture
def user_bin(home, monkeypatch):
    """~/.local/bin, on a PATH that has no other git-lot."""
    others = [entry for entry in os.get_exec_path() if not Path(entry, "git-lot").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join([str(home / ".local/bin"), *others]))
    for name in ("MANPATH", "PYTHONPATH", "FPATH", "ZDOTDIR", "BASH_COMPLETION_USER_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MANPAGER", "cat")
    (home / ".local/bin").mkdir(parents=True)
    return home / ".local/bin"


@pytest.fixture
def installed(venv, user_bin):
    """The commands linked into ~/.local/bin and nothing else, as `uv tool install` leaves them."""
    for program in venv.glob("bin/git-lot*"):
        (user_bin / program.name).symlink_to(program)
    return venv
