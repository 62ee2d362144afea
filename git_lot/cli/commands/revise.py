from typing import Annotated

import typer

from git_lot.cli.options import Json, To
from git_lot.cli.output import Output
from git_lot.cli.revising import Amend, Previous, Staged, Tree, confirm_revision
from git_lot.cli.run import Opened, at_terminal, run
from git_lot.cli.views import listed
from git_lot.commands.revise import revise
from git_lot.plans.revising import ReviseOptions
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
    previous: Previous = None,
    tree: Tree = None,
    amend: Amend = False,
    staged: Staged = False,
    to: To = None,
    as_json: Json = False,
) -> None:
    """Accept changed tests, harness or frozen files as this lot's rules.

    For behaviour that changes on purpose. It runs the suite to see which tests are lost, shows the difference
    and asks. The revision covers those files as they stand and no later edit, and appears in the receipt and
    as a trailer. 'git lot done --revise' does this and commits.
    """

    def work(opened: Opened) -> Revised:
        named = [opened.repo.from_root(path) for path in paths or ()]
        request = ReviseOptions(
            reason=message,
            paths=named,
            test_command=test_command,
            previous=previous,
            tree=tree,
            to=to,
            amend=amend,
            staged=staged,
        )
        return revise(*opened, request, confirm_revision if at_terminal() else None)

    run(as_json, work, _show, Revised)


def _show(_opened: Opened, result: Revised, out: Output) -> None:
    if revision := result.revision:
        out.line(
            "revised: ",
            listed([item.path for item in revision.paths]) or revision.test_command or "the suite",
        )
        if result.lost:
            out.line(f"  no longer runs: {listed(result.lost)}")
