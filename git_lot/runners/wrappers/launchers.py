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
    *("--loader", "--experimental-loader", "--conditions", "-o", "--nycrc-path", "--config"),
    *DIRECTORY_OPTIONS,
)


def is_python(program: str) -> bool:
    return bool(re.fullmatch(r"(python|pypy)[\d.]*|.*[$({].*(?i:python|py\b).*", program))


def after_options(
    args: tuple[str, ...], with_values: tuple[str, ...] = OPTIONS_WITH_VALUES
) -> tuple[str, ...]:
    """Return the arguments from the first that is no option, assignment or number."""
    at = 0
    while at < len(args) and re.match(r"-|\w+=|[\d.]+[smh]?$", args[at]):
        at += 2 if args[at] in with_values else 1
    return args[at:]


def without_last(call: Call, words: tuple[str, ...]) -> Call:
    """Return the call without these words at its end, so that only its own options are left."""
    return call._replace(args=call.args[: len(call.args) - len(words)])


def _launched(call: Call) -> tuple[str, ...] | None:
    """Return the words of the command that this one starts, or None if it is no launcher."""
    args = call.args
    if call.program in WITH_RUN:
        args = after_options(args)
        if args[:1] == ("tool",):
            args = args[1:]
        if args[:1] != ("run",):
            return None
        args = args[2:] if call.program == "rustup" else args[1:]
    elif call.program == "find" and "-exec" in args:
        args = args[args.index("-exec") + 1 :]
    elif call.program not in PREFIXES:
        return None
    if call.program == "coverage":  # to the others, `-p` is a package or a Python
        return after_options(args)
    return after_options(args, (*OPTIONS_WITH_VALUES, "-p"))


def expand_launcher(tree: Tree, call: Call) -> Expansion | None:
    if call.program in ("concurrently", "cross-env-shell") or (call.program, *call.args[:1]) == ("npx", "-c"):
        scripts = [re.sub(r"^(npm|pnpm|yarn):", r"\1 run ", word) for word in call.args if word[:1] != "-"]
        return Expansion(commands_in(tree, "\n".join(scripts), call.cwd), " ".join(call.args))
    words = _launched(call)
    if words is None:
        return None
    cwd, own = call.cwd, without_last(call, words)
    assigned = tuple(word for word in own.args if re.match(r"\w+=", word))
    for path in own.values(*DIRECTORY_OPTIONS):
        if is_directory(tree, join(call.cwd, path)):
            cwd = join(call.cwd, path)
    if words and words[0].endswith(".py"):
        words = ("python", *words)
    elif words:
        without_version = re.sub(r"(?<=\w)@.*", "", words[0])
        words = (without_version, *words[1:])
    return Expansion([Command(words, cwd, assigned)], " ".join(call.args))
