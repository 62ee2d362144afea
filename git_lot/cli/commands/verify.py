import shlex

import typer

from git_lot.cli.options import ACCEPT_REVISIONS, CLUSTER, JSON, STAGED, TO, option, switch
from git_lot.cli.run import run, usage
from git_lot.cli.views import show_judgement
from git_lot.commands.context import Context
from git_lot.commands.verify import VerifyOptions, verify
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Expect, Judgement


def command(
    paths: list[str] | None = typer.Argument(None, hidden=True),
    commit: str | None = option(
        "--commit", "REV", "Judge this commit against the target, not the workspace."
    ),
    gate: list[str] | None = option(
        "--gate", "NAME", "Run only this gate; may be repeated. That is no verdict for 'done'."
    ),
    expect: Expect | None = option(
        "--expect",
        "EXPECT",
        "With 'red', pass only if a new test fails on an assertion. A flow's stage sets the default.",
    ),
    staged: bool = STAGED,
    quick: bool = switch(
        "--quick", "Run only the tests that the change can reach. That is no verdict for 'done'."
    ),
    watch: bool = switch(
        "--watch", "Stay, and give the quick answer after each save, then the whole verdict."
    ),
    no_cache: bool = switch(
        "--no-cache", "Give each gate its plain whole run: nothing reused, split or cut short."
    ),
    accept_revisions: bool = ACCEPT_REVISIONS,
    to: str | None = TO,
    cluster: str | None = CLUSTER,
    as_json: bool = JSON,
) -> int:
    """Judge the exact tree that would be committed.

    Takes a snapshot of the workspace and runs the gates on it in a checkout elsewhere. The rules come from the
    base commit: if a test or its harness was edited, the originals must pass as well. No file, index, stash,
    branch or config of yours is changed.
    """
    options = VerifyOptions(
        to=to,
        cluster=cluster,
        expect=expect,
        gates=tuple(gate or ()),
        reuse=not no_cache,
        accept_revisions=accept_revisions,
        staged=staged,
        quick=quick,
    )

    def work(context: Context) -> Judgement:
        if paths:
            hint = f"to run only some tests, in the gate: git lot run -- {shlex.join(paths)}"
            raise LotError.of(Code.USAGE, "'verify' judges the whole tree, and takes no path", hint)
        if watch and (commit is not None or staged or quick or no_cache or expect == "red"):
            usage("--watch goes with none of --commit, --staged, --quick, --no-cache and --expect red")
        if commit is not None and staged:
            usage("give --commit or --staged, not both")
        if quick and (commit is not None or no_cache or expect == "red"):
            usage("--quick goes with none of --commit, --no-cache and --expect red")
        if commit is not None:
            from git_lot.commands.verify_commit import verify_commit

            return verify_commit(context, commit, options)
        if accept_revisions:
            usage("--accept-revisions goes with --commit")
        if watch:
            from git_lot.cli.watching import watch_and_show

            watch_and_show(context.repo.workspace, options, as_json)
        return verify(context, options)

    return run(as_json, work, show_judgement, Judgement)
