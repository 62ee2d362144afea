"""`done`: one commit of exactly the verified tree."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from git_lot.commands.context import Context
from git_lot.commands.upkeep import collect_if_due
from git_lot.judging.workspace import Workspace
from git_lot.landing.committing import commit_work, drift
from git_lot.landing.credits import person_of, with_credits
from git_lot.landing.folding import require_own_commits
from git_lot.ledger.intents import finish_intents
from git_lot.plans.consent import require_right_to_revise
from git_lot.plans.final_verdict import judge_for_commit
from git_lot.plans.revising import Draft, ReviseOptions
from git_lot.plans.verdicts import open_workspace
from git_lot.repo.signing import find_author, identity
from git_lot.repo.snapshot import take_snapshot
from git_lot.repo.staged import staged_snapshot
from git_lot.rules.commits import without_ours
from git_lot.rules.limits import MESSAGE_BYTES
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Judgement, collecting


class DoneOptions(Struct, frozen=True, kw_only=True):
    message: str | None = None
    squash: bool = False
    amend: bool = False
    staged: bool = False
    revise: str | None = None  # the reason
    revises_contract: bool = False
    signoff: bool = False
    author: str | None = None
    to: str | None = None
    cluster: str | None = None


class Questions(Struct, frozen=True, kw_only=True):
    """What the user can be asked. There is none without a terminal."""

    message: Callable[[], str] | None = None
    # Given the staged paths and those with further changes: returns whether to take only what is staged.
    only_staged: Callable[[list[str], list[str]], bool] | None = None
    revision: Callable[[Draft], bool] | None = None


def done(context: Context, options: DoneOptions, ask: Questions) -> Judgement:
    repo, ledger, progress = context
    result = Judgement()
    with collecting(result):
        finish_intents(repo, ledger)
        workspace = _chosen_work(context, options, ask)
        identity(repo)
        if options.author is not None:
            options = replace(options, author=find_author(repo, options.author))
        workspace.describe(result)
        revising = None
        if options.revise is not None:
            require_right_to_revise(workspace, options.revise, "done --revise")
            revising = ReviseOptions(
                reason=options.revise, takes_contract=options.revises_contract, cluster=options.cluster
            )
        if _is_done_already(workspace, options):
            result.commit = workspace.head
            return result
        require_own_commits(workspace, is_target_given=bool(options.to or workspace.lot))
        _require_one_change(workspace, options.squash)
        message = _message(workspace, options, ask.message)
        accepted = judge_for_commit(workspace, progress, revising, ask.revision, options.cluster, result)
        if not result.problems:
            # Files may have been edited while a gate ran or a question was open.
            has_waited = accepted or not all(gate.cached for gate in result.gates)
            may_drift = has_waited and not workspace.is_staged
            if may_drift and take_snapshot(repo, progress).tree != workspace.tree:
                raise drift("the workspace")
            message = with_credits(workspace, message, options.author, signoff=options.signoff)
            commit_work(workspace, message, options.author, accepted, result)
            collect_if_due(repo, ledger)
    return result


def _chosen_work(context: Context, options: DoneOptions, ask: Questions) -> Workspace:
    """Open the workspace. If only a part of it is staged, ask which is meant."""
    repo = context.repo
    open_work = partial(open_workspace, *context, options.to, amend=options.amend)
    workspace = open_work(staged=options.staged)
    if options.staged or ask.only_staged is None:
        return workspace
    whole, index = workspace.tree, staged_snapshot(repo).tree
    staged = [change.path for change in repo.objects.diff(repo.objects.tree_of(workspace.head), index)]
    rest = [change.path for change in repo.objects.diff(index, whole)] if staged else []
    if not rest:
        return workspace
    # Opened anew, since the answer may have taken a while.
    return open_work(staged=ask.only_staged(staged, rest))


def _is_done_already(workspace: Workspace, options: DoneOptions) -> bool:
    """Return True if HEAD is the very commit that this command would make."""
    if workspace.head is None or workspace.lot:
        return False
    head = workspace.repo.objects.commit(workspace.head)
    if head.tree != workspace.tree:
        return False
    old = without_ours(head.message)
    new = old if options.message is None else options.message
    if workspace.amended:
        new = with_credits(workspace, new, options.author, signoff=options.signoff)
        is_author_same = options.author in (None, person_of(head))
        return workspace.amended == head and new.strip() == old and is_author_same
    # With another subject it is no repetition: someone forgot `git add`.
    if workspace.is_staged and new.strip().partition("\n")[0].strip() != head.subject:
        return False
    return head.oid == workspace.base.commit and workspace.repo.is_sealed(head)


def _require_one_change(workspace: Workspace, squash: bool) -> None:
    """Raise unless there is something to commit, and it would replace no commit unasked."""
    lot = workspace.lot
    if workspace.is_staged and workspace.tree == workspace.base_tree:
        hint = "stage one (git add <path>), or leave out --staged"
        raise LotError.of(Code.NOTHING_TO_COMMIT, "no change is staged", hint)
    if workspace.tree == workspace.base_tree:
        hint = "make a change first" + (", or give the lot up: git lot abandon" if lot else "")
        raise LotError.of(Code.NOTHING_TO_COMMIT, f"nothing has changed since {workspace.base.reason}", hint)
    prior = [commit for commit in workspace.commits if commit != workspace.amended]
    if prior and not squash and (lot is None or lot.allow_commits):
        last = prior[-1].subject
        message = f"{len(prior)} commit(s) since the base are not sealed, the last being '{last}'"
        hint = "fold them into one (git lot done --squash)"
        hint += "" if lot else ", or keep them apart: git lot land --adopt"
        raise LotError.of(Code.PRIOR_COMMIT, message, hint)


def _message(workspace: Workspace, options: DoneOptions, compose: Callable[[], str] | None) -> str:
    """Return the message that was given, or else the first default, or else have the user compose one."""
    message = options.message
    if message is None:
        earlier = [without_ours(commit.message) for commit in workspace.commits]
        titles = [workspace.policy.contract.lots[name].title or name for name in workspace.policy.plans]
        message = "\n\n".join(earlier or titles) or options.revise or (compose() if compose else "")
    if not message.strip():
        raise LotError.of(Code.USAGE, "the commit needs a message", 'give one: git lot done -m "<message>"')
    if "\0" in message or len(message) > MESSAGE_BYTES:
        reason = f"the message holds a NUL byte or is longer than {MESSAGE_BYTES:,} characters"
        raise LotError.of(Code.USAGE, reason, "give it as plain text, saved as UTF-8")
    return message
