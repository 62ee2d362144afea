"""Who may change a lot's rules, and how a script shows that it has seen what it changes."""

from msgspec import Struct

from git_lot.judging.workspace import Workspace
from git_lot.plans.claims import claim_problems, require_no_dispatch
from git_lot.rules.commits import one_line
from git_lot.rules.digests import digest
from git_lot.rules.problems import Code, LotError
from git_lot.rules.revisions import Revision


class RevisionOptions(Struct, frozen=True, kw_only=True):
    """What every command that records a revision is told."""

    reason: str
    previous: str | None = None  # the binding that a script read
    tree: str | None = None  # and the tree
    to: str | None = None
    amend: bool = False
    staged: bool = False


def recorded_already(workspace: Workspace, request: RevisionOptions) -> Revision | None:
    """The same request again, as after a kill, finds its revision on record."""
    if request.previous is None or request.tree != workspace.tree or not workspace.revisions:
        return None
    last = list(workspace.revisions.values())[-1]
    made_for = workspace.ledger.recall(f"revised {digest(last)}", list[str])
    is_same = made_for == [request.previous, request.tree] and last.reason == one_line(request.reason)
    return last if is_same else None


def require_right_to_revise(workspace: Workspace, reason: str, usage: str) -> None:
    """`usage` is the command up to its reason, such as `revise -m`."""
    if not reason.strip():
        raise LotError.of(Code.USAGE, "a revision needs a reason", f'give one: git lot {usage} "<why>"')
    if problems := list(claim_problems(workspace.repo, workspace.ledger, workspace.lot)):
        raise LotError(*problems)
    require_no_dispatch(workspace.ledger, workspace.lot)


def require_current_values(workspace: Workspace, request: RevisionOptions, *, at_terminal: bool) -> None:
    """Where nobody can be asked, the request must name the rules and the tree as they are now."""
    hint = "take --previous and --tree from 'binding' and 'tree' of: git lot status --json"
    given = (request.previous, request.tree)
    if None in given and (any(given) or not at_terminal):
        raise LotError.of(
            Code.REVISION_STALE, "without a terminal, revising needs --previous and --tree", hint
        )
    if any(given) and given != (workspace.binding, workspace.tree):
        raise LotError.of(
            Code.REVISION_STALE, "the rules or the work have changed since those values were read", hint
        )
