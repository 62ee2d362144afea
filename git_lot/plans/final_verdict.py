"""The verdict before a commit, with the revision that `done --revise` makes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from git_lot.judging.workspace import Workspace
from git_lot.plans.revising import Draft, ReviseOptions, draft_revision
from git_lot.plans.verdicts import JudgeOptions, judge_workspace, signed
from git_lot.rules.judge import NAMED_AT_MOST, REVISE
from git_lot.rules.problems import Code, LotError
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
    revising: ReviseOptions | None,
    confirm: Callable[[Draft], bool] | None,
    cluster: str | None,
    result: Judgement,
) -> AcceptedRevision | None:
    """Judge the work; with `revising`, by the revision that it needs. The user is asked only if it then passes."""
    judge = partial(
        judge_workspace, workspace, progress, options=JudgeOptions(cluster=cluster), to_commit=True
    )
    if revising is None or _is_refused_anyway(workspace, revising):
        judge(result)
        if revising is None and confirm and _needs_revision(result):
            note = 'to accept changed tests and commit in one step: git lot done --revise "<why>"'
            result.notes.append(note)
        return None
    binding = result.binding
    draft = draft_revision(workspace, progress, revising)
    runs = draft.gates
    if draft.is_empty or _only_adds_tests(workspace, draft.revision):
        judge(result)
        if draft.is_empty or not _needs_revision(result):
            _show_as_run(runs, result)
            if not result.problems:
                result.notes.append("nothing needed revising")
            return None
        runs = runs + result.gates
        result.clear()
    workspace.policy = workspace.policy_with(draft.revision)
    judge(result)
    _show_as_run(runs, result)
    if result.problems or (confirm and not confirm(draft)):
        result.binding, result.revised = binding, result.revised[:-1]
        if not result.problems:
            hint = "run it again when you want to"
            raise LotError.of(Code.DECLINED, "nothing was revised or committed", hint)
        result.notes.append("it does not pass even with its changed tests accepted, so nothing was revised")
        return None
    revision = _sign(workspace, judge, draft.revision, result)
    if draft.lost and not confirm:
        named = ", ".join(draft.lost[:NAMED_AT_MOST])
        result.notes.append(f"{len(draft.lost)} test(s) no longer run: {named}")
    return AcceptedRevision(revision, is_confirmed=confirm is not None)


def _sign(
    workspace: Workspace, judge: Callable[[Judgement], None], revision: Revision, result: Judgement
) -> Revision:
    """Return the signed revision. A binding covers signatures, so the work is judged again, with its runs reused."""
    revision = signed(workspace, revision)
    if revision.signature:
        workspace.policy = workspace.policy_with(revision)
        again = Judgement()
        judge(again)
        result.binding = again.binding
        result.add(*again.problems)
    return revision


def _only_adds_tests(workspace: Workspace, revision: Revision) -> bool:
    """Return True if the revision covers only added tests.

    Such work is likely to pass with no revision, and one would release the old versions of its files.
    """
    objects, protected = workspace.repo.objects, workspace.policy.protected.values()
    before, after = objects.tree(workspace.policy.originals), objects.tree(workspace.tree)
    for item in revision.paths:
        old, new = before.read(item.path), after.read(item.path)
        if new is None or old == new or not any(paths.role(item.path) is Role.TEST for paths in protected):
            return False
        if old is not None and replaced_tests(old, new) is not None:
            return False
    return not (revision.lost or revision.fewer)


def _needs_revision(result: Judgement) -> bool:
    """Return True if a problem's hint is to revise something other than the contract."""
    return any(REVISE in problem.hint and ".lot/" not in problem.hint for problem in result.problems)


def _is_refused_anyway(workspace: Workspace, revising: ReviseOptions) -> bool:
    """Return True if there is a refusal that `--revise` can't lift, and that must come before any run."""
    frozen = (problem.path or "" for problem in workspace.policy.frozen_problems())
    return bool(workspace.secret_problems) or not all(map(revising.takes, frozen))


def _show_as_run(earlier: list[GateResult], result: Judgement) -> None:
    """Mark the runs that this very command made earlier as run, and not as reused."""
    whys = {gate.run: gate.why for gate in earlier if not gate.cached}
    for gate in result.gates:
        if gate.cached and gate.run in whys:
            gate.cached, gate.why = False, whys[gate.run]
