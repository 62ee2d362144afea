"""`hook stop --nudge`: send an agent back while its changes have no passing verdict. It runs no gate."""

from contextlib import closing, suppress
from pathlib import Path

from git_lot.judging.workspace import Workspace
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.outcomes import is_current, summary
from git_lot.plans.verdicts import open_workspace
from git_lot.repo.repository import Repository
from git_lot.rules.problems import LotError, Verdict
from git_lot.rules.progress import Progress

_NUDGES_GIVEN = Memo("nudges", tuple[int, str])  # how many, and the tree that we have given up on
_NUDGES = 3


def nudge(directory: str, agent: list[str], *, is_subagent: bool) -> str | None:
    """Return what to tell the agent, or None to let it stop. `agent` identifies its conversation."""
    with (
        suppress(LotError),
        closing(Repository(Path(directory))) as repo,
        closing(Ledger.of(repo, Progress())) as ledger,
    ):
        workspace = open_workspace(repo, ledger, Progress())
        tree = workspace.tree
        # With no dispatch, a subagent is a helper, and the changes are its parent's to finish.
        if is_subagent and not workspace.dispatch:
            return None
        complaint = _complaint(workspace)
        turn = [repo.worktree_id, agent, workspace.dispatch and workspace.dispatch.id]
        with ledger.transaction():
            given, given_up_on = ledger.recall(_NUDGES_GIVEN, turn) or (0, "")
            if complaint and given < _NUDGES and given_up_on != tree:
                ledger.remember(_NUDGES_GIVEN, turn, (given + 1, ""))
                return (
                    f"{complaint}\nRun 'git lot verify' in {repo.workspace} and put right what it "
                    "reports, until it passes; edit nothing after that. If it can't pass, say why. "
                    f"(Reminder {given + 1} of {_NUDGES}.)"
                )
            # A later turn gets its own reminders, but not for the same work.
            ledger.remember(_NUDGES_GIVEN, turn, (0, tree if complaint else ""))
    return None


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
