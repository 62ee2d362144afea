"""The options that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
To = Annotated[
    str | None, typer.Option("--to", metavar="BRANCH", help="The target branch, if it is not the usual one.")
]
AcceptRevisions = Annotated[
    bool,
    typer.Option(
        "--accept-revisions",
        help="Accept revisions that were not confirmed here. A contract with approvers ignores it.",
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run the gates on this Dask scheduler's workers; if empty, here."),
]
