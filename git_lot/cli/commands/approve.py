import time
from typing import Annotated

import typer

from git_lot.cli.options import Json
from git_lot.cli.output import Output
from git_lot.cli.run import Opened, run
from git_lot.commands import approve
from git_lot.rules.results import Approved


def command(
    lot: Annotated[str, typer.Argument(metavar="LOT", help="A lot of the contract's plan.")],
    duration: Annotated[
        str, typer.Option("--for", metavar="DURATION", help="How long it holds, such as 30m, 8h or 2d.")
    ] = "8h",
    revoke: Annotated[bool, typer.Option("--revoke", help="End the approval now.")] = False,
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="The lot's base, if it was made in another clone.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Approve a lot for a time.

    The approval is bound to the contract, the base and the scope; a change to any of them ends it. Where the
    contract names approvers, it is signed with your SSH signing key.
    """

    def work(opened: Opened) -> Approved:
        return (
            approve.revoke(opened.repo, opened.ledger, lot)
            if revoke
            else approve.approve(*opened, lot, duration, base)
        )

    run(as_json, work, _show, Approved)


def _show(_opened: Opened, result: Approved, out: Output) -> None:
    if approval := result.approval:
        until = time.strftime("%Y-%m-%d %H:%M", time.localtime(approval.expires))
        out.line("approved ", (approval.lot, "bold"), f" on {approval.base[:7]} until {until}")
    elif not result.problems:
        out.line((result.lot or "", "bold"), " is no longer approved")
