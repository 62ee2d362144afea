"""tox and nox: the commands of the environments that are asked for."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice
from typing import Any

from git_lot.rules.patterns import below
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import Table, join, lookup, nearest, parsed, table, text, words
from git_lot.runners.protecting import above, files_among, manifest_keys
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.scripts import expand_script
from git_lot.runners.wrappers.shell import commands_in

KEYS = ("commands_pre", "commands", "commands_post")


def _ini_lines(config: Table, environments: list[str]) -> list[str]:
    def referenced(found: re.Match[str]) -> str:
        return str(lookup(config, found.groups()) or "")

    lines = []
    for environment in environments or [""]:
        for key in KEYS:
            own = lookup(config, (f"testenv:{environment}", key))
            commands = str(own or lookup(config, ("testenv", key)) or "")
            for line in (
                re.sub(r"\{\[([^\]]+)\](\w+)\}", referenced, commands).replace("\\\n", " ").split("\n")
            ):
                # A line may be for some factors only, as in `lint: ruff check`.
                condition = re.match(r"([\w!{},.-]+):\s", line)
                factors = (
                    set(re.findall(r"[\w.]+", condition[1]))
                    if condition and "!" not in condition[1]
                    else set()
                )
                if not (factors and environment) or factors & set(environment.split("-")):
                    lines.append(line[condition.end() :] if condition else line)
    return lines


def _toml_lines(config: Table, environments: list[str]) -> list[str]:
    def flat(word: Any) -> list[str]:
        return words(word.get("default")) if isinstance(word, dict) else [str(word)]

    found = [
        lookup(config, ("env", environment, key)) or lookup(config, ("env_run_base", key))
        for environment in environments or [""]
        for key in KEYS
    ]
    commands = [
        command
        for listed in found
        if isinstance(listed, list)
        for command in listed
        if isinstance(command, list)
    ]
    return [shlex.join(part for word in command for part in flat(word)) for command in commands]


def _asked_environments(call: Call) -> list[str]:
    asked = [name for value in call.values("-e") for name in value.split(",")]
    return asked + [word[2:] for word in call.args if re.match(r"-e[^=]", word)]


def _lines(tree: Tree, call: Call, home: str) -> list[str]:
    """Return the command lines, from the first file that configures tox."""
    asked = _asked_environments(call)
    for name in (*call.values("-c", "--conf"), "tox.ini", "setup.cfg", "pyproject.toml", "tox.toml"):
        keys = ("tool", "tox") if name.endswith("pyproject.toml") else ()
        config = table(tree, join(home, name), *keys)
        if "legacy_tox_ini" in config:
            config = parsed("tox.ini", str(config["legacy_tox_ini"]).encode())
        elif config and name.endswith(".toml"):
            return _toml_lines(config, asked or ["", *words(config.get("env_list"))])
        if any(section.startswith("testenv") for section in config):
            listed = lookup(config, ("tox", "envlist")) or lookup(config, ("tox", "env_list")) or ""
            return _ini_lines(config, asked or ["", *re.findall(r"[\w.-]+", str(listed))])
    return []


def _spelled_out(names: str) -> Iterator[str]:
    """Yield each name that a pattern such as `py{311,312}-a` stands for."""
    if found := re.search(r"\{([^{}]*)\}", names):
        for choice in found[1].split(","):
            yield from _spelled_out(names[: found.start()] + choice.strip() + names[found.end() :])
    else:
        yield names


def environment_for(tree: Tree, directory: str, python: str) -> str:
    """Return the first environment in tox.ini that begins with a Python's name, such as `py311`, or else `py`."""
    config = table(tree, join(directory, "tox.ini"), "tox")
    listed = re.findall(r"(?:[\w.-]|\{[^{}]*\})+", str(config.get("envlist") or config.get("env_list") or ""))
    names = (name for entry in listed for name in islice(_spelled_out(entry), 1000))
    return next((name for name in names if name.partition("-")[0] == python), "py")


def expand_tox(tree: Tree, call: Call) -> Expansion | None:
    if call.program == "nox":
        expansion = expand_script(tree, Command(("nox",), call.cwd), join(call.cwd, "noxfile.py"))
        sessions = call.values("-s", "--session", "--sessions", "-e")
        if sessions and "test" not in " ".join(sessions):
            return expansion._replace(commands=[], uncertain=expansion.commands)
        return expansion
    if call.program != "tox":
        return None
    home = nearest(tree, call.cwd, "tox.ini", "tox.toml", "pyproject.toml", "setup.cfg") or ""
    script = "\n".join(line.strip().removeprefix("- ") for line in _lines(tree, call, home))
    for pattern, meaning in (
        (r"\{env_?python\}", "python"),
        (r"\{(?:toxinidir|tox_root)\}", "."),
        (r"\{env_?bin_?dir\}(?:/|\{/\})", ""),
        (r"\{posargs:?([^{}]*)\}", r"\1"),
    ):
        script = re.sub(pattern, meaning, script)
    configs = [path for path in call.values("-c", "--conf") if not path.endswith("pyproject.toml")]
    return Expansion(
        commands_in(tree, script, home),
        f"{script}\n{text(tree, join(home, 'tox.ini'))}",
        (
            *above(call.cwd, ("tox.ini", "tox.toml")),
            *below(home, ("/toxfile.py",)),
            *files_among(tree, call.cwd, configs),
        ),
        (
            manifest_keys("pyproject.toml", above(call.cwd, ("pyproject.toml",)), ("tool", "tox")),
            manifest_keys("setup.cfg", above(call.cwd, ("setup.cfg",)), ("tox:tox",), ("testenv",)),
        ),
    )
