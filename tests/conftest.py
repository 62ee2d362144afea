"""One fixture seals every test: its own HOME, cache and git config, and the installed commands on PATH."""

import os
import signal
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")
from needs import lacking  # noqa: E402
from support import Project  # noqa: E402

GIT_CONFIG = """\
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
[gc]
auto = 0
[maintenance]
auto = false
"""
# Toolchains and their download caches stay where they are when HOME moves.
TOOL_HOMES = {
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "GOCACHE": ".cache/go-build",
    "UV_CACHE_DIR": ".cache/uv",
    "npm_config_cache": ".npm",
}


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    if os.environ.get("CI"):
        return
    for item in items:
        if missing := lacking(item):
            item.add_marker(pytest.mark.skip(f"needs {', '.join(missing)}; see .ci/run"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name, place in TOOL_HOMES.items():
        monkeypatch.setenv(name, os.environ.get(name, str(Path.home() / place)))
    for name in [
        name
        for name in os.environ
        if name.startswith(("GIT_", "XDG_", "SSH_", "GH_", "GITHUB_", "GITEA_", "FORGEJO_"))
    ]:
        monkeypatch.delenv(name)
    for name in (
        "VIRTUAL_ENV",
        "NO_COLOR",
        "FORCE_COLOR",
        "EMAIL",
        "EDITOR",
        "VISUAL",
        "PYTHONDONTWRITEBYTECODE",
        # The hooks of a gate that runs this suite must not reach the gates that its tests run.
        *("PYTHONPATH", "PYTEST_PLUGINS", "NODE_OPTIONS", "TOX_OVERRIDE"),
    ):
        monkeypatch.delenv(name, raising=False)
    home = tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text(GIT_CONFIG)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_LOT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return home


@pytest.fixture
def local(home, git_repo):
    """An empty repository with no remote."""
    return Project(Path(git_repo.workspace).resolve())


@pytest.fixture
def project(local, tmp_path):
    """An empty repository whose `origin` is a bare one; `project.publish(files)` gives it a base."""
    local.git("init", "-q", "--bare", str(tmp_path / "remote.git"))
    local.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    return local


BUBBLEWRAP = pytest.param("bubblewrap", marks=[pytest.mark.slow, pytest.mark.needs("bubblewrap")])


@pytest.fixture(params=["none", BUBBLEWRAP] if sys.platform == "linux" else ["none"])
def sandbox(request, home):
    """Runs the test in each sandbox mode. Asking for bubblewrap by name makes its absence an error."""
    with (home / ".gitconfig").open("a") as config:
        config.write(f"[lot]\nsandbox = {request.param}\n")
    return request.param


@pytest.fixture
def current_git(monkeypatch):
    """Puts a recent git first on PATH, for what 2.39 does not have."""
    programs = Path(__file__).parent.parent / ".tools/current-git/bin"
    assert (programs / "git").exists(), "run: make tools"
    monkeypatch.setenv("PATH", str(programs.resolve()), prepend=os.pathsep)
