"""`next`: close the open dispatch, follow the flow's edge, and open the next. It never waits."""

from contextlib import ExitStack

from msgspec import Struct

from git_lot.commands.context import Context
from git_lot.judging.workspace import Workspace
from git_lot.ledger.intents import finish_intents
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import Dispatch, LotRecord
from git_lot.plans.briefs import brief_for
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.claims import claim_problems, named_lot, not_actionable, worktree_of
from git_lot.plans.outcomes import Outcome, outcome_of, revised_in, summary
from git_lot.plans.secrets import without_secrets
from git_lot.plans.verdicts import JudgeOptions, judge_workspace, open_workspace
from git_lot.repo.locks import locked
from git_lot.repo.refs import pin
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity
from git_lot.repo.worktrees import open_worktree
from git_lot.rules.commits import one_line
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError, Verdict
from git_lot.rules.progress import Progress
from git_lot.rules.receipts import Review
from git_lot.rules.results import Judgement, Routed, collecting


class NextOptions(Struct, frozen=True, kw_only=True):
    name: str | None = None
    dispatch: int | None = None  # the one that the caller means to close
    opinion: Verdict | None = None
    reason: str = ""
    by: str = ""  # whose opinion it is, if not the user's
    pause: bool = False
    retry: bool = False


def next_step(context: Context, options: NextOptions) -> Routed:
    repo, ledger, progress = context
    result = Routed(lot=options.name)
    with collecting(result), ExitStack() as stack:
        finish_intents(repo, ledger)
        lot = named_lot(repo, ledger, options.name)
        if lot.state != "open" or (place := worktree_of(repo, lot)) is None:
            raise not_actionable(f"'{lot.name}' is no longer running")
        result.lot, result.base, result.worktree = lot.name, lot.base, str(place)
        there = open_worktree(repo, place)
        try:
            stack.enter_context(locked(there.git_dir / "lot-next.lock", wait=False))
        except BlockingIOError:
            # Waiting would only close the dispatch that the other is about to open.
            raise not_actionable(f"'{lot.name}' is being routed", "let the other 'next' end") from None
        if problems := list(claim_problems(there, ledger, lot)):
            raise LotError(*problems)
        _next_step(open_workspace(there, ledger, progress), progress, options, result)
    return result


def _next_step(workspace: Workspace, progress: Progress, options: NextOptions, result: Routed) -> None:
    lot, closing = workspace.lot, workspace.dispatch
    if lot is None:
        raise not_actionable(f"'{result.lot}' is no longer running")
    if repeated := _repeated(workspace, lot, options):
        workspace.describe(result)
        _report(workspace, lot, repeated, workspace.dispatch, result)
        return
    if options.opinion and not (closing and closing.expect == "opinion"):
        hint = "gates give the others: git lot verify"
        raise LotError.of(Code.USAGE, "only an opinion stage takes --verdict", hint)
    if closing and options.retry:
        message = f"the stage '{closing.stage}' is with a worker"
        raise LotError.of(Code.DISPATCH_OPEN, message, "close it first: leave out --retry")
    if closing and closing.gated_by == "runner" and closing.expect != "opinion":
        judge_workspace(workspace, progress, Judgement(), JudgeOptions())
        # It may have changed under the gates.
        workspace = open_workspace(workspace.repo, workspace.ledger, progress)
    _route(workspace, lot, closing, options, result)


def _route(
    workspace: Workspace, lot: LotRecord, closing: Dispatch | None, options: NextOptions, result: Routed
) -> None:
    """Close the dispatch or take up the flow, open the next dispatch, and save both."""
    try:
        workspace.describe(result)
    except LotError as error:
        if closing is None or error.code.verdict is not Verdict.REFUSED:
            raise
        # What the worker left has no tree to give to another.
        closing.result, closing.reason = Verdict.ERROR, summary(error.problems)
        lot.stage = closing.routed_to = "blocked"
        _save(workspace.ledger, lot, closing, None)
        result.state, result.stage, result.closed = "blocked", closing.stage, closing.as_step()
        return
    if closing:
        outcome = outcome_of(workspace, closing, options.opinion, options.reason)
        _close(workspace, lot, closing, outcome)
        if outcome.result is options.opinion:
            reviewer = one_line(options.by) or _own_name(workspace.repo)
            lot.reviews += (Review(closing.stage, reviewer, outcome.result.value, outcome.reason),)
    else:
        _take_up(workspace, lot, options.retry)
    opening, tree = None, without_secrets(workspace)
    if lot.stage and (stage := workspace.flow.get(lot.stage)) and not options.pause:
        opening = Dispatch(0, lot.id, lot.worktree, lot.stage, stage.expect, stage.gated_by, tree)
        lot.last_stage = lot.stage
    pin(workspace.repo, filter(None, (tree, lot.entered_tree, lot.pinned)))
    _save(workspace.ledger, lot, closing, opening)
    workspace.lot = lot
    _report(workspace, lot, closing, opening, result)


