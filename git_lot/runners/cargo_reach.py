"""Which of cargo's test programs an edit can affect.

Only an edit within them narrows a run: all tests of a package link its library, and leaving packages out
would change the features with which the others are built.
"""

from collections.abc import Sequence

from msgspec import Struct, json

from git_lot.rules.reports import Results, Selection
from git_lot.rules.trees import LINK
from git_lot.runners.runner import Edit


class Programs(Struct):
    sources: dict[str, list[str]]  # by each one's root file: its Rust files that the code does not read
    reaching_all: list[str]  # those that can start a process, or read Rust source


def affected_tests(runner: str, run: Results, edit: Edit) -> Sequence[Selection] | None:
    text = run.footprint.reach.get(runner)
    if not (text and run.footprint.is_complete):
        return None
    programs, roots = json.decode(text, type=Programs), []
    for path, *entries in edit.changes:
        readers = [root for root, files in programs.sources.items() if path in files]
        if not readers or any(entry and entry.mode == LINK for entry in entries):
            return None
        roots += readers + programs.reaching_all
    return [Selection(root) for root in dict.fromkeys(roots)]
