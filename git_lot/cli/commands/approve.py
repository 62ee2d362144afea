import time

from git_lot.cli.options import JSON, REQUIRED, argument, option, switch
from git_lot.cli.output import Output
from git_lot.cli.run import run
from git_lot.commands.approve import approve, end_approval
from git_lot.commands.context import Context
from git_lot.rules.results import Approved


def command(
    lot: str = argument("LOT", "A lot of the contract's plan.", REQUIRED),
    duration: str = option("--for", "DURATION", "How long it holds, such as 30m, 8h or 2d.", "8h"),
    revoke: bool = switch("--revoke", "End the approval now."),
    base: str | None = option("--base", "REV", "The lot's base, if it was made in another clone."),
    as_json: bool = JSON,
) -> int:
    """Approve a lot for a time.

    The approval is bound to the contract, the base and the scope; a change to any of them ends it. Where the
    contract names approvers, it is signed with your SSH signing key.
    """
    if revoke:
        return run(as_json, lambda context: end_approval(context, lot), _show, Approved)
    return run(as_json, lambda context: approve(context, lot, duration, base), _show, Approved)


def _show(_context: Context, result: Approved, out: Output) -> None:
    if approval := result.approval:
        until = time.strftime("%Y-%m-%d %H:%M", time.localtime(approval.expires))
        out.line("approved ", (approval.lot, "bold"), f" on {approval.base[:7]} until {until}")
    elif not result.problems:
        out.line((result.lot or "", "bold"), " is no longer approved")
