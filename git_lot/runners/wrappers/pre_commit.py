"""pre-commit and prek: the commands of the hooks that may run.

Their config is YAML or TOML. Patterns read both, since each `verify` would pay for loading a YAML parser.
"""

import re
from collections.abc import Iterator

from git_lot.rules.patterns import literal
from git_lot.rules.protection import ProtectedPart
from git_lot.rules.trees import Tree
from git_lot.runners.linters.known import BY_PROGRAM, loose_words
from git_lot.runners.manifests import decode, is_file, is_inside, join, text
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.scripts import is_check_script, script_of
from git_lot.runners.wrappers.shell import commands_in

CONFIGS = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")
# Hooks of other repositories are known by their id, which usually starts with the tool's name.
HOOK_PROGRAMS = {"clippy": "cargo-clippy", "fmt": "cargo-fmt", "cargo-fmt": "cargo-fmt"}
KEY = r"""(?m)(?:^[ \t]*(-[ \t]+)?|(\{)[ \t]*|,[ \t]*)([a-z_]+)(?::(?=\s)| =)"""
VERSION = r"(?m)^[ \t]*rev(?::| =).*$"


def _hooks(source: str) -> Iterator[dict[str, str]]:
    """Yield each hook's keys, with their values as they are written."""
    keys = list(re.finditer(KEY, source))
    mappings: list[dict[str, str]] = [{}]
    for key, end in zip(keys, [*(key.start() for key in keys[1:]), len(source)], strict=False):
        if key[1] or key[2] or key[3] in mappings[-1]:
            mappings.append({})
        mappings[-1][key[3]] = re.sub(r"(?m)(^|\s)#.*", "", source[key.end() : end]).strip()
    return (mapping for mapping in mappings if "id" in mapping)


def _scalar(value: str) -> str:
    """Return a value without its quotes, line breaks and closing brackets."""
    line = " ".join(re.sub(r"^[>|][+-]?", "", value).split())
    quoted = re.match(r"""'((?:[^']|'')*)'|"((?:\\.|[^"\\])*)\"""", line)
    if not quoted:
        return re.sub(r" ?\}[\s,\]-]*$", "", line)
    return (quoted[1] or "").replace("''", "'") + (quoted[2] or "").replace('\\"', '"')


def _hook_commands(tree: Tree, hook: dict[str, str]) -> list[Command]:
    args = tuple(word for word in loose_words(hook.get("args", "").replace("}", "")) if word != "-")
    if "entry" in hook:
        entry = _scalar(hook["entry"])
        is_script = hook.get("language", "").endswith("script") and is_file(tree, entry.partition(" ")[0])
        commands = commands_in(tree, f"./{entry}" if is_script else entry, "")
        return [command._replace(words=(*command.words, *args)) for command in commands]
    name = _scalar(hook["id"])
    programs = [program for program in BY_PROGRAM if f"{name}-".startswith(f"{program}-")]
    programs += [HOOK_PROGRAMS[name]] if name in HOOK_PROGRAMS else []
    verb = ("format",) if name == "ruff-format" else ()
    return [Command((program, *verb, *args), "") for program in programs]


def _chosen(hooks: list[dict[str, str]], call: Call) -> list[dict[str, str]]:
    """Return the hooks that the command names, or else those of its stage."""
    named = [hook for hook in hooks if _scalar(hook["id"]) in call.args]
    stages = [stage.removeprefix("pre-") for stage in call.values("--hook-stage", "--stage")] or ["commit"]
    return named or [hook for hook in hooks if "stages" not in hook or stages[-1] in hook["stages"]]


def commit_hooks(tree: Tree) -> Iterator[tuple[Command, str]]:
    """Yield each command of a commit's hooks, and the folder whose files it is given; empty if it gets none."""
    source = "\n".join(text(tree, path) for path in CONFIGS)
    for hook in _chosen(list(_hooks(source)), Call("pre-commit", (), "")):
        folder = re.match(r"\^([\w/-]+)/[^|]*$", _scalar(hook.get("files", "")))
        takes_files = not re.match(r"(?i)false|no|off", hook.get("pass_filenames", ""))
        for command in _hook_commands(tree, hook):
            yield command, (folder[1] if folder else ".") if takes_files else ""


def _apart_from_versions(data: bytes) -> tuple[list[str], list[str]]:
    """Return the lines that steer the hooks, and those with their versions, which are mere dependencies."""
    lines = re.sub(VERSION, "", decode(data)).split("\n")
    steering = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    return steering, re.findall(VERSION, decode(data))


def expand_pre_commit(tree: Tree, call: Call) -> Expansion | None:
    if call.program not in ("pre-commit", "pre_commit", "prek"):
        return None
    # Whatever its directory, it works from the repository's root.
    configs = [path for value in call.values("-c", "--config") if is_inside(path := join(call.cwd, value))]
    configs = configs or list(CONFIGS)
    source = "\n".join(text(tree, path) for path in configs)
    commands = [
        command for hook in _chosen(list(_hooks(source)), call) for command in _hook_commands(tree, hook)
    ]
    scripts = [script[0] for command in commands if (script := script_of(tree, command))]
    harness = tuple(literal(path) for path in scripts if is_check_script(tree, path, ""))
    config = ProtectedPart(tuple(map(literal, configs)), _apart_from_versions, lambda base, candidate: base)
    return Expansion(text=source, harness=harness, partial=(config,), uncertain=commands)
