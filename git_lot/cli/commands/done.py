import os
import subprocess
import sys
from functools import partial
from typing import Annotated

import typer

from git_lot.cli.output import Output
from git_lot.cli.run import Json, Opened, To, at_terminal, run, usage
from git_lot.cli.views import listed, show_judgement
from git_lot.commands.done import done
from git_lot.repo import worktrees
from git_lot.rules.limits import MESSAGE_BYTES
from git_lot.rules.results import Judgement

_FILES_LISTED = 50


def command(
    message: Annotated[
        list[str] | None,
        typer.Option(
            "--message", "-m", metavar="TEXT", help="The commit message; each further one is a paragraph."
        ),
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(
            "--file", "-F", metavar="FILE", help="Take the message from this file; '-' is standard input."
        ),
    ] = None,
    squash: Annotated[
        bool, typer.Option("--squash", help="Fold the commits since the base into this one.")
    ] = False,
    amend: Annotated[
        bool, typer.Option("--amend", help="Fold new work into the last sealed commit.")
    ] = False,
    to: To = None,
    as_json: Json = False,
) -> None:
    """Make one commit of the verified tree, bound to its evidence.

    Verifies the workspace, reusing runs that passed, and commits exactly that tree with its trailers and its
    receipt. Hooks are off; your identity and signing config are honoured. It is safe to repeat and to kill.
    With no message it takes that of the folded commits, or the lot's title, or opens your editor.
    """

    def work(opened: Opened) -> Judgement:
        if message and file:
            usage("give -m or -F, not both")
        text = "\n\n".join(message) if message else None
        if file:
            text = _read(file)
        compose = partial(_edit, opened) if at_terminal() else None
        return done(*opened, text, compose=compose, squash=squash, amend=amend, to=to)

    run(as_json, work, _show, Judgement)


def _read(file: str) -> str:
    try:
        with open(0 if file == "-" else file, "rb", closefd=file != "-") as source:
            return os.fsdecode(source.read(4 * MESSAGE_BYTES + 1))
    except OSError as error:
        usage(f"can't read '{file}': {error.strerror}")


def _edit(opened: Opened) -> str:
    # Kept between runs, so that a failing gate loses no message.
    draft = opened.repo.git_dir / "LOT_EDITMSG"
    if not draft.exists():
        draft.write_text("\n# The message for this lot. Lines that start with '#' are left out.\n")
    editor = worktrees.editor(opened.repo)
    if subprocess.run(
        ["sh", "-c", f'{editor} "$@"', editor, draft], stdout=sys.stderr, check=False
    ).returncode:
        usage("the editor failed, so there is no message")
    return "\n".join(line for line in _read(str(draft)).splitlines() if not line.startswith("#"))


def _show(opened: Opened, result: Judgement, out: Output) -> None:
    if result.gates:
        show_judgement(opened, result, out)
    if result.commit:
        (opened.repo.git_dir / "LOT_EDITMSG").unlink(missing_ok=True)
        subject = opened.repo.objects.commit(result.commit).subject
        out.line(
            "committed " if result.created else "already done: ", (result.commit[:7], "yellow"), f" {subject}"
        )
        for heading, paths in (("added", result.added), ("deleted", result.deleted)):
            if paths:
                out.line((f"  {heading}: ", "dim"), listed(paths, _FILES_LISTED))
