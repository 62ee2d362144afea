"""A detected gate that can't start here gives way to the project's other command."""

import pytest
from runners.direct import Files
from support import Project, script

from git_lot.runners.detection.suites import detect_gates
from git_lot.runners.environments.installed_commands import as_installed
from git_lot.runners.python.tox import environment_for

RUBY = {".rspec": "", "Gemfile": ""}
PHP = {"phpunit.xml": "", "composer.json": '{"require-dev": {"phpunit/phpunit": "*"}}'}
RUST = {"Cargo.toml": "", ".config/nextest.toml": ""}
PYTHON = {"tox.ini": "[testenv]\ncommands = pytest\n", "tests/test_a.py": "def test_a(): pass"}
VIRTUALENV = {".venv/pyvenv.cfg": "", ".venv/lib/python3.11/site-packages/pip/a.py": ""}


@pytest.mark.parametrize(
    "files, ignored, programs, command",
    [
        (RUBY, {}, "rspec", "rspec"),
        (RUBY, {"Gemfile.lock": ""}, "rspec", "bundle exec rspec"),
        (PHP, {}, "phpunit", "phpunit"),
        (PHP, {}, "", "vendor/bin/phpunit"),
        (PHP, {"vendor/bin/phpunit": ""}, "phpunit", "vendor/bin/phpunit"),
        (RUST, {}, "cargo", "cargo test --workspace"),
        (RUST, {}, "cargo cargo-nextest", "cargo nextest run --workspace"),
        (PYTHON, VIRTUALENV, "tox", "tox -e py"),
        (PYTHON, VIRTUALENV, "", "python3 -m pytest"),
        (PYTHON | {"uv.lock": ""}, VIRTUALENV, "tox", "python3 -m pytest"),
        (
            PYTHON,
            VIRTUALENV | {".venv/lib/python3.11/site-packages/pytest/a.py": ""},
            "tox",
            "python3 -m pytest",
        ),
    ],
)
def test_the_command(tmp_path, monkeypatch, files, ignored, programs, command):
    Project(tmp_path).write(ignored | {f"bin/{name}": script("true") for name in programs.split()})
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    tree = Files(files)
    assert " ".join(as_installed([tmp_path], tree, detect_gates(tree))["test"].argv) == command


def test_the_tox_environment_is_one_for_this_python():
    tree = Files({"tox.ini": "[tox]\nenvlist =\n  flake8-py311,\n  py{310, 311}-dj{42,50}\n"})
    assert [environment_for(tree, "", name) for name in ("py311", "py312")] == ["py311-dj42", "py"]


@pytest.mark.parametrize("switch", ['option(ENABLE_TESTS "Test" OFF)', "if(ENABLE_TESTS)"])
def test_cmakes_switch_for_tests_is_turned_on(switch):
    gate = detect_gates(Files({"CMakeLists.txt": f"{switch}\nenable_testing()\n"}))["test"]
    assert any("-DENABLE_TESTS=ON" in words for words in gate.build_commands)
