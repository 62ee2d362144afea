import shlex
from enum import StrEnum
from typing import Annotated

import typer

from git_lot.cli.options import AcceptRevisions, Cluster, Json, To
from git_lot.cli.revising import Staged
from git_lot.cli.run import Opened, run, usage
from git_lot.cli.views import show_judgement
from git_lot.commands.verify import VerifyOptions, verify, verify_commit
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Expect, Judgement


class Colour(StrEnum):
    GREEN = "green"
    RED = "red"


def command(
    paths: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    commit: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Judge this commit against the target, not the workspace."),
    ] = None,
    gate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Run only this gate; may be repeated. That is no verdict for 'done'."
        ),
    ] = None,
    expect: Annotated[
        Colour | None,
        typer.Option(
            help="With 'red', pass only if a new test fails on an assertion. A flow's stage sets the default."
        ),
    ] = None,
    staged: Staged = False,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick", help="Run only the tests that the change can reach. That is no verdict for 'done'."
        ),
    ] = False,
    watch: Annotated[
        bool,
        typer.Option(
            "--watch", help="Stay, and give the quick answer after each save, then the whole verdict."
        ),
    ] = False,
    no_cache: Annotated[
        bool,
        typer.Option(
            "--no-cache", help="Give each gate its plain whole run: nothing reused, split or cut short."
        ),
    ] = False,
    accept_revisions: AcceptRevisions = False,
    to: To = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Judge the exact tree that would be committed.

    Takes a snapshot of the workspace and runs the gates on it in a checkout elsewhere. The rules come from the
    base commit: if a test or its harness was edited, the originals must pass as well. No file, index, stash,
    branch or config of yours is changed.
    """
    expected: Expect | None = expect.value if expect else None

    options = VerifyOptions(
        to=to,
        cluster=cluster,
        expect=expected,
        gates=tuple(gate or ()),
        reuse=not no_cache,
        accept_revisions=accept_revisions,
        staged=staged,
        quick=quick,
    )

    def work(opened: Opened) -> Judgement:
        if paths:
            hint = f"to run only some tests, in the gate: git lot run -- {shlex.join(paths)}"
            raise LotError.of(Code.USAGE, "'verify' judges the whole tree, and takes no path", hint)
        if watch and (commit is not None or staged or quick or no_cache or expected == "red"):
            usage("--watch goes with none of --commit, --staged, --quick, --no-cache and --expect red")
        if commit is not None and staged:
            usage("give --commit or --staged, not both")
        if quick and (commit is not None or no_cache or expected == "red"):
            usage("--quick goes with none of --commit, --no-cache and --expect red")
        if commit is not None:
            return verify_commit(*opened, commit, options)
        if accept_revisions:
            usage("--accept-revisions goes with --commit")
        if watch:
            from git_lot.cli.watching import watch_and_show

            watch_and_show(opened.repo.workspace, options, as_json)
        return verify(*opened, options)

    run(as_json, work, show_judgement, Judgement)
