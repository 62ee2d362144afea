import os
import sys
from contextlib import closing
from typing import Annotated

import typer

from git_lot.cli.options import Json
from git_lot.cli.output import Output
from git_lot.cli.run import run_anywhere
from git_lot.commands.hook import set_hook
from git_lot.repo.repository import Repository
from git_lot.rules.hosts import Hooked, Host, stop_command

app = typer.Typer(
    rich_markup_mode=None,
    no_args_is_help=True,
    help="""Check, when a coding agent stops, that its work has a verdict.

    Every host can let an agent stop regardless, so 'next', 'done' and 'land' do the enforcing.
    """,
)

# By whether it was to be installed, and whether the file changed.
_OUTCOMES = {
    (True, True): "installed the stop hook in",
    (True, False): "the stop hook is already in",
    (False, True): "removed the stop hook from",
    (False, False): "there is no stop hook in",
}

Which = Annotated[Host, typer.Argument(metavar="HOST", help="One of claude, codex, gemini and cursor.")]
User = Annotated[bool, typer.Option("--user", help="Edit your own settings, not the project's.")]
Nudge = Annotated[
    bool,
    typer.Option("--nudge", help="Send the agent back, up to 3 times, while its changes have not passed."),
]


@app.command()
def stop(nudge: Nudge = False) -> None:
    """Answer an agent's stop event, read from standard input.

    A stage whose worker stopped without running 'git lot verify' is recorded as an error, gate-skipped. It runs
    no gate, always prints one JSON object, and always exits 0.
    """
    from git_lot.cli import stop as light

    light.stop(["--nudge"] if nudge else [])


@app.command()
def install(host: Which, nudge: Nudge = False, user: User = False, as_json: Json = False) -> None:
    """Add the stop hook to a host's settings.

    All other settings stay. Running it again replaces the hook, and never adds a second.
    """
    _set(host, user, stop_command(os.path.dirname(os.path.abspath(sys.argv[0])), nudge=nudge), as_json)


@app.command()
def uninstall(host: Which, user: User = False, as_json: Json = False) -> None:
    """Take the stop hook out of a host's settings.

    All other settings stay. A file that held nothing else is removed.
    """
    _set(host, user, None, as_json)


def _set(host: Host, user: bool, command: str | None, as_json: bool) -> None:
    def work(out: Output | None) -> Hooked:
        if user:
            result = set_hook(host, None, command)
        else:
            with closing(Repository()) as repo:
                result = set_hook(host, repo.workspace, command)
        if out:
            out.line(f"{_OUTCOMES[bool(command), result.changed]} {result.path}")
        return result

    run_anywhere(as_json, work, Hooked)
