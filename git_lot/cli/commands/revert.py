from typing import Annotated

import typer

from git_lot.cli.options import Json, To
from git_lot.cli.output import Output
from git_lot.cli.revising import confirm_revision
from git_lot.cli.run import Opened, at_terminal, run, usage
from git_lot.cli.views import show_judgement
from git_lot.commands.done import Questions
from git_lot.commands.revert import revert
from git_lot.rules.results import Judgement


def command(
    revision: Annotated[
        str, typer.Argument(metavar="REV", help="A commit, a range such as A..B, or a named lot.")
    ],
    message: Annotated[
        str | None, typer.Option("--message", "-m", metavar="REASON", help="Why it is taken back.")
    ] = None,
    to: To = None,
    as_json: Json = False,
) -> None:
    """Make a sealed lot that takes a landed one back.

    It applies the reverse change, works out the revision that this needs, judges the result and commits it.
    At a terminal it shows the revision and asks. Uncommitted work in other files stays as it is, and if the
    revert does not pass, nothing changes. A merge is taken back to its first parent.
    """

    def work(opened: Opened) -> Judgement:
        if message and message.isdigit():
            usage("-m gives the reason; a merge is always taken back to its first parent")
        ask = Questions(revision=confirm_revision if at_terminal() else None)
        return revert(*opened, revision, (message or "").strip() or None, to, ask)

    run(as_json, work, _show, Judgement)


def _show(opened: Opened, result: Judgement, out: Output) -> None:
    if result.gates:
        show_judgement(opened, result, out)
    if result.commit:
        subject = opened.repo.objects.commit(result.commit).subject
        state = "committed " if result.created else "already done: "
        out.line(state, (result.commit[:7], "yellow"), f" {subject}")
