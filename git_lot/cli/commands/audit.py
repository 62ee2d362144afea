import os
import sys
from typing import Annotated

import typer

from git_lot.cli.audit_views import show_markdown, show_text
from git_lot.cli.options import Cluster, Json
from git_lot.cli.run import Opened, run, usage
from git_lot.commands.audit import AuditOptions, audit, audit_push
from git_lot.rules.audits import Audit


def command(
    ranges: Annotated[
        list[str] | None, typer.Argument(metavar="[RANGE]...", help="The commits, such as v1.0..main.")
    ] = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Run the gates too; this can judge a tree that has no receipt.")
    ] = False,
    signed: Annotated[
        bool, typer.Option("--signed", help="Require each commit to be signed by a verifier.")
    ] = False,
    pre_receive: Annotated[
        bool, typer.Option("--pre-receive", help="Audit the push that standard input describes.")
    ] = False,
    branch: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="With --pre-receive: guard these branches, not only the target; may be repeated.",
        ),
    ] = None,
    cluster: Cluster = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the report as Markdown.")] = False,
    as_json: Json = False,
) -> None:
    """Check that commits went in by the rules, and report on them.

    Each commit is held to its receipt, its parent's contract and any signatures. The report says what changed
    in the tests and the contract, and who made, accepted and reviewed each revision and waiver. It needs no
    ledger and works in a bare repository.
    """

    def work(opened: Opened) -> Audit:
        if bool(ranges) == pre_receive or (branch and not pre_receive):
            usage("give either a range of commits, or --pre-receive with any --branch")
        if markdown and as_json:
            usage("give --markdown or --json, not both")
        if cluster and not rerun:
            usage("--cluster goes with --rerun")
        options = AuditOptions(rerun, signed, cluster)
        if pre_receive:
            return audit_push(*opened, map(os.fsdecode, sys.stdin.buffer), branch or (), options)
        return audit(*opened, ranges or (), options)

    run(as_json, work, show_markdown if markdown else show_text, Audit, keeps_ledger=not rerun)
