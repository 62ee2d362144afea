from git_lot.cli.options import JSON, switch
from git_lot.cli.output import Output
from git_lot.cli.run import run
from git_lot.commands.context import Context
from git_lot.commands.gc import gc
from git_lot.rules.results import Collected


def command(
    everything: bool = switch("--all", "Remove every run, log, pin and checkout that is not in use."),
    as_json: bool = JSON,
) -> int:
    """Remove old runs, logs, checkouts and pins.

    The other commands do this by themselves now and then. Nothing of an open lot is touched.
    """
    return run(as_json, lambda context: gc(context, everything=everything), _show, Collected)


def _show(_context: Context, result: Collected, out: Output) -> None:
    removed = ", ".join(f"{kind}: {number:,}" for kind, number in result.removed.items() if number)
    out.line(f"removed {removed}" if removed else "nothing to remove")
