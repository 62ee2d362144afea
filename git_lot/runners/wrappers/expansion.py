"""What is found by looking inside a wrapper."""

from collections.abc import Sequence
from typing import NamedTuple

from git_lot.rules.protection import ProtectedPart


class Command(NamedTuple):
    words: tuple[str, ...]
    cwd: str
    variables: tuple[str, ...] = ()  # the `NAME=value` that its wrapper sets for it


class Expansion(NamedTuple):
    commands: Sequence[Command] = ()
    text: str = ""  # the script, recipe or config that holds the commands
    harness: tuple[str, ...] = ()
    partial: tuple[ProtectedPart, ...] = ()
    uncertain: Sequence[Command] = ()  # commands that may well not run: protected, but no report is expected
