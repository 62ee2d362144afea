from typing import Annotated

import typer

from git_lot.cli.options import Json, To
from git_lot.cli.output import Output
from git_lot.cli.run import Opened, at_terminal, run
from git_lot.commands.start import StartOptions, start
from git_lot.rules.results import Started


def command(
    lot: Annotated[str | None, typer.Argument(metavar="[LOT]", help="A lot of the contract's plan.")] = None,
    worktree: Annotated[
        bool, typer.Option("--worktree", help="Work in a new worktree, on the branch lot/LOT.")
    ] = False,
    package: Annotated[
        str,
        typer.Option(
            metavar="PATH", help="With no contract: judge by this package's suite.", show_default=False
        ),
    ] = "",
    test_command: Annotated[
        str, typer.Option(metavar="CMD", help="With no contract: judge by this suite.", show_default=False)
    ] = "",
    allow_commits: Annotated[
        bool, typer.Option("--allow-commits", help="Permit commits before 'done --squash'.")
    ] = False,
    to: To = None,
    as_json: Json = False,
) -> None:
    """Start a lot: record its base and rules, and take its claim.

    The base, the contract, the suite and the protected files as they are now hold until the lot is done or
    abandoned. A lot that is unknown, finished, claimed or waiting on another is refused. Run it again after
    taking in the target, to move the base.
    """

    def work(opened: Opened) -> Started:
        directory = opened.repo.from_root(package) if package else ""
        options = StartOptions(
            name=lot,
            worktree=worktree,
            package=directory,
            test_command=test_command,
            allow_commits=allow_commits,
            to=to,
            at_terminal=at_terminal(),
        )
        return start(*opened, options)

    run(as_json, work, _show, Started)


def _show(opened: Opened, result: Started, out: Output) -> None:
    if not result.problems:
        out.line(
            "started ",
            (result.lot or "", "bold"),
            f" on {result.base_reason} ({(result.base or 'none')[:7]})",
        )
        if result.worktree != str(opened.repo.worktree):
            out.line(f"  in {result.worktree}")
