from functools import partial
from io import BytesIO, TextIOWrapper

import typer

from git_lot.cli.options import ACCEPT_REVISIONS, CLUSTER, JSON, TO, argument, option, switch
from git_lot.cli.output import Output, counted
from git_lot.cli.run import run, usage
from git_lot.cli.views import MARKS, flaky_summary, listed, show_failures, show_gates
from git_lot.commands.context import Context
from git_lot.commands.land import land
from git_lot.landing.offers import Options
from git_lot.rules.landings import Landed, Landing, covered_by
from git_lot.rules.results import Result
from git_lot.rules.revisions import Revision

_STATES = {
    "landed": "landed",
    "already-landed": "had landed already",
    "would-land": "would land",
    "pushed": "pushed",
    "would-push": "would be pushed",
    "failed": "did not land",
}


def command(
    revisions: list[str] | None = argument(
        "REV", "Branches or commits to land; the current branch by default."
    ),
    to: str | None = TO,
    remote: str | None = option("--remote", "NAME", "The remote that has the target."),
    dry_run: bool = switch("--dry-run -n", "Fetch and judge, and show what would land; push nothing."),
    batch: bool = switch("--batch", "Gate lots that edit no protected file together, and bisect a failure."),
    jobs: int = typer.Option(
        1, "--jobs", "-j", metavar="N", min=1, help="Judge N lots at once, each on top of those before it."
    ),
    cluster: str | None = CLUSTER,
    adopt: bool = switch("--adopt", "Judge and seal plain, amended or rebased commits as they stand."),
    pick: bool = switch("--pick", "Take only the commits or ranges named, for a backport."),
    review: bool = switch("--review", "Judge the branch as one change, push it, and open its pull request."),
    queue: bool = switch("--queue", "Judge and merge the approved pull requests that carry the label."),
    label: str | None = option("--label", "LABEL", "The label for --queue; 'land' by default."),
    accept_revisions: bool = ACCEPT_REVISIONS,
    accept: list[str] | None = option(
        "--accept", "LOT", "Accept the revisions of this lot, branch or commit only. Repeatable."
    ),
    as_json: bool = JSON,
) -> int:
    """Put sealed commits on the target, judged again if it moved.

    Each commit is judged against its landing parent. Then LFS objects are pushed, then receipts, then the
    branch by compare-and-swap, with every local hook off. Of several REVs the good ones land, and each
    failure is named. It is safe to repeat and to kill.
    """

    def work(context: Context) -> Landed:
        if review and (pick or batch):
            usage("--review goes with neither --pick nor --batch")
        if queue and (revisions or review or pick or batch or adopt or accept):
            usage(
                "--queue takes no REV, and goes with none of --review, --pick, --batch, --adopt and --accept"
            )
        if label and not queue:
            usage("--label goes only with --queue")
        options = Options(
            adopt=adopt,
            pick=pick,
            batch=batch,
            review=review,
            queue=queue,
            label=label or Options().label,
            dry_run=dry_run,
            accept_revisions=accept_revisions,
            accept=tuple(accept or ()),
            jobs=jobs,
            cluster=cluster,
        )
        return land(context, revisions or (), options, partial(_failure_text, context), to=to, remote=remote)

    return run(as_json, work, _show, Landed)


def _show(context: Context, result: Landed, out: Output) -> None:
    if not result.landings:
        return
    at = f" ({result.base[:7]})" if result.base else ""
    out.line((result.target or "", "bold"), at, ", a dry run" if result.dry_run else "")
    accepted = "would accept" if result.dry_run else "accepted"
    for landing, following in zip(result.landings, [*result.landings[1:], None], strict=True):
        state = _STATES[landing.state] + _new_commit(landing)
        mark = MARKS["fail" if landing.state == "failed" else "pass"]
        if landing.held:
            state, mark = "waits for the target", MARKS["not-run"]
        out.line(
            "  ", mark, " ", (landing.source[:7], "yellow"), f" {landing.subject[:72]}  ", (state, "dim")
        )
        # A batch's runs stand once, below its last lot.
        if following is None or following.gates is not landing.gates:
            show_gates(landing.gates, out, "      ")
            if landing.flaky:
                out.line(("      flaky: ", "dim"), listed([flaky_summary(test) for test in landing.flaky]))
        for revision in landing.accepted:
            out.line((f"      {accepted}: ", "dim"), _described(revision))
    if result.lfs_objects:
        out.line(f"  with {counted(result.lfs_objects, 'LFS object')}")
    if result.url:
        what = f"pull request #{result.pull_request}" if result.pull_request else "open a pull request"
        out.line(f"  {what}: {result.url}")
    show_failures(context, result, out)


def _failure_text(context: Context, result: Result) -> str:
    """Return the runs and their failures, as `verify` shows them in a pipe."""
    written = BytesIO()
    out = Output(TextIOWrapper(written, "utf-8"))
    show_gates(result.gates, out)
    show_failures(context, result, out)
    return written.getvalue().decode()


def _described(revision: Revision) -> str:
    subjects = f" ({listed(covered)})" if (covered := covered_by(revision)) else ""
    return f"'{revision.reason}' by {revision.by}{subjects}"


def _new_commit(landing: Landing) -> str:
    """Return the words that say under which id it landed, if that is not its own."""
    if landing.commit is None:
        return " as a new commit" if landing.rebuilt else ""
    return f" as {landing.commit[:7]}" if landing.commit != landing.source else ""
