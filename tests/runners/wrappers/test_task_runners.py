"""Runners and linters behind just, poe, pdm, hatch and their like."""

import pytest
from runners.direct import guard_of, suite_of

JUSTFILE = """set dotenv-load
import 'ci/more.just'
python := "python3"
alias t := test

default: lint (test "-q")

# Run: the tests
[group('dev')]
test *args="a:b": prepare
    @{{ python }} -m pytest {{args}}

prepare:
    -mkdir out
docs:
    go test ./docs"""
JUST = {"justfile": JUSTFILE, "ci/more.just": "lint:\r\n\truff check\r\n"}
PROJECT = """
[tool.poe.tasks]
pytest = "pytest -q"
lint = { shell = "ruff check" }
all = ["lint", { ref = "pytest" }]
other = "serve"
[tool.pdm.scripts]
pre_all = "ruff check"
unit = { cmd = ["pytest", "-q"] }
all = { composite = ["unit {args}"] }
[tool.hatch.envs.default.scripts]
lint = "ruff check"
[tool.hatch.envs.ci.scripts]
all = ["lint", "pytest {args:-q}"]
"""


@pytest.mark.parametrize(
    ("command", "arguments", "linters"),
    [("just", ("a:b",), 1), ("just t", ("a:b",), 0), ("uv run just lint test -k x", ("-k", "x"), 1)],
)
def test_just(command, arguments, linters):
    suite, guard = suite_of(JUST, command), guard_of(JUST, command)
    assert (suite.runners, suite.calls[0][0].args, len(suite.linters)) == (("pytest",), arguments, linters)
    assert all(map(guard.is_harness, ["justfile", ".justfile", "ci/more.just"]))


@pytest.mark.parametrize(
    "command", ["poe all", "poetry run poe all", "pdm run all", "pdm all", "hatch run ci:all"]
)
def test_the_tasks_that_are_used_are_followed_and_protected(command):
    files = {"pyproject.toml": PROJECT}
    suite = suite_of(files, command)
    assert (suite.runners, suite.calls[0][0].args, len(suite.linters)) == (("pytest",), ("-q",), 1)

    def protected(text):
        return [part.split(text.encode())[0] for part in guard_of(files, command).parts("pyproject.toml")]

    assert protected(PROJECT.replace("serve", "true")) == protected(PROJECT)
    assert protected(PROJECT.replace("ruff check", "true")) != protected(PROJECT)


def test_a_name_that_is_no_task_is_a_program():
    assert suite_of({"pyproject.toml": PROJECT}, "pdm run python -m unittest").runners == ("unittest",)
