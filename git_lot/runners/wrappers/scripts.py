"""Scripts in the tree, run directly or by a shell, Python or node."""

import posixpath
import re
from collections.abc import Sequence

from git_lot.rules.patterns import literal
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_file, join, text
from git_lot.runners.protecting import is_code, is_named_for_tests
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.launchers import after_options, is_python, without_last
from git_lot.runners.wrappers.shell import commands_in

SHELLS = ("sh", "bash", "dash", "zsh", "source", ".")
INTERPRETERS = ("node", "tsx", "ts-node", "perl", "ruby")
# These take a value.
INTERPRETER_OPTIONS = ("-W", "-X", "-r", "--require", "--import", "--loader", "--conditions", "-C")
OWN_INTERPRETER = {"sys.executable": "python", "process.execPath": "node"}
STRING = r"""(?:"[^"\n]*"|'[^'\n]*'|`[^`\n]*`|sys\.executable|process\.execPath)"""
STARTS_PROCESS = (
    r"(?:\b(?:run|call|check_\w+|Popen|system|exec\w*|spawn\w*)\s*\(|\b(?i:cmd|command|args|argv)\s*=)"
)
TOOLING = r"(?i)(^|[/_.-])(ci|scripts?|tools?|hack|build|checks?|lint|verify|gates?)($|[/_.-])|\.(ba)?sh$"
# Text by which a script shows that it starts a runner in its own process.
_MARKS = {
    "node": ('"node:test"', "'node:test'"),
    "pytest": ("pytest.main(",),
    "unittest": ("unittest.main(", "TextTestRunner("),
}


def names_module(options: Sequence[str]) -> bool:
    """Return True if these options of Python's hold `-m`."""
    return any(re.fullmatch(r"-[A-Za-z]*m", option) for option in options)


def _started_by(tree: Tree, source: str, cwd: str) -> list[Command]:
    """Return the commands that a Python or JavaScript program spells out in its calls."""
    commands = []
    for arguments in re.findall(rf"{STARTS_PROCESS}((?:[\s\[\],(]*+f?{STRING})+)", source):
        words = [OWN_INTERPRETER.get(word, word[1:-1]) for word in re.findall(STRING, arguments)]
        commands += commands_in(tree, words[0], cwd) if " " in words[0] else [Command(tuple(words), cwd)]
    return commands


def runners_within(source: str) -> list[str]:
    """Return the runners that a script starts in its own process."""
    return [name for name, marks in _MARKS.items() if any(mark in source for mark in marks)]


def _after_shell_options(args: tuple[str, ...]) -> tuple[str, ...]:
    """Return a shell's arguments from its script on. Unlike a launcher's, one like `A=1 pytest` is no option."""
    while args and args[0].startswith(("-", "+")):
        args = args[2:] if re.fullmatch(r"[-+]\w*[oO]", args[0]) else args[1:]
    return args


def script_of(tree: Tree, command: Command) -> tuple[str, tuple[str, ...]] | None:
    """Return the file in the tree that the command runs, and that file's arguments."""
    first, args = command.words[0], command.words[1:]
    program = posixpath.basename(first)
    if "/" in first and is_file(tree, path := join(command.cwd, first)):
        return path, args
    if program in SHELLS or program in INTERPRETERS or is_python(program):
        words = _after_shell_options(args) if program in SHELLS else after_options(args, INTERPRETER_OPTIONS)
        names = [words[0], f"{words[0]}.js"] if words else []
        if words and names_module(args[: len(args) - len(words)]):
            module = words[0].replace(".", "/")
            names = [f"{module}.py", f"{module}/__main__.py"]
        for name in names:
            if is_file(tree, path := join(command.cwd, name)):
                return path, words[1:]
    return None


def is_tooling(path: str, cwd: str) -> bool:
    """Return True if a script that another one calls looks like harness, and not like the code under test."""
    relative = path.removeprefix(f"{cwd}/")
    return not is_code(relative) and (is_named_for_tests(relative) or bool(re.search(TOOLING, relative)))


def is_check_script(tree: Tree, path: str, cwd: str) -> bool:
    """Return True if a hook or a script that starts a linter is harness, and not the project's own program."""
    relative = path.removeprefix(f"{cwd}/")
    if relative.startswith("bin/"):
        return bool(re.search(TOOLING, relative))
    is_in_package = is_file(tree, join(posixpath.dirname(path), "__init__.py"))
    return is_tooling(path, cwd) or not (is_code(relative) or is_in_package)


def is_shell(source: str) -> bool:
    return bool(re.match(r"#!.*\b(ba|da|z|k)?sh\b", source))


def is_run_by_shell(command: Command, path: str, source: str) -> bool:
    return posixpath.basename(command.words[0]) in SHELLS or path.endswith(".sh") or is_shell(source)


def starts_programs(source: str) -> bool:
    found = re.search(r"\b(subprocess|child_process|os\.system|os\.exec\w+)\b", source)
    return bool(found) or is_shell(source)


def expand_script(tree: Tree, command: Command, path: str) -> Expansion:
    source = text(tree, path)
    if is_run_by_shell(command, path, source):
        commands = commands_in(tree, source, command.cwd, posixpath.dirname(path))
    else:
        commands = _started_by(tree, source, command.cwd)
    return Expansion(commands, source, (literal(path),))


def expand_shell_text(tree: Tree, call: Call) -> Expansion | None:
    """Return the commands of `sh -c TEXT`, or None for any other call."""
    words = _after_shell_options(call.args) if call.program in SHELLS else ()
    if not words or not any(re.fullmatch(r"-\w*c\w*", word) for word in without_last(call, words).args):
        return None
    return Expansion(commands_in(tree, words[0], call.cwd), words[0])
