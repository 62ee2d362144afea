import os
import sys
from typing import Annotated

import typer

from git_lot.cli.output import Output
from git_lot.cli.run import Json, Opened, run, usage
from git_lot.cli.views import MARKS, counted, show_failures
from git_lot.commands.audit import audit, audit_push
from git_lot.rules.audits import Audit
from git_lot.rules.problems import Verdict


def command(
    ranges: Annotated[
        list[str] | None, typer.Argument(metavar="[RANGE]...", help="The commits, such as v1.0..main.")
    ] = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Run the gates too; this can judge a forge's merge or squash.")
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
    as_json: Json = False,
) -> None:
    """Check that commits went in by the rules.

    For each commit it recomputes the seal, the contract and receipt digests, the path rules and any
    signatures. It needs no ledger and works in a bare repository.
    """

    def work(opened: Opened) -> Audit:
        if bool(ranges) == pre_receive or (branch and not pre_receive):
            usage("give either a range of commits, or --pre-receive with any --branch")
        if pre_receive:
            return audit_push(
                *opened, map(os.fsdecode, sys.stdin.buffer), branch or (), rerun=rerun, signed=signed
            )
        return audit(*opened, ranges or (), rerun=rerun, signed=signed)

    run(as_json, work, _show, Audit, keeps_ledger=not rerun)


def _show(opened: Opened, result: Audit, out: Output) -> None:
    bad = [commit for commit in result.commits if commit.verdict is not Verdict.PASS]
    for commit in bad:
        out.line(MARKS["fail"], " ", (commit.commit[:10], "yellow"), f" {commit.subject}")
    if result.commits or not result.problems:
        out.line(f"{counted(len(result.commits), 'commit')} audited, {len(bad)} at fault")
    show_failures(opened, result.gates, result.problems, out)
