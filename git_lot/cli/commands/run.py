import sys
from typing import Annotated

import typer

from git_lot.cli.options import Json, To
from git_lot.cli.revising import Staged
from git_lot.cli.run import Opened, run, usage
from git_lot.commands.run import RunOptions, run_gate
from git_lot.rules.troubleshooting import Ran


def command(
    gate: Annotated[
        str | None, typer.Argument(metavar="[GATE]", help="It may be left out if there is only one.")
    ] = None,
    args: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ARG]...", help="After '--': arguments for the test runner, or the shell."),
    ] = None,
    shell: Annotated[bool, typer.Option("--shell", help="Open your shell in place of the command.")] = False,
    staged: Staged = False,
    to: To = None,
    as_json: Json = False,
) -> None:
    """Run a gate on your terminal, to debug it.

    The gate gets the workspace's snapshot in a checkout, with the dependencies and variables that 'verify'
    gives it, and no time limit. Edits made there are thrown away. It exits with the command's status, and is
    never a verdict.
    """
    statuses = []

    def work(opened: Opened) -> Ran:
        own, handed_on = _split([gate, *(args or ())] if gate is not None else [])
        if own[1:]:
            usage("arguments for the test runner go after '--'")
        options = RunOptions(
            gate=own[0] if own else None,
            args=handed_on,
            shell=shell,
            to=to,
            staged=staged,
            stdout=2 if as_json else 1,
        )
        result = run_gate(*opened, options)
        statuses.append(result.exit_code)
        return result

    try:
        run(as_json, work, lambda *_: None, Ran)
    except SystemExit as ours:
        sys.exit(ours.code or statuses[0] or 0)


def _split(words: list[str]) -> tuple[list[str], tuple[str, ...]]:
    """Those before `--` and those after it. The parser does not say where it stood."""
    after = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    return words[: len(words) - len(after)], tuple(after)
