from git_lot.cli.options import JSON, TO, argument, option, switch
from git_lot.cli.output import Output
from git_lot.cli.questions import at_terminal
from git_lot.cli.run import run
from git_lot.commands.context import Context
from git_lot.commands.start import StartOptions, start
from git_lot.rules.results import Started


def command(
    lot: str | None = argument("LOT", "A lot of the contract's plan."),
    worktree: bool = switch("--worktree", "Work in a new worktree, on the branch lot/LOT."),
    package: str = option("--package", "PATH", "With no contract: judge by this package's suite.", ""),
    test_command: str = option("--test-command", "CMD", "With no contract: judge by this suite.", ""),
    allow_commits: bool = switch("--allow-commits", "Permit commits before 'done --squash'."),
    to: str | None = TO,
    as_json: bool = JSON,
) -> int:
    """Start a lot: record its base and rules, and take its claim.

    The base, the contract, the suite and the protected files as they are now hold until the lot is done or
    abandoned. A lot that is unknown, finished, claimed or waiting on another is refused. Run it again after
    taking in the target, to move the base.
    """

    def work(context: Context) -> Started:
        options = StartOptions(
            name=lot,
            worktree=worktree,
            package=context.repo.from_root(package) if package else "",
            test_command=test_command,
            allow_commits=allow_commits,
            to=to,
            at_terminal=at_terminal(),
        )
        return start(context, options)

    return run(as_json, work, _show, Started)


def _show(context: Context, result: Started, out: Output) -> None:
    if not result.problems:
        base = (result.base or "none")[:7]
        out.line("started ", (result.lot or "", "bold"), f" on {result.base_reason} ({base})")
        if result.worktree != str(context.repo.worktree):
            out.line(f"  in {result.worktree}")
