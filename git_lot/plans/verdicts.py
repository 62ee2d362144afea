"""Putting the workspace's verdicts and revisions on record, for its lot and stage."""

from contextlib import closing
from itertools import filterfalse
from threading import Event
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from git_lot.judging.revisions import signature_for
from git_lot.judging.workspace import Workspace
from git_lot.ledger.ledger import Ledger
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.claims import open_lot, require_no_dispatch
from git_lot.plans.consent import REVISED_FOR
from git_lot.plans.secrets import pin_work
from git_lot.repo.background import in_background
from git_lot.repo.repository import Repository
from git_lot.repo.snapshot import take_snapshot
from git_lot.repo.staged import staged_snapshot
from git_lot.rules.problems import Code
from git_lot.rules.progress import Progress
from git_lot.rules.results import Expect, Judgement, Result, Revised, collecting
from git_lot.rules.revisions import Revision

if TYPE_CHECKING:
    from git_lot.judging.request import Request

UNCONFIRMED = "it was not confirmed at a terminal, so landing it will take --accept-revisions"


class JudgeOptions(Struct, frozen=True, kw_only=True):
    expect: Expect | None = None  # by default, what the flow's stage expects
    gates: tuple[str, ...] = ()  # all of them if empty
    reuse: bool = True
    quick: bool = False
    cluster: str | None = None
    is_outdated: Event | None = None  # set once the files have changed again; runs then end early


def open_workspace(
    repo: Repository,
    ledger: Ledger,
    progress: Progress,
    to: str | None = None,
    *,
    amend: bool = False,
    staged: bool = False,
) -> Workspace:
    """Return this worktree's work. Its snapshot is still being taken, in the background."""
    lot = open_lot(repo, ledger)
    snapshot = in_background(lambda: staged_snapshot(repo) if staged else take_snapshot(repo, progress))
    return Workspace(repo, ledger, lot, snapshot.result, to, amend=amend, staged=staged)


def request_for(workspace: Workspace, *, reuse: bool = True, may_fail_early: bool = False) -> "Request":
    """Return the usual request to judge the workspace. Its imports would slow the commands that run no gate."""
    from git_lot.judging.request import Request
    from git_lot.scheduling.runs import Conditions

    conditions = Conditions(is_workspace=True, reuse=reuse, may_fail_early=may_fail_early)
    return Request(conditions=conditions, is_staged=workspace.is_staged)


def judge_workspace(
    workspace: Workspace,
    progress: Progress,
    result: Judgement,
    options: JudgeOptions,
    *,
    may_fail_early: bool = False,
    to_commit: bool = False,
) -> None:
    """Judge the workspace into `result`, and record that verdict for its lot and dispatch."""
    # The engine is loaded while the snapshot is being taken, not before that begins.
    from git_lot.gates.cluster.opening import open_engine

    repo, ledger, dispatch = workspace.repo, workspace.ledger, workspace.dispatch
    with collecting(result), closing(open_engine(repo, ledger, progress, options.cluster)) as engine:
        # And the judge while the engine tries its sandbox.
        from git_lot.judging.evaluate import evaluate

        workspace.describe(result)
        stage, policy = workspace.stage, workspace.policy
        result.expect = options.expect or ("red" if stage and stage.expect == "red" else "green")
        result.partial = bool(options.gates) or options.quick
        result.flagged = sorted(filterfalse(policy.is_frozen_or_protected, workspace.snapshot.flagged))
        request = request_for(workspace, reuse=options.reuse, may_fail_early=may_fail_early)
        request = replace(request, gates=options.gates, is_quick=options.quick)
        if options.is_outdated:
            request = replace(request, conditions=replace(request.conditions, is_dropped=options.is_outdated))
        if stage:
            request = replace(request, red_since=workspace.stage_start, stubs=stage.scope)
            # Only the stage's own question answers a dispatch.
            dispatch = dispatch if stage.expect == result.expect else None
        pin_work(workspace)
        evaluate(engine, policy, [WorkspaceCheck(workspace, to_commit=to_commit)], request, result)
    # That it is too early to commit, or that a save ended the run, says nothing about the work.
    if any(problem.code in (Code.FLOW_UNFINISHED, Code.INTERRUPTED) for problem in result.problems):
        return
    lot = workspace.lot.id if workspace.lot else None
    is_whole = not result.partial and not workspace.is_staged
    ledger.add_verdict(repo.worktree_id, result, lot, dispatch.id if dispatch and is_whole else None)


def record_revision(workspace: Workspace, revision: Revision, result: Revised, *, confirmed: bool) -> None:
    """Sign and store the revision, and give `result` the binding that follows from it."""
    revision = signed(workspace, revision)
    pin_work(workspace)
    with workspace.ledger.transaction():
        store_revision(workspace, revision, result, confirmed=confirmed)
        workspace.ledger.remember(REVISED_FOR, revision, [result.binding or "", workspace.tree])
    result.revision, result.binding = revision, workspace.policy_with(revision).binding


def signed(workspace: Workspace, revision: Revision) -> Revision:
    """Return the revision with the user's signature, if the contract names approvers."""
    return replace(revision, signature=signature_for(workspace.repo, revision, workspace.base_tree))


def store_revision(workspace: Workspace, revision: Revision, result: Result, *, confirmed: bool) -> int:
    """Add the revision to the ledger, and return its id. Call it in a transaction."""
    ledger = workspace.ledger
    require_no_dispatch(ledger, workspace.lot)
    if confirmed:
        ledger.decide(revision, True)
    elif not revision.signature:
        result.notes.append(UNCONFIRMED)
    return ledger.add_revision(workspace.repo.worktree_id, workspace.branch, workspace.tree, revision)
