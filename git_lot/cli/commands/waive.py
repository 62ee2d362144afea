import sys
from typing import Annotated

import typer

from git_lot.cli.options import Json, To
from git_lot.cli.output import Output
from git_lot.cli.revising import Amend, Previous, Staged, Tree, agrees
from git_lot.cli.run import Opened, at_terminal, run
from git_lot.cli.views import counted, listed
from git_lot.commands.waive import WaiveOptions, waive
from git_lot.rules.results import Revised
from git_lot.rules.revisions import Revision


def command(
    message: Annotated[str, typer.Option("--message", "-m", metavar="REASON", help="Why they may fail.")],
    tests: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEST]...", help="Only these: each an id, the name at its end, or a file."),
    ] = None,
    previous: Previous = None,
    tree: Tree = None,
    amend: Amend = False,
    staged: Staged = False,
    to: To = None,
    as_json: Json = False,
) -> None:
    """Accept the tests that fail on the base too.

    It runs the suite on the work and on the base, lists the tests that fail on both or are flaky on the base, and
    asks. The waiver serves this clone's later lots too, and ends for each test when that passes on a base. It
    appears in the receipt and as a trailer of each commit that needs it.
    """

    def work(opened: Opened) -> Revised:
        request = WaiveOptions(
            reason=message, tests=tests or (), previous=previous, tree=tree, to=to, amend=amend, staged=staged
        )
        return waive(*opened, request, _confirm if at_terminal() else None)

    run(as_json, work, _show, Revised)


def _tests_of(revision: Revision) -> list[str]:
    return [test for tests in revision.waived.values() for test in tests]


def _confirm(revision: Revision) -> bool:
    tests, err = _tests_of(revision), Output(sys.stderr)
    for test in tests:
        err.line(("fails on the base too: ", "red"), test)
    return agrees(f"Let {counted(len(tests), 'test')} fail until it is fixed on the base?")


def _show(_opened: Opened, result: Revised, out: Output) -> None:
    if result.revision:
        out.line("waived: ", listed(_tests_of(result.revision)))
