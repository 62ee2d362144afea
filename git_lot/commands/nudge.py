"""When an agent stops: send it back while its work has no passing verdict, or else tell the person what it changed."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from git_lot.judging.contracts import trust_in
from git_lot.judging.revisions import why_not_accepted
from git_lot.judging.workspace import Workspace
from git_lot.landing.report import changed_test
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.outcomes import is_current, summary
from git_lot.plans.verdicts import open_workspace
from git_lot.repo.repository import Repository
from git_lot.rules.commits import one_line
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError, Verdict
from git_lot.rules.progress import Progress
from git_lot.rules.protection import Role
from git_lot.rules.results import by_heading

_NUDGES_GIVEN = Memo("nudges", tuple[int, str])  # how many, and the tree that we have given up on
_TOLD = Memo("told at a stop", list[str])
_NUDGES, _LINES = 3, 30


class Agent(NamedTuple):
    session: list[str]  # the ids of its conversation
    name: str
    is_subagent: bool


def at_stop(directory: str, agent: Agent, *, nudges: bool) -> tuple[str, str]:
    """Return a reminder for the agent, and news for the person. One or both are empty. It runs no gate."""
    with (
        suppress(LotError),
        closing(Repository(Path(directory))) as repo,
        closing(Ledger.of(repo, Progress())) as ledger,
    ):
        workspace = open_workspace(repo, ledger, Progress())
        _ = workspace.tree  # The snapshot must end before the repository is closed.
        # With no dispatch, a subagent is a helper, and the changes are its parent's to finish.
        if workspace.dispatch or not agent.is_subagent:
            reminder = _reminder(workspace, agent) if nudges else ""
            return reminder, "" if reminder else _news(workspace, agent)
    return "", ""


def _reminder(workspace: Workspace, agent: Agent) -> str:
    """Return what sends the agent back, or nothing if its work has passed or it has been told often enough."""
    ledger, tree, complaint = workspace.ledger, workspace.tree, _complaint(workspace)
    turn = [
        workspace.repo.worktree_id,
        agent.session,
        agent.name,
        workspace.dispatch and workspace.dispatch.id,
    ]
    with ledger.transaction():
        given, given_up_on = ledger.recall(_NUDGES_GIVEN, turn) or (0, "")
        if complaint and given < _NUDGES and given_up_on != tree:
            ledger.remember(_NUDGES_GIVEN, turn, (given + 1, ""))
            return (
                f"{complaint}\nRun 'git lot verify' in {workspace.root} and fix the code until it passes; "
                "edit nothing after that. Weaken no test or check. If it can't pass without that, "
                f"tell the user why, and stop. (Reminder {given + 1} of {_NUDGES}.)"
            )
        # A later turn gets its own reminders, but not for the same work.
        ledger.remember(_NUDGES_GIVEN, turn, (0, tree if complaint else ""))
    return ""


def _complaint(workspace: Workspace) -> str | None:
    """Return what is missing for a passing verdict, if that is the agent's to supply."""
    ledger, dispatch, policy = workspace.ledger, workspace.dispatch, workspace.policy
    # An agent can't give itself gates, a claim or an approval.
    if not policy.gates or WorkspaceCheck(workspace).permission_problems():
        return None
    if dispatch:
        if dispatch.gated_by != "worker" or dispatch.expect == "opinion":
            return None
        verdict = ledger.dispatch_verdict(dispatch.id)
    elif policy.changes:
        verdict = ledger.verdict_on(workspace.repo.worktree_id, policy.tree, policy.binding)
    else:
        return None
    if verdict is None or not is_current(verdict, workspace):
        return "The work as it stands has not been verified."
    return None if verdict.verdict is Verdict.PASS else f"The work did not pass: {summary(verdict.problems)}"


def _news(workspace: Workspace, agent: Agent) -> str:
    """Return what the work that has not landed does to its own checks, without what this session was told."""
    ledger, sealed = workspace.ledger, workspace.base.sealed
    since = workspace.repo.objects.tree_of(sealed[0].parent) if sealed else workspace.base_tree
    facts = [*_unconfirmed(workspace), *_edited_tests(workspace, since)]
    for heading, places in by_heading(workspace.policy.suppressions(since)).items():
        facts += [f"{heading}: {place}" for place in places]
    subject = [workspace.repo.worktree_id, agent.session]
    told = set(ledger.recall(_TOLD, subject) or ())
    ledger.remember(_TOLD, subject, facts)
    lines = [f"- {one_line(fact)}" for fact in dict.fromkeys(facts) if fact not in told]
    if lines[_LINES:]:
        lines[_LINES:] = [f"- and {len(lines) - _LINES:,} more"]
    if not lines:
        return ""
    return "\n".join(
        filter(None, ["git lot: this work changes how it is checked:", *lines, _complaint(workspace)])
    )


def _unconfirmed(workspace: Workspace) -> Iterator[str]:
    """Yield a line for each revision and waiver that no person has confirmed."""
    ledger = workspace.ledger
    keys = [commit.trailers.get("Lot-Key", "") for commit in workspace.base.sealed]
    revisions = [*ledger.committed_revisions(keys).values(), *workspace.policy.revisions]
    revisions += [waiver.revision for waiver in ledger.waivers.standing()]
    approvers = trust_in(workspace.repo, workspace.base_tree).approvers
    for revision in revisions:
        if revision.kind != "start" and (problem := why_not_accepted(revision, approvers, ledger.decision)):
            yield problem.message


def _edited_tests(workspace: Workspace, since: TreeId) -> Iterator[str]:
    """Yield a line for each protected file that was edited or removed, unless it only gained tests."""
    repo, policy = workspace.repo, workspace.policy
    edited = {change.path for change in policy.protected_changes(since) if change.is_edit}
    # A run may have shown further protected files.
    if verdict := workspace.ledger.last_verdict(repo.worktree_id):
        edited.update(verdict.tests_changed)
    for change in repo.objects.diff(since, workspace.tree):
        if change.path in edited:
            is_test = any(paths.role(change.path) is Role.TEST for paths in policy.protected.values())
            test = changed_test(repo, change, Role.TEST if is_test else None)
            if test.change != "extended":
                yield f"{test.change} {test.path}" + (f": {', '.join(test.tests)}" if test.tests else "")
