"""The options and the question of the commands that change a lot's rules."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from git_lot.cli.output import Output

if TYPE_CHECKING:
    from git_lot.plans.revising import Draft

Previous = Annotated[
    str | None,
    typer.Option(metavar="BINDING", help="Without a terminal: 'binding' from 'git lot status --json'."),
]
Tree = Annotated[
    str | None, typer.Option("--tree", metavar="TREE", help="Without a terminal: 'tree' from the same.")
]
Amend = Annotated[
    bool, typer.Option("--amend", help="Revise the last sealed commit's rules, for 'done --amend'.")
]
Staged = Annotated[
    bool,
    typer.Option("--staged", help="Take only what is staged, and leave the rest of the workspace alone."),
]


def answer_to(question: str) -> str:
    """Ask at the terminal. The answer is in lower case."""
    Output(sys.stderr).write(f"{question} ")
    return sys.stdin.readline().strip().lower()


def agrees(question: str) -> bool:
    return answer_to(f"{question} [y/N]") in ("y", "yes")


def confirm_revision(draft: "Draft") -> bool:
    err = Output(sys.stderr)
    for line in draft.difference.splitlines():
        err.line((line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))
    for test in draft.lost:
        err.line(("no longer runs: ", "red"), test)
    for gate, number in draft.revision.fewer.items():
        err.line(("fewer tests run: ", "red"), f"{number} in '{gate}'")
    if draft.revision.test_command:
        err.line(f"the suite becomes: {draft.revision.test_command}")
    return agrees("Accept this as the lot's rules?")
