from typing import Annotated

import typer

from git_lot.cli.options import Json
from git_lot.cli.output import Output
from git_lot.cli.run import Opened, run
from git_lot.commands.abandon import abandon
from git_lot.rules.results import Result


def command(
    lot: Annotated[
        str | None, typer.Argument(metavar="[LOT]", help="A started lot; this worktree's by default.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Give a lot up, and free its claim.

    Its last snapshot stays reachable under refs/lots/kept/. Your own worktree keeps its files; one that
    'start --worktree' made is removed if nothing in it would be lost.
    """

    def work(opened: Opened) -> Result:
        return abandon(*opened, lot)

    run(as_json, work, _show, Result)


def _show(_opened: Opened, result: Result, out: Output) -> None:
    if not result.problems:
        out.line("abandoned ", (result.lot or "", "bold"))
