from git_lot.cli.options import AMEND, JSON, PREVIOUS, REQUIRED, STAGED, TO, TREE, argument, option
from git_lot.cli.output import Output
from git_lot.cli.questions import at_terminal, confirm_revision
from git_lot.cli.run import run
from git_lot.cli.views import listed
from git_lot.commands.context import Context
from git_lot.commands.revise import revise
from git_lot.plans.revising import ReviseOptions
from git_lot.rules.results import Revised


def command(
    message: str = option("--message -m", "REASON", "Why the rules change.", REQUIRED),
    paths: list[str] | None = argument("PATH", "Only these paths. The contract is revised only if named."),
    test_command: str = option("--test-command", "CMD", "With no contract: judge by this suite.", ""),
    previous: str | None = PREVIOUS,
    tree: str | None = TREE,
    amend: bool = AMEND,
    staged: bool = STAGED,
    to: str | None = TO,
    as_json: bool = JSON,
) -> int:
    """Accept changed tests, harness or frozen files in place of the originals.

    For behaviour that changes on purpose. It runs the suite to see which tests are lost, shows the difference
    and asks. The revision covers those files as they stand and no later edit, and appears in the receipt and
    as a trailer. 'git lot done --revise' does this and commits.
    """

    def work(context: Context) -> Revised:
        named = [context.repo.from_root(path) for path in paths or ()]
        options = ReviseOptions(
            reason=message,
            paths=named,
            test_command=test_command,
            previous=previous,
            tree=tree,
            to=to,
            amend=amend,
            staged=staged,
        )
        return revise(context, options, confirm_revision if at_terminal() else None)

    return run(as_json, work, _show, Revised)


def _show(_context: Context, result: Revised, out: Output) -> None:
    if revision := result.revision:
        paths = listed([item.path for item in revision.paths])
        out.line("revised: ", paths or revision.test_command or "the suite")
        if result.lost:
            out.line(f"  no longer runs: {listed(result.lost)}")
