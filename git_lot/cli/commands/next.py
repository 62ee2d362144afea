import shlex
from enum import StrEnum
from typing import Annotated

import typer

from git_lot.cli.options import Json
from git_lot.cli.output import Output
from git_lot.cli.run import Opened, run
from git_lot.cli.views import MARKS, show_gates
from git_lot.commands.next import NextOptions, next_step
from git_lot.rules.problems import Verdict
from git_lot.rules.results import Routed


class Opinion(StrEnum):
    PASS = "pass"
    FAIL = "fail"


def command(
    lot: Annotated[
        str | None, typer.Argument(metavar="[LOT]", help="A running lot; this worktree's by default.")
    ] = None,
    dispatch: Annotated[
        int | None,
        typer.Option(
            metavar="ID", help="Close only this dispatch. If it was closed last, give that answer again."
        ),
    ] = None,
    verdict: Annotated[
        Opinion | None, typer.Option(help="The reviewer's verdict, for an opinion stage only.")
    ] = None,
    message: Annotated[
        str,
        typer.Option("--message", "-m", metavar="TEXT", help="The reviewer's reason.", show_default=False),
    ] = "",
    by: Annotated[
        str, typer.Option(metavar="NAME", help="The reviewer, if it is not you.", show_default=False)
    ] = "",
    pause: Annotated[
        bool, typer.Option("--pause", help="Route, but open no dispatch, so that you can revise.")
    ] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Take up the last stage of a blocked or finished flow again.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Close the open dispatch, follow the flow, and brief the next worker.

    The edge that is followed depends on the last recorded verdict: none, or one for a tree that has changed
    since, is an error. It never waits. It exits 0 whenever it could route; read 'state' with --json.
    """

    def work(opened: Opened) -> Routed:
        opinion = Verdict(verdict.value) if verdict else None
        options = NextOptions(
            name=lot, dispatch=dispatch, opinion=opinion, reason=message, by=by, pause=pause, retry=retry
        )
        return next_step(*opened, options)

    run(as_json, work, _show, Routed)


def _show(opened: Opened, result: Routed, out: Output) -> None:
    name = f" {result.lot}" if result.worktree != str(opened.repo.worktree) else ""
    there = f" -C {shlex.quote(result.worktree or '')}" if name else ""
    if closed := result.closed:
        mark = MARKS["pass" if closed.result is Verdict.PASS else "fail"]
        out.line(
            mark,
            f" {closed.stage}: {closed.result} -> {closed.routed_to}",
            (f"  {closed.reason}".rstrip(), "dim"),
        )
        show_gates(result.gates, out, expects_red=closed.expect == "red")
    endings = {
        "paused": f"paused before '{result.stage}'; go on with: git lot next{name}",
        "done": f"the flow is finished: git{there} lot done",
        "blocked": f"blocked at '{result.stage}'; try again (git lot next{name} --retry), "
        f"or give up: git lot abandon{name}",
    }
    if result.state:
        out.line(result.brief or endings[result.state])
