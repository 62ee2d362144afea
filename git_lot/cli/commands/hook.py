import os
import sys
from contextlib import closing

import typer

from git_lot.cli.options import JSON, REQUIRED, argument, switch
from git_lot.cli.output import Output
from git_lot.cli.run import run_anywhere
from git_lot.cli.stop import answer_stop_event
from git_lot.commands.hook import set_hook
from git_lot.repo.config import set_local
from git_lot.repo.repository import Repository
from git_lot.rules.hosts import ASKED_ABOUT, DIRECTORY_SETTING, Hooked, Host, stop_command

app = typer.Typer(
    rich_markup_mode=None,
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

HOST = argument("HOST", "One of claude, codex, gemini and cursor.", REQUIRED)
USER = switch("--user", "Edit your own settings, not the project's.")
NUDGE = switch("--nudge", "Send the agent back, up to 3 times, while its changes have not passed.")


@app.command()
def stop(nudge: bool = NUDGE) -> int:
    """Answer an agent's stop event, read from standard input.

    A stage whose worker stopped without running 'git lot verify' is recorded as an error, gate-skipped. You are
    told of edited tests, and of revisions and waivers that nobody confirmed. It runs no gate, and always exits 0.
    """
    return answer_stop_event(nudges=nudge)


@app.command()
def install(host: Host = HOST, nudge: bool = NUDGE, user: bool = USER, as_json: bool = JSON) -> int:
    """Add the stop hook to a host's settings, and rules that make the agent ask.

    All other settings stay. Running it again replaces the hook, and never adds a second.
    """
    return _set(host, user, stop_command(_own_directory() if user else None, nudge=nudge), as_json)


@app.command()
def uninstall(host: Host = HOST, user: bool = USER, as_json: bool = JSON) -> int:
    """Take the stop hook and its rules out of a host's settings.

    All other settings stay. A file that held nothing else is removed.
    """
    return _set(host, user, None, as_json)


def _own_directory() -> str:
    return os.path.dirname(os.path.abspath(sys.argv[0]))


def _set(host: Host, user: bool, command: str | None, as_json: bool) -> int:
    def work(out: Output | None) -> Hooked:
        if user:
            result = set_hook(host, None, command)
        else:
            with closing(Repository()) as repo:
                result = set_hook(host, repo.workspace, command)
                if command:
                    set_local(repo.git, DIRECTORY_SETTING, _own_directory())
        if out:
            out.line(f"{_OUTCOMES[bool(command), result.changed]} {result.path}")
            if result.changed and result.rules_path:
                verb = "added" if command else "removed"
                out.line(f"{verb} the rules that ask before {ASKED_ABOUT}: {result.rules_path}")
            if command and not user:
                out.line(f"it finds git-lot by {DIRECTORY_SETTING}, now set in this clone's git config")
        return result

    return run_anywhere(as_json, work, Hooked)
