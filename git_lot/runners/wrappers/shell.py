"""The commands in shell text. Every branch counts, since which one runs can't be known."""

import re
from collections.abc import Iterator

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_directory, join
from git_lot.runners.wrappers.expansion import Command

TOKEN = (
    r"(?s)#[^\n]*|\d*[<>]+&?[ \t]*[^\s;&|()]*"  # a comment or a redirection
    r"|([;&|()`\n])"
    r"""|((?:\\.|"(?:\\.|[^"\\])*+"|'[^']*'|[^\s;&|()`<>])++)"""
)
KEYWORDS = "if then elif else do while until ! { } export local readonly".split()
OWN_DIRECTORY = (
    r"""(?:\$\(|`)\s*dirname\s+(?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\s*[)`]|\$\{0%/\*\}"""
)
# Stands for the repository's root in a path.
ROOT = "\x01"


def _simple_commands(script: str) -> Iterator[list[str] | str]:
    """Yield each command's words as a list, and the separator after it as a string."""
    words: list[str] = []
    for separator, word in re.findall(TOKEN, script.replace("\\\n", " ") + "\n"):
        if word:
            words.append(word)
        elif separator:
            yield words
            yield separator
            words = []


def _expanded(word: str, variables: dict[str, str]) -> list[str]:
    """Return the words that one word becomes, without its quotes and with the known variables filled in."""
    plain = re.sub(r"""\\(.)|"([^"]*)"|'([^']*)'""", lambda found: "".join(found.groups("")), word)
    value = re.sub(
        r"\$(?:(\w+)|\{(\w+)(?::?[-=]([^}]*))?\})",
        lambda found: variables.get(found[1] or found[2], found[3] or found[0]),
        plain,
    )[:4096]
    return value.split() if word.startswith("$") else [value]


def _from(cwd: str, word: str) -> str:
    """Return a path that starts at ROOT as it is seen from `cwd`, and any other word as it is."""
    if not word.startswith(ROOT):
        return word
    depth = len(cwd.split("/")) if cwd else 0
    return "../" * depth + "./" + word[1:].lstrip("/")


def _command(raw: list[str], variables: dict[str, str], cwd: str) -> Command:
    """Return the command with its words expanded. Assignments before the program also go into `variables`."""
    words = [part for word in raw for part in _expanded(word, variables)]
    assigned = []
    while words and (words[0] in KEYWORDS or re.match(r"\w+=", words[0])):
        name, equals, value = words.pop(0).partition("=")
        variables[name] = value
        assigned += [f"{name}={_from(cwd, value)}"] if equals else []
    return Command(tuple(_from(cwd, word) for word in words), cwd, tuple(assigned))


def commands_in(tree: Tree, script: str, cwd: str, home: str = "") -> list[Command]:
    """Return the commands of a script that starts in `cwd`, and whose own file lies in `home`."""
    script = re.sub(OWN_DIRECTORY, lambda _: f"{ROOT}/{home}", script)
    script = re.sub(r"\$\(git rev-parse --show-toplevel\)", ROOT, script)
    script = re.sub(r"""\$\(\s*cd\s+(?:-- )?"?([^\s"]+)"?[^()\n]*pwd[^()\n]*\)""", r"\1", script)
    script = re.sub(r"\$\((?:which|command -v) ([\w.-]+)[^()\n]*\)", r"\1", script)
    commands, outer, previous = [], [], cwd
    variables: dict[str, str] = {}
    exported: tuple[str, ...] = ()
    for raw in _simple_commands(script):
        if raw == "(":
            outer.append(cwd)
        elif raw == ")" and outer:
            cwd = outer.pop()
        elif isinstance(raw, list):
            words, _, assigned = _command(raw, variables, cwd)
            if raw[:1] == ["export"]:
                exported += (*assigned, *(f"{name}={variables[name]}" for name in words if name in variables))
            elif words[:1] == ("popd",) or words == ("cd", "-"):
                cwd = previous
            elif words[:1] in (("cd",), ("pushd",)):
                previous = cwd
                if is_directory(tree, join(cwd, words[-1])):
                    cwd = join(cwd, words[-1])
            elif words:
                commands.append(Command(words, cwd, (*exported, *assigned)))
    return commands
