"""The verdict before a commit, with the revision that `done --revise` makes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import asdict

from git_lot.judging.workspace import Workspace
from git_lot.plans.revising import Draft, ReviseOptions, draft_revision
from git_lot.plans.verdicts import judge_workspace, signed
from git_lot.rules.judge import NAMED_AT_MOST, REVISE
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.progress import Progress
from git_lot.rules.protection import Role
from git_lot.rules.results import GateResult, Judgement
from git_lot.rules.revisions import Revision
from git_lot.rules.test_edits import replaced_tests


class AcceptedRevision(NamedTuple):
    """A revision that is recorded only together with the commit."""

    revision: Revision
    is_confirmed: bool


def judge_for_commit(
    workspace: Workspace,
    progress: Progress,
    request: ReviseOptions | None,
    confirm: Callable[[Draft], bool] | None,
    cluster: str | None,
    result: Judgement,
) -> AcceptedRevision | None:
    """Given a request, judge by the revision that the work needs. The user is asked only if it then passes."""
    judge = partial(judge_workspace, workspace, progress, to_commit=True, cluster=cluster)
    if request is None or _is_refused_anyway(workspace, request):
        judge(result)
        if request is None and any(map(_is_for_revise, result.problems)):
            result.notes.append(
                'to accept changed tests and commit in one step: git lot done --revise "<why>"'
            )
        return None
    binding = result.binding
    draft = draft_revision(workspace, progress, request)
    runs = draft.gates
    if draft.is_empty or _only_adds_tests(workspace, draft.revision):
        plain = Judgement()
        judge(plain)
        if draft.is_empty or not any(map(_is_for_revise, plain.problems)):
            for name, value in asdict(plain).items():
                setattr(result, name, value)
            _show_as_run(runs, result)
            if not result.problems:
                result.notes.append("nothing needed revising")
            return None
        runs = runs + plain.gates
    workspace.policy = workspace.policy_with(draft.revision)
    judge(result)
    _show_as_run(runs, result)
    if result.problems or (confirm and not confirm(draft)):
        result.binding, result.revised = binding, result.revised[:-1]
        if not result.problems:
            raise LotError.of(
                Code.DECLINED, "nothing was revised or committed", "run it again when you want to"
            )
        result.notes.append("it does not pass even with its changed tests accepted, so nothing was revised")
        return None
    revision = _sign(workspace, judge, draft.revision, result)
    if draft.lost and not confirm:
        result.notes.append(
            f"{len(draft.lost)} test(s) no longer run: {', '.join(draft.lost[:NAMED_AT_MOST])}"
        )
    return AcceptedRevision(revision, is_confirmed=confirm is not None)


def _sign(
    workspace: Workspace, judge: Callable[[Judgement], None], revision: Revision, result: Judgement
) -> Revision:
    """A binding covers signatures, so the work is judged again by a signed revision. Its runs are reused."""
    revision = signed(workspace, revision)
    if revision.signature:
        workspace.policy = workspace.policy_with(revision)
        again = Judgement()
        judge(again)
        result.binding = again.binding
        result.add(*again.problems)
    return revision


def _only_adds_tests(workspace: Workspace, revision: Revision) -> bool:
    """Such work is likely to pass with no revision, and one would release the old versions of its files."""
    objects, protected = workspace.repo.objects, workspace.policy.protected.values()
    before, after = objects.tree(workspace.policy.originals), objects.tree(workspace.tree)
    for item in revision.paths:
        old, new = before.read(item.path), after.read(item.path)
        if new is None or old == new or not any(paths.role(item.path) is Role.TEST for paths in protected):
            return False
        if old is not None and replaced_tests(old, new) is not None:
            return False
    return not (revision.lost or revision.fewer)


def _is_for_revise(problem: Problem) -> bool:
    return REVISE in problem.hint and ".lot/" not in problem.hint


def _is_refused_anyway(workspace: Workspace, request: ReviseOptions) -> bool:
    """Whether there is a refusal that `--revise` can't lift, and that must come before any run."""
    frozen = (problem.path or "" for problem in workspace.policy.frozen_problems())
    return bool(workspace.secret_problems) or not all(map(request.takes, frozen))


def _show_as_run(earlier: list[GateResult], result: Judgement) -> None:
    """A run that this very command made is not shown as reused."""
    whys = {gate.run: gate.why for gate in earlier if not gate.cached}
    for gate in result.gates:
        if gate.cached and gate.run in whys:
            gate.cached, gate.why = False, whys[gate.run]
