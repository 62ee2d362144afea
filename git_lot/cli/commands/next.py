import shlex
from typing import Literal

from git_lot.cli.options import JSON, argument, option, switch
from git_lot.cli.output import Output
from git_lot.cli.run import run
from git_lot.cli.views import MARKS, show_gates
from git_lot.commands.context import Context
from git_lot.commands.next import NextOptions, next_step
from git_lot.rules.problems import Verdict
from git_lot.rules.results import Routed


def command(
    lot: str | None = argument("LOT", "A running lot; this worktree's by default."),
    dispatch: int | None = option(
        "--dispatch", "ID", "Close only this dispatch. If it was closed last, give that answer again."
    ),
    verdict: Literal["pass", "fail"] | None = option(
        "--verdict", "VERDICT", "The reviewer's verdict, for an opinion stage only."
    ),
    message: str = option("--message -m", "TEXT", "The reviewer's reason.", ""),
    by: str = option("--by", "NAME", "The reviewer, if it is not you.", ""),
    pause: bool = switch("--pause", "Route, but open no dispatch, so that you can revise."),
    retry: bool = switch("--retry", "Take up the last stage of a blocked or finished flow again."),
    as_json: bool = JSON,
) -> int:
    """Close the open dispatch, follow the flow, and brief the next worker.

    The edge that is followed depends on the last recorded verdict: none, or one for a tree that has changed
    since, is an error. It never waits. It exits 0 whenever it could route; read 'state' with --json.
    """
    opinion = Verdict(verdict) if verdict else None
    options = NextOptions(
        name=lot, dispatch=dispatch, opinion=opinion, reason=message, by=by, pause=pause, retry=retry
    )
    return run(as_json, lambda context: next_step(context, options), _show, Routed)


def _show(context: Context, result: Routed, out: Output) -> None:
    name = f" {result.lot}" if result.worktree != str(context.repo.worktree) else ""
    there = f" -C {shlex.quote(result.worktree or '')}" if name else ""
    if closed := result.closed:
        mark = MARKS["pass" if closed.result is Verdict.PASS else "fail"]
        reason = (f"  {closed.reason}".rstrip(), "dim")
        out.line(mark, f" {closed.stage}: {closed.result} -> {closed.routed_to}", reason)
        show_gates(result.gates, out, expects_red=closed.expect == "red")
    endings = {
        "paused": f"paused before '{result.stage}'; go on with: git lot next{name}",
        "done": f"the flow is finished: git{there} lot done",
        "blocked": f"blocked at '{result.stage}'; try again (git lot next{name} --retry), "
        f"or give up: git lot abandon{name}",
    }
    if result.state:
        out.line(result.brief or endings[result.state])
