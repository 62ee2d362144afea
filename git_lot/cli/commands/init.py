from git_lot.cli.options import JSON, option
from git_lot.cli.output import Output
from git_lot.cli.questions import at_terminal
from git_lot.cli.run import run
from git_lot.commands.context import Context
from git_lot.commands.init import init
from git_lot.rules.contract import CONTRACT_PATH
from git_lot.rules.results import Revised


def command(
    test_command: str = option(
        "--test-command", "CMD", "The suite, if it is not the one that is detected.", ""
    ),
    as_json: bool = JSON,
) -> int:
    """Write a first contract.

    Writes .lot/contract.toml with the project's test suite, and with the lint, type and format checks of its
    Makefile, package scripts, tox, nox and pre-commit. It runs each once, comments out a check that does not
    pass here, and says if the suite fails. You may edit the file until 'git lot done' commits it. If it then
    no longer runs the detected suite, landing it takes --accept-revisions. In a monorepo, each package gets a
    gate of its own.
    """
    return run(
        as_json, lambda context: init(context, test_command, at_terminal=at_terminal()), _show, Revised
    )


def _show(_context: Context, result: Revised, out: Output) -> None:
    if result.contract and not result.problems:
        out.line("wrote ", (CONTRACT_PATH, "bold"))
        for line in result.contract.splitlines():
            if line and not line.startswith("#"):
                out.line(f"  {line}")
        out.line('edit it if you like, then commit it: git lot done -m "Add the contract"')
