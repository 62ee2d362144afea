from typing import Annotated

import typer

from git_lot.cli.options import Json
from git_lot.cli.output import Output
from git_lot.cli.run import Opened, at_terminal, run
from git_lot.commands.init import init
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.results import Revised


def command(
    test_command: Annotated[
        str,
        typer.Option(
            metavar="CMD", help="The suite, if it is not the one that is detected.", show_default=False
        ),
    ] = "",
    as_json: Json = False,
) -> None:
    """Write a first contract.

    Writes .lot/contract.toml with the project's test suite, and with the lint, type and format checks of its
    Makefile, package scripts, tox, nox and pre-commit. It runs those once, and comments out any that does not
    pass here. You may edit the file until 'git lot done' commits it. If it then no longer runs the detected
    suite, landing it takes --accept-revisions. In a monorepo, each package gets a gate of its own.
    """

    def work(opened: Opened) -> Revised:
        return init(*opened, test_command, at_terminal=at_terminal())

    run(as_json, work, _show, Revised)


def _show(_opened: Opened, result: Revised, out: Output) -> None:
    if result.contract and not result.problems:
        out.line("wrote ", (CONTRACT_PATH, "bold"))
        for line in result.contract.splitlines():
            if line and not line.startswith("#"):
                out.line(f"  {line}")
        out.line('edit it if you like, then commit it: git lot done -m "Add the contract"')
