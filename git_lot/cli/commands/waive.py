import sys

from git_lot.cli.options import AMEND, JSON, PREVIOUS, REQUIRED, STAGED, TO, TREE, argument, option
from git_lot.cli.output import Output, counted
from git_lot.cli.questions import agrees, at_terminal
from git_lot.cli.run import run
from git_lot.cli.views import listed
from git_lot.commands.context import Context
from git_lot.commands.waive import WaiveOptions, waive
from git_lot.rules.results import Revised
from git_lot.rules.revisions import Revision


def command(
    message: str = option("--message -m", "REASON", "Why they may fail.", REQUIRED),
    tests: list[str] | None = argument("TEST", "Only these: each an id, the name at its end, or a file."),
    previous: str | None = PREVIOUS,
    tree: str | None = TREE,
    amend: bool = AMEND,
    staged: bool = STAGED,
    to: str | None = TO,
    as_json: bool = JSON,
) -> int:
    """Accept the tests that fail on the base too.

    It runs the suite on the work and on the base, lists the tests that fail on both or are flaky on the base, and
    asks. The waiver serves this clone's later lots too, and ends for each test when that passes on a base. It
    appears in the receipt and as a trailer of each commit that needs it.
    """
    options = WaiveOptions(
        reason=message, tests=tests or (), previous=previous, tree=tree, to=to, amend=amend, staged=staged
    )
    confirm = _confirm if at_terminal() else None
    return run(as_json, lambda context: waive(context, options, confirm), _show, Revised)


def _tests_of(revision: Revision) -> list[str]:
    return [test for tests in revision.waived.values() for test in tests]


def _confirm(revision: Revision) -> bool:
    tests, err = _tests_of(revision), Output(sys.stderr)
    for test in tests:
        err.line(("fails on the base too: ", "red"), test)
    return agrees(f"Let {counted(len(tests), 'test')} fail until it is fixed on the base?")


def _show(_context: Context, result: Revised, out: Output) -> None:
    if result.revision:
        out.line("waived: ", listed(_tests_of(result.revision)))
