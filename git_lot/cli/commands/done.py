import os
import subprocess
import sys
from functools import partial
from typing import Annotated

import typer

from git_lot.cli.options import Cluster, Json, To
from git_lot.cli.output import Output
from git_lot.cli.revising import Staged, answer_to, confirm_revision
from git_lot.cli.run import Opened, at_terminal, run, usage
from git_lot.cli.views import listed, show_judgement
from git_lot.commands.done import DoneOptions, Questions, done
from git_lot.repo import worktrees
from git_lot.rules.limits import MESSAGE_BYTES
from git_lot.rules.problems import Code, LotError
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
    staged: Staged = False,
    everything: Annotated[
        bool,
        typer.Option("--all", "-a", help="Take the whole workspace, and do not ask if a part is staged."),
    ] = False,
    revise: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="Accept the changed tests for this reason, as 'revise' does."),
    ] = None,
    signoff: Annotated[
        bool, typer.Option("--signoff", "-s", help="Add a Signed-off-by trailer with your name.")
    ] = False,
    author: Annotated[
        str | None,
        typer.Option(
            "--author",
            metavar="TEXT",
            help="The author: 'Name <address>', or a pattern for an earlier one.",
        ),
    ] = None,
    to: To = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Make one commit of the verified tree, bound to its evidence.

    Verifies the workspace, reusing runs that passed, and commits exactly that tree with its trailers and its
    receipt. Hooks are off; your identity and signing config are honoured. It is safe to repeat and to kill.
    With no message it takes that of the folded commits, the lot's title or the revision's reason, or else
    opens your editor. At a terminal it asks what to commit if only a part of the work is staged.
    """

    def work(opened: Opened) -> Judgement:
        if staged and everything:
            usage("give --staged or --all, not both")
        if message and file:
            usage("give -m or -F, not both")
        text = "\n\n".join(message) if message else None
        if file:
            text = _read(file)
        options = DoneOptions(
            message=text,
            squash=squash,
            amend=amend,
            staged=staged,
            revise=revise,
            signoff=signoff,
            author=author,
            to=to,
            cluster=cluster,
        )
        ask = Questions(
            message=partial(_edit, opened),
            only_staged=None if everything else _wants_only_staged,
            revision=confirm_revision,
        )
        return done(*opened, options, ask if at_terminal() else Questions())

    run(as_json, work, _show, Judgement)


def _wants_only_staged(staged: list[str], rest: list[str]) -> bool:
    err = Output(sys.stderr)
    err.line(("staged:     ", "green"), listed(staged))
    err.line(("not staged: ", "red"), listed(rest))
    answer = answer_to("Commit the [s]taged part, [e]verything, or [n]othing? [s/e/N]")
    if answer in ("s", "staged"):
        sys.argv.append("--staged")  # So that hints keep it.
        return True
    if answer in ("e", "everything", "a", "all"):
        return False
    hint = "take the staged part (git lot done --staged), or everything: git lot done --all"
    raise LotError.of(Code.DECLINED, "nothing was committed", hint)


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
