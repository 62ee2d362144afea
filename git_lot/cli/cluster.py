"""The option of every command that can send its gates to a cluster."""

from typing import Annotated

import typer

Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run the gates on this Dask scheduler's workers; if empty, here."),
]
