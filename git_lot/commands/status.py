"""`status`: where the work and the plan stand. It runs no gate."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from git_lot.commands.context import Context
from git_lot.judging.contracts import contract_entry
from git_lot.judging.refusals import refusals
from git_lot.judging.target import Target, choose_target, newest_base
from git_lot.judging.workspace import Workspace
from git_lot.ledger.ledger import Ledger
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.states import Plan
from git_lot.plans.verdicts import open_workspace, request_for
from git_lot.repo.repository import Repository
from git_lot.rules.problems import LotError, Verdict
from git_lot.rules.progress import Progress
from git_lot.rules.results import Status, collecting


def status(context: Context, *, to: str | None, ready_only: bool, amend: bool, staged: bool) -> Status:
    repo, ledger, progress = context
    result = Status()
    with collecting(result):
        if ready_only:
            _add_plan(repo, ledger, choose_target(repo, to), result)
            return result
        workspace = open_workspace(*context, to, amend=amend, staged=staged)
        dispatch = workspace.dispatch
        result.sealed = [commit.oid for commit in workspace.base.sealed]
        result.stage = workspace.lot.stage if workspace.lot else None
        result.dispatch = dispatch.id if dispatch else None
        with _noting_refusals(result):
            workspace.describe(result)
            workspace.policy.describe(result)
            result.flagged = sorted(workspace.snapshot.flagged)
            result.refusals = refusals(workspace.policy, [WorkspaceCheck(workspace)])
        with _noting_refusals(result):
            _add_plan(repo, ledger, workspace.target, result)
        if result.tree is None:
            return result
        result.binding = workspace.binding
        _end_needless_waivers(workspace, progress)
        result.standing_waivers = ledger.waivers.standing()
        if dispatch and dispatch.expect == "red":
            result.expect, last = "red", ledger.dispatch_verdict(dispatch.id)
        else:
            last = ledger.verdict_on(repo.worktree_id, result.tree, result.binding)
        if last and (last.tree, last.binding) == (result.tree, result.binding):
            result.last_verdict, result.gates = last.verdict, last.gates
    return result


def _end_needless_waivers(workspace: Workspace, progress: Progress) -> None:
    """End the waivers of tests that pass on the base, which may have been judged as an earlier lot's work."""
    if not workspace.ledger.waivers.standing():
        return
    from git_lot.gates.engine import Engine
    from git_lot.judging.request import work_job
    from git_lot.judging.waivers import Waivers, end_needless_waivers
    from git_lot.scheduling.scheduler import Scheduler

    with suppress(LotError), closing(Engine(workspace.repo, workspace.ledger, progress)) as engine:
        policy, request = workspace.policy, request_for(workspace)
        waivers = Waivers(policy, with_own=True)
        for name in policy.gates:
            job = work_job(policy, name, request, workspace.target.name, has_waivers=True)
            end_needless_waivers(policy, Scheduler(engine, job, request.conditions), waivers.of(policy, name))


@contextmanager
def _noting_refusals(result: Status) -> Iterator[None]:
    try:
        yield
    except LotError as error:
        if error.code.verdict is not Verdict.REFUSED:
            raise
        result.refusals += [problem for problem in error.problems if problem not in result.refusals]


def _add_plan(repo: Repository, ledger: Ledger, target: Target, result: Status) -> None:
    # Most repositories have no contract, and should not pay for a plan.
    if any(contract_entry(repo, repo.objects.tree_of(oid)) for oid in (repo.ref(target.ref), repo.head())):
        plan = Plan(repo, ledger, target, newest_base(repo, target))
        result.plan = [plan.row(name) for name in plan.lots]
        result.ready = [row.name for row in result.plan if row.state == "ready"]
