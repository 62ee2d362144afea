"""The completion scripts: each shell's template in `texts/`, filled with the commands and their options."""

import shlex
from collections.abc import Iterator

from git_lot.cli.syntax import Command, Parameter
from git_lot.cli.words import LIST_NAMES
from manual.sources import NOTICE, text_of

# What a value is completed with, by its placeholder. `files` is the shell's own.
KINDS = {
    "BRANCH": "branches",
    "FILE": "files",
    "GATE": "gates",
    "LOT": "lots",
    "PATH": "files",
    "RANGE": "refs",
    "REV": "refs",
    "--branch PATTERN": "branches",
    "--gate NAME": "gates",
    "--remote NAME": "remotes",
}
_REFS = "for-each-ref '--format=%(if)%(symref)%(then)%(else)%(refname:lstrip={})%(end)'"
# The git commands that list each kind, one name a line.
_LISTINGS = {
    "branches": (f"{_REFS.format(2)} refs/heads", f"{_REFS.format(3)} refs/remotes"),
    "gates": (f"lot {LIST_NAMES}gates",),
    "lots": (f"lot {LIST_NAMES}lots",),
    "refs": ("rev-parse --symbolic --revs-only HEAD", f"{_REFS.format(2)} refs/heads refs/remotes refs/tags"),
    "remotes": ("remote",),
}


def kinds_of(item: Parameter) -> list[str]:
    keys = [f"{flag} {item.value}" for flag in item.flags] + item.value.split("|")
    return [KINDS[key] for key in keys if key in KINDS]


def scripts(root: Command) -> dict[str, str]:
    programs = [command.page for command in root.commands.values()]
    cases = [
        f"{kind}) {'; '.join(f'$git {command}' for command in commands)} ;;"
        for kind, commands in _LISTINGS.items()
    ]
    fish_cases = [
        f"case {kind}; {'; '.join(f'git {command}' for command in commands)}"
        for kind, commands in _LISTINGS.items()
    ]
    commands = list(root.walk())
    bash = [line for command in commands for line in _bash(command)]
    zsh = [line for command in commands for line in _zsh(command)]
    fish = [line for command in commands for line in _fish(command)]
    files = {
        "bash/git-lot": _filled("git-lot.bash", programs, cases, bash),
        "zsh/_git-lot": _filled(
            "git-lot.zsh", programs, [case.replace("$git", "git") for case in cases], zsh
        ),
        "zsh/_git_lot": _filled("wrapper.zsh", [], [], []),
        "fish/vendor_completions.d/git-lot.fish": _filled("git-lot.fish", programs, fish_cases, fish),
        "fish/vendor_conf.d/git-lot.fish": _filled("conf.fish", [], [], []),
    }
    # These two shells load a command's completion from the file of its name.
    for program in programs:
        files[f"bash/{program}"] = '. "${BASH_SOURCE[0]%/*}/git-lot"\n'
        files[f"fish/vendor_completions.d/{program}.fish"] = (
            f"complete -c {program} -w 'git-lot {program.removeprefix('git-lot-')}'\n"
        )
    return files


def _filled(template: str, programs: list[str], listings: list[str], commands: list[str]) -> str:
    lines = []
    for line in text_of(template).replace("@NOTICE@", NOTICE).splitlines():
        indent = line[: len(line) - len(line.lstrip())]
        block = {"@LISTINGS@": listings, "@COMMANDS@": commands}.get(line.strip(), [line.lstrip()])
        lines += [indent + item.replace("@PROGRAMS@", " ".join(programs)) for item in block]
    return "\n".join(lines) + "\n"


def _brief(text: str) -> str:
    """The first clause, as the shells' own descriptions are written."""
    clause = text.split(". ")[0].split("; ")[0].rstrip(".")
    return clause[:1].lower() + clause[1:]


def _offers(item: Parameter) -> str:
    return " ".join([*item.choices, *(f"@{kind}" for kind in kinds_of(item))])


def _bash(command: Command) -> Iterator[str]:
    key = "/".join(("lot", *command.path))
    operands = " ".join([*command.commands, *map(_offers, command.arguments)]).strip()
    flags = " ".join(item.flags[-1] for item in command.options)
    repeats = "yes" if any(item.repeats for item in command.arguments) else ""
    yield f"{key}) offers='{operands}' flags='{flags}' repeats='{repeats}' ;;"
    for item in command.options:
        if item.value:
            yield f"{' | '.join(f'{key}:{flag}' for flag in item.flags)}) offers='{_offers(item)}' ;;"


def _zsh(command: Command) -> Iterator[str]:
    specs = [_zsh_option(item, flag) for item in command.options for flag in item.flags]
    specs += [f"{'*' if item.repeats else ''}{_zsh_value(item)}" for item in command.arguments]
    yield f"({'/'.join(('lot', *command.path))})"
    yield "  specs=("
    yield from (f"    {shlex.quote(spec)}" for spec in specs)
    yield "  )"
    for name, inner in command.commands.items():
        yield f"  subcommands+=({shlex.quote(f'{name}:{_brief(inner.summary)}')})"
    yield "  ;;"


def _zsh_option(item: Parameter, flag: str) -> str:
    others = ""
    if item.repeats:
        others = "*"
    elif len(item.flags) > 1:
        others = f"({' '.join(item.flags)})"
    about = _brief(item.help).replace("[", r"\[").replace("]", r"\]")
    if not item.value:
        return f"{others}{flag}[{about}]"
    joint = "=" if flag.startswith("--") else "+"
    return f"{others}{flag}{joint}[{about}]{_zsh_value(item)}"


def _zsh_value(item: Parameter) -> str:
    kinds = kinds_of(item)
    action = " "
    if item.choices:
        action = f"({' '.join(item.choices)})"
    elif "files" in kinds:
        action = "_files"
    elif kinds:
        action = f" __git_lot_names {' '.join(kinds)}"
    return f":{item.value.lower().replace('|', ' or ')}:{action}"


def _fish(command: Command) -> Iterator[str]:
    condition = " ".join(("__git_lot_at" if command.commands else "__git_lot_in", *command.path))
    within = f"complete -c git-lot -n '{condition}'"
    for name, inner in command.commands.items():
        yield f"{within} -a {name} -d {_fish_quoted(_brief(inner.summary))}"
    for item in command.options:
        flags = " ".join(f"-{'l' if flag[1] == '-' else 's'} {flag.lstrip('-')}" for flag in item.flags)
        value = f" {'-r' if 'files' in kinds_of(item) else '-x'}{_fish_offers(item)}" if item.value else ""
        yield f"{within} {flags}{value} -d {_fish_quoted(_brief(item.help))}"
    for item in command.arguments:
        if offers := _fish_offers(item):
            yield within + offers


def _fish_offers(item: Parameter) -> str:
    kinds = kinds_of(item)
    offers = " ".join([*item.choices, *(f"(__git_lot_names {kind})" for kind in kinds)])
    if "files" in kinds:
        return " -F"
    return f" -a '{offers}'" if offers else ""


def _fish_quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
