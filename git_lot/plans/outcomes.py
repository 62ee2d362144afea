"""What a dispatch came to: pass, fail or error. Only a verdict on the work as it stands can be a pass."""

from collections.abc import Sequence
from typing import NamedTuple

from git_lot.judging.refusals import refusals
from git_lot.judging.workspace import Workspace
from git_lot.ledger.presence import SKIPPED
from git_lot.ledger.records import Dispatch
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.secrets import without_secrets
from git_lot.rules.commits import one_line
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, Problem, Verdict, verdict_of
from git_lot.rules.results import Judgement
from git_lot.rules.revisions import revisions_in_force
from git_lot.rules.trees import Entry

_PERMISSION = (Code.APPROVAL_STALE, Code.CLAIM_LOST)
_OPINION_CHARACTERS = 2000


class Outcome(NamedTuple):
    result: Verdict
    reason: str
    blocks: bool = False  # whatever the edges say, since another worker must not build on it


def summary(problems: Sequence[Problem]) -> str:
    return one_line("; ".join(dict.fromkeys(f"{item.code}: {item.message}" for item in problems[:3])))


def is_current(verdict: Judgement, workspace: Workspace) -> bool:
    """Return True if the verdict is of the work and the rules as they stand."""
    return (verdict.tree, verdict.binding) == (workspace.tree, workspace.policy.binding)


def revised_in(workspace: Workspace, tree: TreeId) -> dict[str, Entry | None]:
    """Return the operator's revised files that are in force for that tree."""
    objects, revisions = workspace.repo.objects, workspace.revisions.values()
    deliberate = [revision for revision in revisions if revision.kind == "revise"]
    return revisions_in_force(deliberate, objects.tree(workspace.base_tree), objects.tree(tree))[1]


def outcome_of(workspace: Workspace, dispatch: Dispatch, opinion: Verdict | None, reason: str) -> Outcome:
    # A revision lapses when its file is put back, and that must not be a worker's way round it.
    if undone := revised_in(workspace, dispatch.tree).keys() - revised_in(workspace, workspace.tree).keys():
        return Outcome(Verdict.ERROR, one_line(f"drift: the revision of '{min(undone)}' was undone"), True)
    if dispatch.expect == "opinion":
        outcome = _of_review(workspace, dispatch, opinion, reason)
    else:
        outcome = _of_gates(workspace, dispatch)
    if outcome.result is not Verdict.PASS:
        return outcome
    # A commit or an index flag that came after the verdict leaves the tree as it was.
    found = refusals(workspace.policy, [WorkspaceCheck(workspace)])
    problems = [problem for problem in found if problem.code not in _PERMISSION]
    return _of_problems(problems) if problems else outcome


def _of_review(workspace: Workspace, dispatch: Dispatch, opinion: Verdict | None, reason: str) -> Outcome:
    if dispatch.tree != without_secrets(workspace):
        return Outcome(Verdict.ERROR, "drift: the work changed while it was being reviewed")
    if opinion is None:
        return Outcome(Verdict.ERROR, "gate-skipped: no opinion was given with --verdict")
    words = reason[:_OPINION_CHARACTERS].encode(errors="replace").decode().split()
    return Outcome(opinion, " ".join(words))


def _of_gates(workspace: Workspace, dispatch: Dispatch) -> Outcome:
    verdict = workspace.ledger.dispatch_verdict(dispatch.id)
    if verdict is None:
        return Outcome(Verdict.ERROR, f"gate-skipped: {SKIPPED}")
    if verdict.problems and verdict.binding is None:
        return Outcome(Verdict.ERROR, summary(verdict.problems))  # It never saw the work.
    if not is_current(verdict, workspace) or verdict.expect != dispatch.expect:
        return Outcome(Verdict.ERROR, "drift: the work changed after its last verdict")
    return _of_problems(verdict.problems)


def _of_problems(problems: Sequence[Problem]) -> Outcome:
    result = verdict_of(problems)
    if result is Verdict.REFUSED:
        # A worker can put a refusal right, but not a lost claim or approval.
        result = Verdict.ERROR if any(problem.code in _PERMISSION for problem in problems) else Verdict.FAIL
    return Outcome(result, summary(problems))
