"""Programs whose arguments are another command: `uv run`, `npx`, `env`, `python -m` and their like."""

import re

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_directory, join
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.shell import commands_in

PREFIXES = (
    *("env", "exec", "time", "timeout", "nice", "nohup", "xargs", "xvfb-run", "stdbuf", "uvx", "corepack"),
    *("npx", "pnpx", "bunx", "cross-env", "dotenv", "env-cmd", "nyc", "c8"),
)
WITH_RUN = ("uv", "poetry", "pdm", "hatch", "pipenv", "pipx", "rye", "pixi", "conda", "coverage", "rustup")
DIRECTORY_OPTIONS = ("--directory", "--chdir", "-C")
OPTIONS_WITH_VALUES = (
    *("--with", "--with-requirements", "--with-editable", "--group", "--only-group", "--no-group", "--extra"),
    *("--python", "--package", "--project", "--from", "--env-file", "--name", "-n", "-u", "-e", "-f", "-r"),
    *("--source", "--rcfile", "--include", "--omit", "--exclude", "--data-file", "--reporter", "--require"),
    *("--lines", "--branches", "--functions", "--statements", "-x", "-s", "-k", "-W", "-X", "--import"),
    *("--loader", "--experimental-loader", "--conditions", "-o"),
    *DIRECTORY_OPTIONS,
)


def is_python(program: str) -> bool:
    return bool(re.fullmatch(r"(python|pypy)[\d.]*|.*[$({].*(?i:python|py\b).*", program))


def after_options(
    args: tuple[str, ...], with_values: tuple[str, ...] = OPTIONS_WITH_VALUES
) -> tuple[str, ...]:
    """The arguments from the first that is no option, assignment or number."""
    at = 0
    while at < len(args) and re.match(r"-|\w+=|[\d.]+[smh]?$", args[at]):
        at += 2 if args[at] in with_values else 1
    return args[at:]


def expand_launcher(tree: Tree, call: Call) -> Expansion | None:
    args = call.args
    if call.program in WITH_RUN:
        verb = after_options(args)
        verb = verb[1:] if verb[:1] == ("tool",) else verb
        if verb[:1] != ("run",):
            return None
        args = verb[2:] if call.program == "rustup" else verb[1:]
    elif call.program in ("concurrently", "cross-env-shell") or (
        call.program == "npx" and args[:1] == ("-c",)
    ):
        scripts = [re.sub(r"^(npm|pnpm|yarn):", r"\1 run ", word) for word in args if word[:1] != "-"]
        return Expansion(commands_in(tree, "\n".join(scripts), call.cwd), " ".join(args))
    elif call.program not in PREFIXES:
        return None
    # `-p` is a package or a Python, except to coverage.
    words = after_options(args, OPTIONS_WITH_VALUES + ("-p",) * (call.program != "coverage"))
    own = call._replace(args=call.args[: len(call.args) - len(words)])
    places = [at for path in own.values(*DIRECTORY_OPTIONS) if is_directory(tree, at := join(call.cwd, path))]
    if words and words[0].endswith(".py"):
        words = ("python", *words)
    elif words:
        words = (re.sub(r"(?<=\w)@.*", "", words[0]), *words[1:])
    return Expansion([Command(words, places[-1] if places else call.cwd)], " ".join(call.args))
