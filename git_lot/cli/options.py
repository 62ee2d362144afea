"""Declaring a command's parameters, and the options that several commands share."""

from typing import Any

import typer

REQUIRED = ...


def switch(flags: str, about: str) -> Any:
    """Declare an option that takes no value."""
    return typer.Option(False, *flags.split(), help=about)


def option(flags: str, value: str, about: str, default: object = None) -> Any:
    """Declare an option. `value` names what it takes, such as REV; the completions go by that name."""
    return typer.Option(default, *flags.split(), metavar=value, help=about)


def argument(value: str, about: str, default: object = None) -> Any:
    return typer.Argument(default, metavar=value, help=about)


JSON = switch("--json", "Print one JSON object on standard output.")
TO = option("--to", "BRANCH", "The target branch, if it is not the usual one.")
STAGED = switch("--staged", "Take only what is staged, and leave the rest of the workspace alone.")
CLUSTER = option("--cluster", "ADDRESS", "Run the gates on this Dask scheduler's workers; if empty, here.")
ACCEPT_REVISIONS = switch(
    "--accept-revisions",
    "Accept revisions that were not confirmed here. A contract with approvers ignores it.",
)
PREVIOUS = option("--previous", "BINDING", "For scripts: the rules that a person has seen.")
TREE = option("--tree", "TREE", "For scripts: the work that a person has seen.")
AMEND = switch("--amend", "Revise the last sealed commit's rules, for 'done --amend'.")
