"""Parsing a command line with typer, and calling its command."""

import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from git_lot import __version__
from git_lot.cli.output import USAGE_EXIT, Output, fail_usage
from git_lot.cli.words import COMMANDS, HELP_FLAGS, LIST_NAMES


def build(names: Sequence[str] = COMMANDS) -> Any:
    """Return the parser for these commands. Each module has a function `command`, or a typer `app`."""
    import typer  # Not above: a press of Tab comes through this module, and needs no parser.

    def print_version(asked: bool) -> None:
        if asked:
            Output(sys.stdout).line(f"git-lot {__version__}")
            raise typer.Exit

    app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": []})

    @app.callback()
    def root(
        version: bool = typer.Option(
            False, "--version", callback=print_version, is_eager=True, help="Print the version."
        ),
    ) -> None:
        """Judge a unit of work, commit it with its evidence, and land it.

        A lot is one unit of work, by a person or a coding agent. It is judged by the rules that stood before
        it began, becomes exactly one commit, and reaches the target branch only as a tree that passed.
        """

    for name in names:
        module = import_module(f"git_lot.cli.commands.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return typer.main.get_command(app)


def invoke(args: list[str]) -> int:
    """Run the command line that follows `git lot`, and return its exit status."""
    if args and args[0].startswith(LIST_NAMES):
        from git_lot.commands.completion import names_of

        Output(sys.stdout).write("".join(f"{name}\n" for name in names_of(args[0].removeprefix(LIST_NAMES))))
        return 0
    return _parse([*args[1:], "-h"] if args[:1] == ["help"] else args)


def _parse(args: list[str]) -> int:
    import typer

    if args[:1] == ["land"]:  # The flag takes a value only after '=', which typer can't express.
        args = [re.sub(r"^--accept-revisions=", "--accept=", word) for word in args]
    group = build(args[:1] if args and args[0] in COMMANDS else COMMANDS)
    try:
        return int(group.main(args, "git lot", standalone_mode=False) or 0)
    except typer.Abort:
        return 130
    except Exception as error:
        # typer keeps the class of its usage errors private.
        if not hasattr(error, "format_message"):
            raise
        from git_lot.cli.help import help_text
        from git_lot.cli.syntax import describe

        command = describe(group).named_by(args)
        # The parser has no help option, since its help differs from release to release.
        if getattr(error, "option_name", None) in HELP_FLAGS:
            Output(sys.stdout).write(help_text(command))
            return 0
        if command.commands and tuple(args) == command.path:
            Output(sys.stderr).write(help_text(command))
            return USAGE_EXIT
        return fail_usage(error.format_message(), args)
