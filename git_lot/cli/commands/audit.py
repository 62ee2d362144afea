import os
import sys

from git_lot.cli.audit_views import show_markdown, show_text
from git_lot.cli.options import CLUSTER, JSON, argument, option, switch
from git_lot.cli.run import run, usage
from git_lot.commands.audit import AuditOptions, audit, audit_push
from git_lot.commands.context import Context
from git_lot.rules.audits import Audit


def command(
    ranges: list[str] | None = argument("RANGE", "The commits, such as v1.0..main."),
    rerun: bool = switch("--rerun", "Run the gates too; this can judge a tree that has no receipt."),
    signed: bool = switch("--signed", "Require each commit to be signed by a verifier."),
    pre_receive: bool = switch("--pre-receive", "Audit the push that standard input describes."),
    branch: list[str] | None = option(
        "--branch",
        "PATTERN",
        "With --pre-receive: guard these branches, not only the target; may be repeated.",
    ),
    cluster: str | None = CLUSTER,
    markdown: bool = switch("--markdown", "Print the report as Markdown."),
    as_json: bool = JSON,
) -> int:
    """Check that commits went in by the rules, and report on them.

    Each commit is held to its receipt, its parent's contract and any signatures. The report says what changed
    in the tests and the contract, and who made, accepted and reviewed each revision and waiver. It needs no
    ledger and works in a bare repository.
    """

    def work(context: Context) -> Audit:
        if bool(ranges) == pre_receive or (branch and not pre_receive):
            usage("give either a range of commits, or --pre-receive with any --branch")
        if markdown and as_json:
            usage("give --markdown or --json, not both")
        if cluster and not rerun:
            usage("--cluster goes with --rerun")
        options = AuditOptions(rerun, signed, cluster)
        if pre_receive:
            return audit_push(context, map(os.fsdecode, sys.stdin.buffer), branch or (), options)
        return audit(context, ranges or (), options)

    return run(as_json, work, show_markdown if markdown else show_text, Audit, keeps_ledger=not rerun)
