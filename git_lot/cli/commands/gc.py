from typing import Annotated

import typer

from git_lot.cli.options import Json
from git_lot.cli.output import Output
from git_lot.cli.run import Opened, run
from git_lot.commands.gc import gc
from git_lot.rules.results import Collected


def command(
    everything: Annotated[
        bool, typer.Option("--all", help="Remove every run, log, pin and checkout that is not in use.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Remove old runs, logs, checkouts and pins.

    The other commands do this by themselves now and then. Nothing of an open lot is touched.
    """

    def work(opened: Opened) -> Collected:
        return gc(*opened, everything=everything)

    run(as_json, work, _show, Collected)


def _show(_opened: Opened, result: Collected, out: Output) -> None:
    removed = ", ".join(f"{kind}: {number:,}" for kind, number in result.removed.items() if number)
    out.line(f"removed {removed}" if removed else "nothing to remove")
