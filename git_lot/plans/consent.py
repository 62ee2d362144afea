"""Who may change a lot's rules, and how a script shows that it has seen what it changes."""

from msgspec import Struct

from git_lot.judging.workspace import Workspace
from git_lot.ledger.memos import Memo
from git_lot.plans.claims import claim_problems, require_no_dispatch
from git_lot.rules.commits import one_line
from git_lot.rules.problems import Code, LotError
from git_lot.rules.revisions import Revision

# For a revision: the binding of the verdict that it was made with, and the workspace's tree at that time.
REVISED_FOR = Memo("revised", list[str], outlasts_release=True)


class RevisionOptions(Struct, frozen=True, kw_only=True):
    """What every command that records a revision is told."""

    reason: str
    previous: str | None = None  # the binding that a script read
    tree: str | None = None  # and the tree
    to: str | None = None
    amend: bool = False
    staged: bool = False


def recorded_already(workspace: Workspace, options: RevisionOptions) -> Revision | None:
    """Return the revision that the very same command has recorded, as before a kill."""
    if options.previous is None or options.tree != workspace.tree or not workspace.revisions:
        return None
    last = list(workspace.revisions.values())[-1]
    made_for = workspace.ledger.recall(REVISED_FOR, last)
    is_same = made_for == [options.previous, options.tree] and last.reason == one_line(options.reason)
    return last if is_same else None


def require_right_to_revise(workspace: Workspace, reason: str, usage: str) -> None:
    """Raise unless there is a reason, the claim and no worker. `usage` is for the hint, such as `revise -m`."""
    if not reason.strip():
        raise LotError.of(Code.USAGE, "a revision needs a reason", f'give one: git lot {usage} "<why>"')
    if problems := list(claim_problems(workspace.repo, workspace.ledger, workspace.lot)):
        raise LotError(*problems)
    require_no_dispatch(workspace.ledger, workspace.lot)


def require_current_values(workspace: Workspace, options: RevisionOptions, *, at_terminal: bool) -> None:
    """Raise unless the user can be asked, or the options name the rules and the tree as they are now."""
    given = (options.previous, options.tree)
    if given == (None, None) and not at_terminal:
        message = "this needs a person's confirmation, and there is no terminal"
        hint = "fix the code, or ask a person to run this command at a terminal"
        raise LotError.of(Code.REVISION_STALE, message, hint)
    if given not in ((None, None), (workspace.binding, workspace.tree)):
        message = "--previous and --tree do not name the rules and the work as they are now"
        hint = "ask a person to run this command at a terminal, without them"
        raise LotError.of(Code.REVISION_STALE, message, hint)