def _repeated(workspace: Workspace, lot: LotRecord, options: NextOptions) -> Dispatch | None:
    """Return the dispatch that the caller names, if it is the one that was closed last, as after a kill."""
    if options.dispatch is None or (workspace.dispatch and workspace.dispatch.id == options.dispatch):
        return None
    for last in [item for item in workspace.ledger.dispatches(lot.id) if item.result][-1:]:
        # An opinion that someone else gave is not this caller's.
        is_same = last.expect != "opinion" or last.result in (options.opinion, Verdict.ERROR)
        if last.id == options.dispatch and is_same:
            return last
    message = f"dispatch {options.dispatch} is not the open one of '{lot.name}'"
    raise not_actionable(message, f"see what has happened since: git lot show {lot.name}")


def _close(workspace: Workspace, lot: LotRecord, dispatch: Dispatch, outcome: Outcome) -> None:
    """Give the dispatch its outcome, and move the lot along the edge for that."""
    dispatch.result, dispatch.reason, lot.stage = outcome.result, outcome.reason, "blocked"
    if (stage := workspace.flow.get(dispatch.stage)) and not outcome.blocks:
        edges = {Verdict.PASS: stage.on_pass, Verdict.FAIL: stage.fail or dispatch.stage}
        lot.stage = edges.get(outcome.result, stage.error)
    dispatch.routed_to = lot.stage
    if outcome.result is Verdict.PASS and dispatch.expect == "red":
        lot.pinned, lot.pinned_after = _tests_to_pin(workspace), max(workspace.revisions, default=0)
    if lot.stage not in (dispatch.stage, "blocked"):
        lot.entered_tree = without_secrets(workspace)


def _tests_to_pin(workspace: Workspace) -> TreeId:
    """Return the work's tree, less what earlier workers did to tests that were protected already."""
    policy = workspace.policy
    own = {change.path for change in workspace.repo.objects.diff(workspace.stage_start, policy.tree)}
    changes = [
        change for pinned in policy.baselines[1:] for change in policy.protected_changes(pinned.originals)
    ]
    return policy.with_originals(change for change in changes if change.is_edit and change.path not in own)


def _own_name(repo: Repository) -> str:
    """Return the user's identity, which a driver that makes no commit need not have."""
    try:
        return identity(repo)
    except LotError:
        return "unknown"


def _take_up(workspace: Workspace, lot: LotRecord, retry: bool) -> None:
    """Begin the flow, or go on after a pause or a block."""
    flow = workspace.flow
    if lot.stage is None or (retry and lot.stage not in flow):
        lot.stage = lot.last_stage if lot.last_stage in flow else next(iter(flow))
    if stage := flow.get(lot.stage or ""):
        # What the operator has revised is not the stage's doing; but a revised test may be the red one.
        is_frozen = workspace.policy.contract.is_frozen
        revised = revised_in(workspace, workspace.tree).items()
        if own := {path: entry for path, entry in revised if stage.expect != "red" or is_frozen(path)}:
            lot.entered_tree = workspace.repo.objects.edit(lot.entered_tree or workspace.base_tree, own)
    elif lot.stage != "done":
        lot.stage = "blocked"  # Also where a revision has taken the stage out of the flow.


def _save(ledger: Ledger, lot: LotRecord, closing: Dispatch | None, opening: Dispatch | None) -> None:
    with ledger.transaction():
        current = ledger.lot(lot.id)
        if current is None or current.state != "open" or current.released or current.base != lot.base:
            message = f"'{lot.name}' was given up, finished or moved meanwhile"
            raise LotError.of(Code.CLAIM_LOST, message, "see the plan: git lot status")
        for dispatch in filter(None, (closing, opening)):
            ledger.save_dispatch(dispatch)
        lot.lease_ends, lot.allow_commits = current.lease_ends, current.allow_commits
        ledger.save_lot(lot)


def _report(
    workspace: Workspace, lot: LotRecord, closed: Dispatch | None, opened: Dispatch | None, result: Routed
) -> None:
    if closed:
        verdict = workspace.ledger.dispatch_verdict(closed.id)
        result.closed, result.gates = closed.as_step(), verdict.gates if verdict else []
    result.stage = lot.stage if lot.stage in workspace.flow else lot.last_stage
    if opened:
        result.state, result.dispatch, result.expect = "dispatched", opened.id, opened.expect
        result.binding = workspace.policy_with().binding  # With the tests that were just pinned.
        result.brief = brief_for(workspace, opened, result.binding)
    elif lot.stage in workspace.flow:
        result.state = "paused"
    else:
        result.state = "done" if lot.stage == "done" else "blocked"
    problems = WorkspaceCheck(workspace).permission_problems()
    result.notes += [f"{problem.message}; {problem.hint}" for problem in problems]
