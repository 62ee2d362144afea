"""Putting the workspace's verdicts and revisions on record, for its lot and stage."""

from contextlib import closing, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from git_lot.judging.policy import Candidate, Policy
from git_lot.judging.revisions import signature_for
from git_lot.judging.workspace import Workspace
from git_lot.ledger.ledger import Ledger
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.claims import open_lot, require_no_dispatch
from git_lot.repo.background import in_background
from git_lot.repo.refs import pin
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.results import Expect, Judgement, Revised, collecting
from git_lot.rules.revisions import Revision

if TYPE_CHECKING:
    from git_lot.gates.engine import Engine


def open_workspace(
    repo: Repository, ledger: Ledger, progress: Progress, to: str | None = None, *, amend: bool = False
) -> Workspace:
    return Workspace(repo, ledger, progress, open_lot(repo, ledger), to, amend=amend)


def judge_workspace(
    workspace: Workspace,
    progress: Progress,
    result: Judgement,
    *,
    expect: Expect | None = None,
    gates: tuple[str, ...] = (),
    reuse: bool = True,
    to_commit: bool = False,
) -> None:
    # The engine is loaded while the snapshot is being taken, not before that begins.
    from git_lot.gates.engine import Engine
    from git_lot.judging.evaluate import Request, evaluate

    repo, ledger, dispatch = workspace.repo, workspace.ledger, workspace.dispatch
    with collecting(result), closing(Engine(repo, ledger, progress)) as engine:
        _warm_up(engine, workspace)
        workspace.describe(result)
        stage, policy = workspace.stage, workspace.policy
        result.expect = expect or ("red" if stage and stage.expect == "red" else "green")
        result.partial = bool(gates)
        result.flagged = sorted(
            path for path in workspace.snapshot.flagged if not policy.is_contract_path(path)
        )
        request = Request(gates=gates, is_workspace=True, reuse=reuse)
        if stage:
            request = replace(request, red_since=workspace.stage_start, stubs=stage.scope)
            # Only the stage's own question answers a dispatch.
            dispatch = dispatch if stage.expect == result.expect else None
        # No ref may keep a secret, since 'git push --mirror' would publish it.
        trees = [] if workspace.secret_problems else [workspace.tree]
        pinning = in_background(lambda: pin(repo, trees))
        try:
            evaluate(engine, policy, [WorkspaceCheck(workspace, to_commit=to_commit)], request, result)
        finally:
            pinning.result()
    # That it is too early to commit says nothing about the work.
    if any(problem.code is Code.FLOW_UNFINISHED for problem in result.problems):
        return
    lot = workspace.lot.id if workspace.lot else None
    ledger.add_verdict(repo.worktree_id, result, lot, dispatch.id if dispatch and not gates else None)


def _warm_up(engine: "Engine", workspace: Workspace) -> None:
    """Do what the base alone decides, while the snapshot is being taken."""
    from git_lot.judging.runs import GateRuns

    tree = workspace.base_tree
    # Whatever is wrong here is reported in its turn.
    with suppress(LotError):
        policy = Policy(
            engine.repo, engine.ledger, Candidate(tree=tree, base=workspace.base.commit, base_tree=tree)
        )
        if name := next((name for name, gate in policy.gates.items() if not gate.inputs), None):
            job = GateRuns(engine, policy, is_workspace=True).job(name, tree, "base")
            engine.warm_up(job, fill_checkout=workspace.is_slow_to_snapshot)


def record_revision(workspace: Workspace, revision: Revision, result: Revised, *, confirmed: bool) -> None:
    repo, ledger = workspace.repo, workspace.ledger
    revision = replace(revision, signature=signature_for(repo, revision, workspace.base_tree))
    pin(repo, [workspace.tree])
    with ledger.transaction():
        require_no_dispatch(ledger, workspace.lot)
        ledger.add_revision(repo.worktree_id, workspace.branch, workspace.tree, revision)
        ledger.remember(f"revised {digest(revision)}", [result.binding or "", workspace.tree])
        if confirmed:
            ledger.decide(revision, True)
    result.revision, result.binding = revision, workspace.policy_with(revision).binding
    if not (confirmed or revision.signature):
        result.notes.append("it was not confirmed at a terminal, so landing it will take --accept-revisions")
