from git_lot.cli.options import JSON, REQUIRED, TO, argument, option
from git_lot.cli.questions import at_terminal, confirm_revision
from git_lot.cli.run import run, usage
from git_lot.cli.views import show_commit
from git_lot.commands.context import Context
from git_lot.commands.done import Questions
from git_lot.commands.revert import revert
from git_lot.rules.results import Judgement


def command(
    revision: str = argument("REV", "A commit, a range such as A..B, or a named lot.", REQUIRED),
    message: str | None = option("--message -m", "REASON", "Why it is taken back."),
    to: str | None = TO,
    as_json: bool = JSON,
) -> int:
    """Make a sealed lot that takes a landed one back.

    It applies the reverse change, works out the revision that this needs, judges the result and commits it.
    At a terminal it shows the revision and asks. Uncommitted work in other files stays as it is, and if the
    revert does not pass, nothing changes. A merge is taken back to its first parent.
    """

    def work(context: Context) -> Judgement:
        if message and message.isdigit():
            usage("-m gives the reason; a merge is always taken back to its first parent")
        ask = Questions(revision=confirm_revision if at_terminal() else None)
        return revert(context, revision, (message or "").strip() or None, to, ask)

    return run(as_json, work, show_commit, Judgement)
