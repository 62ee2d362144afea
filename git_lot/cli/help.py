"""What `-h` prints, laid out as git's own."""

import textwrap
from collections.abc import Iterable

from git_lot.cli.syntax import Command, Parameter
from git_lot.cli.words import GROUPS

_WIDTH = 80
_OPTION_COLUMN = 26


def help_text(command: Command) -> str:
    blocks = [usage_text(command, "usage: "), *map(_fill, (command.summary, *command.paragraphs))]
    if not command.path:
        for title, names in GROUPS.items():
            blocks.append(f"{title}\n{_commands(command.commands[name] for name in names)}")
        return "\n\n".join([*blocks, "See 'git lot <command> -h', and the manual: git help lot\n"])
    blocks += [_commands(command.commands.values()), _parameters((*command.arguments, *command.options))]
    return "\n\n".join([*filter(None, blocks), f"For examples and more: git help lot-{command.path[0]}\n"])


def usage_text(command: Command, label: str = "", width: int = _WIDTH) -> str:
    lead = f"{label}{command.name}"
    lines = [lead]
    for piece in command.usage:
        if len(lines[-1]) + len(piece) >= width:
            lines.append(" " * len(lead))
        lines[-1] += f" {piece}"
    return "\n".join(lines)


def _commands(commands: Iterable[Command]) -> str:
    rows = {f"  {item.path[-1]}": item.summary for item in commands}
    column = max([10, *map(len, rows)]) + 2
    return "\n".join(_row(term, summary, column) for term, summary in rows.items())


def _parameters(parameters: Iterable[Parameter]) -> str:
    return "\n".join(_row(f"    {item.heading}", item.help, _OPTION_COLUMN) for item in parameters)


def _row(term: str, text: str, column: int) -> str:
    filled = _fill(text, " " * column)
    return f"{term}\n{filled}" if len(term) > column - 2 else term + filled[len(term) :]


def _fill(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
