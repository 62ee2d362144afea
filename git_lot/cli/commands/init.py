from typing import Annotated

import typer

from git_lot.cli.output import Output
from git_lot.cli.run import Json, Opened, at_terminal, run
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

    Writes .lot/contract.toml with the detected suite and records that as a revision, so that the next
    'git lot done' may commit it. If you edit it before then, accept your edit with 'git lot revise'.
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
        out.line('commit it with: git lot done -m "Add the contract"')
