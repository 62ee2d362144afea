"""The verdict before a commit, with the revision that `done --revise` makes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from git_lot.judging.workspace import Workspace
from git_lot.plans.revising import Draft, Request, draft_revision
from git_lot.plans.verdicts import judge_workspace, signed
from git_lot.rules.judge import NAMED_AT_MOST, REVISE
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.progress import Progress
from git_lot.rules.results import GateResult, Judgement
from git_lot.rules.revisions import Revision


class AcceptedRevision(NamedTuple):
    """A revision that is recorded only together with the commit."""

    revision: Revision
    is_confirmed: bool


def judge_for_commit(
    workspace: Workspace,
    progress: Progress,
    request: Request | None,
    confirm: Callable[[Draft], bool] | None,
    result: Judgement,
) -> AcceptedRevision | None:
    """Given a request, judge by the revision that the work needs. The user is asked only if it then passes."""
    judge = partial(judge_workspace, workspace, progress, to_commit=True)
    if request is None or _is_refused_anyway(workspace, request):
        judge(result)
        if request is None and any(_is_for_revise(problem) for problem in result.problems):
            result.notes.append(
                'to accept changed tests and commit in one step: git lot done --revise "<why>"'
            )
        return None
    binding = result.binding
    draft = draft_revision(workspace, progress, request)
    if not draft.is_empty:
        workspace.policy = workspace.policy_with(draft.revision)
    judge(result)
    _show_as_run(draft.gates, result)
    if draft.is_empty:
        if not result.problems:
            result.notes.append("nothing needed revising")
        return None
    if result.problems or (confirm and not confirm(draft)):
        result.binding, result.revised = binding, result.revised[:-1]
        if not result.problems:
            raise LotError.of(
                Code.DECLINED, "nothing was revised or committed", "run it again when you want to"
            )
        result.notes.append("it does not pass even with its changed tests accepted, so nothing was revised")
        return None
    revision = signed(workspace, draft.revision)
    if revision.signature:
        # The receipt's binding covers the signature. The runs are reused.
        workspace.policy = workspace.policy_with(revision)
        again = Judgement()
        judge(again)
        result.binding = again.binding
        result.add(*again.problems)
    if draft.lost and not confirm:
        result.notes.append(
            f"{len(draft.lost)} test(s) no longer run: {', '.join(draft.lost[:NAMED_AT_MOST])}"
        )
    return AcceptedRevision(revision, is_confirmed=confirm is not None)


def _is_for_revise(problem: Problem) -> bool:
    return REVISE in problem.hint and ".lot/" not in problem.hint


def _is_refused_anyway(workspace: Workspace, request: Request) -> bool:
    """Whether there is a refusal that `--revise` can't lift, and that must come before any run."""
    frozen = (problem.path or "" for problem in workspace.policy.frozen_problems())
    return bool(workspace.secret_problems) or not all(map(request.takes, frozen))


def _show_as_run(earlier: list[GateResult], result: Judgement) -> None:
    """A run that this very command made is not shown as reused."""
    whys = {gate.run: gate.why for gate in earlier if not gate.cached}
    for gate in result.gates:
        if gate.cached and gate.run in whys:
            gate.cached, gate.why = False, whys[gate.run]
