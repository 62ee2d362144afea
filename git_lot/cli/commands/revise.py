import sys
from typing import Annotated

import typer

from git_lot.cli.output import Output
from git_lot.cli.run import Json, Opened, To, at_terminal, run
from git_lot.cli.views import listed
from git_lot.commands.revise import Proposal, Request, revise
from git_lot.rules.results import Revised


def command(
    message: Annotated[str, typer.Option("--message", "-m", metavar="REASON", help="Why the rules change.")],
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Only these paths. The contract is revised only if named."),
    ] = None,
    test_command: Annotated[
        str, typer.Option(metavar="CMD", help="With no contract: judge by this suite.", show_default=False)
    ] = "",
    previous: Annotated[
        str | None,
        typer.Option(metavar="BINDING", help="Without a terminal: 'binding' from 'git lot status --json'."),
    ] = None,
    tree: Annotated[
        str | None, typer.Option("--tree", metavar="TREE", help="Without a terminal: 'tree' from the same.")
    ] = None,
    amend: Annotated[
        bool, typer.Option("--amend", help="Revise the last sealed commit's rules, for 'done --amend'.")
    ] = False,
    to: To = None,
    as_json: Json = False,
) -> None:
    """Accept changed tests, harness or frozen files as this lot's rules.

    For behaviour that changes on purpose. It runs the suite to see which tests are lost, shows the difference
    and asks. The revision covers those files as they stand and no later edit, and appears in the receipt and
    as a trailer.
    """

    def work(opened: Opened) -> Revised:
        named = [opened.repo.from_root(path) for path in paths or ()]
        request = Request(
            reason=message,
            paths=named,
            test_command=test_command,
            previous=previous,
            tree=tree,
            to=to,
            amend=amend,
        )
        return revise(*opened, request, _confirm if at_terminal() else None)

    run(as_json, work, _show, Revised)


def _confirm(proposal: Proposal) -> bool:
    err = Output(sys.stderr)
    for line in proposal.difference.splitlines():
        err.line((line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))
    for test in proposal.lost:
        err.line(("no longer runs: ", "red"), test)
    if proposal.test_command:
        err.line(f"the suite becomes: {proposal.test_command}")
    err.write("Accept this as the lot's rules? [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _show(_opened: Opened, result: Revised, out: Output) -> None:
    if revision := result.revision:
        out.line(
            "revised: ",
            listed([item.path for item in revision.paths]) or revision.test_command or "the suite",
        )
        if result.lost:
            out.line(f"  no longer runs: {listed(result.lost)}")
