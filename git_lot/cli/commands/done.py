import os
import subprocess
import sys
from functools import partial

from git_lot.cli.options import CLUSTER, JSON, STAGED, TO, option, switch
from git_lot.cli.output import Output
from git_lot.cli.questions import answer_to, at_terminal, confirm_revision
from git_lot.cli.run import run, usage
from git_lot.cli.views import listed, show_commit
from git_lot.commands.context import Context
from git_lot.commands.done import DoneOptions, Questions, done
from git_lot.repo import worktrees
from git_lot.rules.limits import MESSAGE_BYTES
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Judgement

_FILES_LISTED = 50
_DRAFT = "LOT_EDITMSG"  # kept between runs, so that a failing gate loses no message


def command(
    message: list[str] | None = option(
        "--message -m", "TEXT", "The commit message; each further one is a paragraph."
    ),
    file: str | None = option("--file -F", "FILE", "Take the message from this file; '-' is standard input."),
    squash: bool = switch("--squash", "Fold the commits since the base into this one."),
    amend: bool = switch("--amend", "Fold new work into the last sealed commit."),
    staged: bool = STAGED,
    everything: bool = switch("--all -a", "Take the whole workspace, and do not ask if a part is staged."),
    revise: str | None = option(
        "--revise", "REASON", "Accept the changed tests for this reason, as 'revise' does."
    ),
    signoff: bool = switch("--signoff -s", "Add a Signed-off-by trailer with your name."),
    author: str | None = option(
        "--author", "TEXT", "The author: 'Name <address>', or a pattern for an earlier one."
    ),
    to: str | None = TO,
    cluster: str | None = CLUSTER,
    as_json: bool = JSON,
) -> int:
    """Make one commit of the verified tree, bound to its evidence.

    Verifies the workspace, reusing runs that passed, and commits exactly that tree with its trailers and its
    receipt. Hooks are off; your identity and signing config are honoured. It is safe to repeat and to kill.
    With no message it takes that of the folded commits, the lot's title or the revision's reason, or else
    opens your editor. At a terminal it asks what to commit if only a part of the work is staged.
    """

    def work(context: Context) -> Judgement:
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
            message=partial(_edit, context),
            only_staged=None if everything else _wants_only_staged,
            revision=confirm_revision,
        )
        return done(context, options, ask if at_terminal() else Questions())

    return run(as_json, work, _show, Judgement)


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


def _edit(context: Context) -> str:
    """Have the user write the message in their editor, and return it."""
    draft = context.repo.git_dir / _DRAFT
    if not draft.exists():
        draft.write_text("\n# The message for this lot. Lines that start with '#' are left out.\n")
    editor = worktrees.editor(context.repo)
    edited = subprocess.run(["sh", "-c", f'{editor} "$@"', editor, draft], stdout=sys.stderr, check=False)
    if edited.returncode:
        usage("the editor failed, so there is no message")
    return "\n".join(line for line in _read(str(draft)).splitlines() if not line.startswith("#"))


def _show(context: Context, result: Judgement, out: Output) -> None:
    show_commit(context, result, out)
    if result.commit:
        (context.repo.git_dir / _DRAFT).unlink(missing_ok=True)
    for heading, paths in (("added", result.added), ("deleted", result.deleted)):
        if paths:
            out.line((f"  {heading}: ", "dim"), listed(paths, _FILES_LISTED))
