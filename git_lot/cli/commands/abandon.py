from git_lot.cli.options import JSON, argument
from git_lot.cli.output import Output
from git_lot.cli.run import run
from git_lot.commands.abandon import abandon
from git_lot.commands.context import Context
from git_lot.rules.results import Result


def command(
    lot: str | None = argument("LOT", "A started lot; this worktree's by default."), as_json: bool = JSON
) -> int:
    """Give a lot up, and free its claim.

    Its last snapshot stays reachable under refs/lots/kept/. Your own worktree keeps its files; one that
    'start --worktree' made is removed if nothing in it would be lost.
    """
    return run(as_json, lambda context: abandon(context, lot), _show, Result)


def _show(_context: Context, result: Result, out: Output) -> None:
    if not result.problems:
        out.line("abandoned ", (result.lot or "", "bold"))
