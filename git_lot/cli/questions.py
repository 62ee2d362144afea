"""Asking the user at a terminal."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from git_lot.cli.output import Output

if TYPE_CHECKING:
    from git_lot.plans.revising import Draft


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def answer_to(question: str) -> str:
    """Ask at the terminal, and return the answer in lower case."""
    Output(sys.stderr).write(f"{question} ")
    return sys.stdin.readline().strip().lower()


def agrees(question: str) -> bool:
    return answer_to(f"{question} [y/N]") in ("y", "yes")


def confirm_revision(draft: "Draft") -> bool:
    """Show what the revision would accept, and return True if the user agrees."""
    err = Output(sys.stderr)
    for line in draft.difference.splitlines():
        err.line((line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))
    for test in draft.lost:
        err.line(("no longer runs: ", "red"), test)
    for gate, number in draft.revision.fewer.items():
        err.line(("fewer tests run: ", "red"), f"{number} in '{gate}'")
    if draft.revision.test_command:
        err.line(f"the test command becomes: {draft.revision.test_command}")
    return agrees(f"Accept {' and '.join(_subjects(draft))}?")


def _subjects(draft: "Draft") -> Iterator[str]:
    revision = draft.revision
    if paths := [item.path for item in revision.paths]:
        yield f"the change to '{paths[0]}'" if len(paths) == 1 else f"the changes to these {len(paths)} files"
    if lost := max(len(draft.lost), sum(revision.fewer.values())):  # A lost test counts in both.
        yield "that a test no longer runs" if lost == 1 else f"that {lost:,} tests no longer run"
    if revision.test_command:
        yield "the new test command"
