"""What a step of a project's target does: check, change something, or neither."""

import re
from typing import NamedTuple

from git_lot.runners.manifests import join
from git_lot.runners.runner import Call

Words = tuple[str, ...]


class Tool(NamedTuple):
    checks_with: Words = ()  # for one that rewrites files, the options that make it check them; best first
    paths: Words = (".",)  # what tells it to look at the whole project


_FORMATTER = Tool(("--check", "--diff"))
_FINDS_ITS_FILES = Tool(paths=())
TOOLS = {
    **dict.fromkeys(("ruff check", "mypy", "pylint", "pycodestyle", "pydocstyle", "pyflakes"), Tool()),
    **dict.fromkeys(("eslint", "yamllint", "shellcheck", "stylelint", "markdownlint"), Tool()),
    **dict.fromkeys(("flake8", "pyright", "basedpyright", "ty check", "codespell"), _FINDS_ITS_FILES),
    **dict.fromkeys(("tsc", "tsgo", "vue-tsc", "tsd", "xo", "standard", "oxlint"), _FINDS_ITS_FILES),
    **dict.fromkeys(("biome check", "biome lint", "biome format", "biome ci"), _FINDS_ITS_FILES),
    **dict.fromkeys(("go vet", "golangci-lint", "staticcheck"), _FINDS_ITS_FILES),
    **dict.fromkeys(("cargo clippy", "cargo-clippy", "cargo check", "rubocop"), _FINDS_ITS_FILES),
    **dict.fromkeys(("ruff format", "black"), _FORMATTER),
    **dict.fromkeys(("cargo fmt", "cargo-fmt"), Tool(("--check",), ())),
    "isort": Tool(("--check-only", "--check", "-c", "--diff")),
    "prettier": Tool(("--check", "-c", "--list-different", "-l")),
}
REWRITING_OPTIONS = (
    *("--fix", "--fix-only", "--unsafe-fixes", "--write", "--write-changes", "--apply", "--apply-unsafe"),
    *("--in-place", "--add-noqa", "--autocorrect", "--updateSnapshot", "--update", "--snapshot-update"),
)
_FIXING_OPTIONS_OF_HOOKS = ("-w", "--exit-non-zero-on-fix", "--show-fixes")
WAITING_OPTIONS = ("--watch", "--watchAll", "--looponfail", "--ui", "--pdb", "--install-types")
# Commands that install, publish, need a service or a person, or never end. `program` or `program verb`.
UNFIT = r"""(?x)
    (pip[\d.]*|pipenv|poetry|pdm|npm|pnpm|yarn|bun|bundle|gem|go|cargo|rustup|conda|playwright)
        \ (install|i|ci|add|sync|get|audit|publish|dlx)
  | uv\ (sync|pip|venv|lock|add|publish|tool) | git\ (push|pull|fetch|commit|tag|clone) | go\ fmt | vitest\ watch
  | uvx|pipx|npx|pnpx|bunx|tox|nox|hatch|venv|virtualenv|sudo|apt|apt-get|brew|twine|gh|codecov|coveralls
  | docker|docker-compose|podman|kubectl|helm|aws|gcloud|terraform|curl|wget|ssh|scp|rsync
  | psql|createdb|mysql|redis-cli|redis-server|start-server-and-test|wait-on
  | nodemon|ptw|watchexec|entr|open|xdg-open|lint-staged|autopep8|autoflake|pyupgrade|yapf
"""
# With these, `-w` writes or watches, `-u` updates snapshots, and `-i` edits in place.
SHORT_OPTIONS = {
    "-w": ("prettier", "tsc", "gofmt", "goimports", "codespell"),
    "-u": ("jest", "vitest"),
    "-i": ("sed",),
}
BYSTANDERS = ("echo", "printf", "set", "true", ":", "exit", "test", "[", "mkdir", "rm", "coverage")


def tool_name(call: Call) -> str:
    """Return the call's key in TOOLS, or an empty text for any other program."""
    with_verb = " ".join((call.program, *call.args[:1]))
    if call.has("--version", "--help"):
        return ""
    return next((name for name in (with_verb, call.program) if name in TOOLS), "")


def is_unfit(call: Call) -> bool:
    """Return True if no gate should run the call, since it does more than look at the project."""
    names = (call.program, " ".join((call.program, *call.args[:1])))
    if any(re.fullmatch(UNFIT, name) for name in names):
        return True
    short = [option for option, programs in SHORT_OPTIONS.items() if call.program in programs]
    if any(word in (*REWRITING_OPTIONS, *WAITING_OPTIONS, *short) for word in call.args):
        return True
    checks_with = TOOLS.get(tool_name(call), Tool()).checks_with
    return bool(checks_with) and not call.has(*checks_with)


def check_of(call: Call) -> tuple[str, str]:
    """Return what the call checks, and where. Two calls that give the same are taken for one check."""
    name = tool_name(call).replace("cargo-", "cargo ") or " ".join((call.program, *call.args))
    if "tsc" in name:
        name += " " + join(call.cwd, "".join(call.values("-p", "--project")[:1]) or "tsconfig.json")
    return name, call.cwd


def hook_as_check(call: Call, folder: str) -> Words:
    """Return the command that checks what this pre-commit hook would; empty if there is none.

    `folder` holds the files that the hook is given. It is empty if the hook names its own.
    """
    program, *args = (*call.program.replace("cargo-", "cargo ", 1).split(), *call.args)
    if program == "ruff" and args[:1] not in (["check"], ["format"]):
        args.insert(0, "check")
    tool = TOOLS.get(tool_name(Call(program, tuple(args), call.cwd)))
    if tool is None:
        return ()
    paths = (folder,) if folder and tool.paths else ()
    dropped = (*REWRITING_OPTIONS, *tool.checks_with, *paths, *_FIXING_OPTIONS_OF_HOOKS)
    return (program, *(word for word in args if word not in dropped), *tool.checks_with[:1], *paths)
