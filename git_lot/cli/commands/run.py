import sys

from git_lot.cli.options import JSON, STAGED, TO, argument, switch
from git_lot.cli.run import run, usage
from git_lot.commands.context import Context
from git_lot.commands.run import RunOptions, run_gate
from git_lot.rules.troubleshooting import Ran


def command(
    gate: str | None = argument("GATE", "It may be left out if there is only one."),
    args: list[str] | None = argument("ARG", "After '--': arguments for the test runner, or the shell."),
    shell: bool = switch("--shell", "Open your shell in place of the command."),
    staged: bool = STAGED,
    to: str | None = TO,
    as_json: bool = JSON,
) -> int:
    """Run a gate on your terminal, to debug it.

    The gate gets the workspace's snapshot in a checkout, with the dependencies and variables that 'verify'
    gives it, and no time limit. Edits made there are thrown away. It exits with the command's status, and is
    never a verdict.
    """
    # The parser does not say where `--` stood.
    handed_on = tuple(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else ())
    words = [gate, *(args or ())] if gate is not None else []
    own, ran = words[: len(words) - len(handed_on)], Ran()

    def work(context: Context) -> Ran:
        nonlocal ran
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
        ran = run_gate(context, options)
        return ran

    return run(as_json, work, lambda *_: None, Ran) or ran.exit_code or 0
