"""`revert`: a sealed lot that takes back what has landed, with the revision that this needs."""

from collections.abc import Sequence

from git_lot.commands.context import Context
from git_lot.commands.done import DoneOptions, Questions, done
from git_lot.judging.workspace import Workspace
from git_lot.landing.already_landed import landed_as
from git_lot.ledger.intents import finish_intents, writing
from git_lot.ledger.ledger import Ledger
from git_lot.plans.landed import lots_in
from git_lot.plans.verdicts import open_workspace
from git_lot.repo import branch_updates
from git_lot.repo.merge import apply_change
from git_lot.repo.remote import connect
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, reverted_in
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.results import Judgement, collecting


def revert(context: Context, revision: str, reason: str | None, to: str | None, ask: Questions) -> Judgement:
    """Stage the reverse change and commit it as `done --staged --revise` does, or else take it out again."""
    repo, ledger, result = context.repo, context.ledger, Judgement()
    with collecting(result):
        finish_intents(repo, ledger)
        workspace = open_workspace(*context, to, staged=True)
        before, commits = _commits_named(workspace, revision)
        _require_place_for(workspace, commits[-1])
        head = repo.objects.commit(workspace.head or commits[-1].oid)
        by_hand = _by_hand(before, commits)
        tree = _reverted_tree(repo, before, commits[-1], head, by_hand)
        if tree == head.tree:
            result.commit = _done_already(repo, head, commits[-1])
            return result
        if workspace.tree not in (head.tree, tree):  # The latter is what a killed revert leaves.
            hint = "commit them, or take them out of the index: git restore --staged :/"
            raise LotError.of(Code.CONFLICT, "there are staged changes, which would become part of it", hint)
        if obstacle := _switch_files(repo, ledger, head.tree, tree):
            hint = "commit that work, or put it aside: git stash -u"
            raise LotError.of(Code.CONFLICT, f"it would overwrite uncommitted work: {obstacle}", hint)
        subject, message = _message(commits, reason)
        options = DoneOptions(
            message=message, staged=True, revise=reason or subject, revises_contract=True, to=to
        )
        try:
            result = done(context, options, ask)
        finally:
            if repo.head() == head.oid and (obstacle := _switch_files(repo, ledger, tree, head.tree)):
                result.notes.append(f"the reverse change stays staged: {obstacle}")
            elif result.verdict.exit_code == 1:
                result.notes.append(f"nothing was changed; to revert it with further edits: {by_hand}")
    return result


def _commits_named(workspace: Workspace, revision: str) -> tuple[CommitId | None, list[Commit]]:
    """Return the commit to go back to and those since then, for a commit, a range or a named lot."""
    repo = workspace.repo
    if ".." in revision:
        older, newer = (repo.resolve(end or "HEAD").oid for end in revision.split("..", 1))
        if older == newer or not repo.is_ancestor(older, newer):
            message = f"'{revision}' does not lead from a commit to a later one"
            raise LotError.of(Code.USAGE, message, "give a range such as main~3..main")
        return older, repo.commits_between(older, newer)
    try:
        commit = repo.resolve(revision)
    except LotError:
        if not (holder := lots_in(repo, workspace.ledger, workspace.head).get(revision)):
            raise
        commit = repo.objects.commit(holder)
    connect(repo, workspace.target.remote, commit.oid, commit.oid)
    return commit.parent, [commit]


def _require_place_for(workspace: Workspace, commit: Commit) -> None:
    """Raise unless this branch has the commit, and no other work that would become part of the revert."""
    repo, target, name = workspace.repo, workspace.target, commit.oid[:10]
    tip, hint = repo.ref(target.ref), f"begin at the target: git switch -c revert-{name} {target.name}"
    if workspace.lot:
        message = f"the lot '{workspace.lot.name}' is running here"
        raise LotError.of(Code.NOT_ACTIONABLE, message, "finish it first, or use another worktree")
    if tip and not repo.is_ancestor(commit.oid, tip):
        # Plans know a lot by the commit that the target has.
        keys = {commit.oid: commit.trailers.get("Lot-Key", "")}
        if landed_as(repo, [commit], keys, tip):
            message = f"the change of {name} reached {target.name} as another commit"
            raise LotError.of(Code.NOT_FOUND, message, f"name that one; see: git log {target.name}")
    if not (workspace.head and repo.is_ancestor(commit.oid, workspace.head)):
        raise LotError.of(Code.NOT_FOUND, f"this branch does not have {name}", hint)
    if workspace.commits:
        message = f"this branch has {len(workspace.commits)} commit(s) that are neither landed nor sealed"
        raise LotError.of(Code.PRIOR_COMMIT, message, hint)


def _by_hand(before: CommitId | None, commits: Sequence[Commit]) -> str:
    """Return the commands by which the user can do it, with edits of their own."""
    last = commits[-1]
    what = f"{(before or '')[:10]}..{last.oid[:10]}" if len(commits) > 1 else last.oid[:10]
    mainline = "-m 1 " if any(commit.parents[1:] for commit in commits) else ""
    return f'git revert {mainline}{what}, then: git lot done --squash --revise "<why>"'


def _reverted_tree(
    repo: Repository, before: CommitId | None, last: Commit, head: Commit, by_hand: str
) -> TreeId:
    tree = apply_change(repo, last.tree, repo.objects.tree_of(before), head.tree)
    if not isinstance(tree, list):
        return tree
    hint = f"resolve it with {by_hand}"
    messages = {path: f"'{path}' has changed since, in the same place" for path in tree or ["."]}
    raise LotError(*(Problem(Code.CONFLICT, text, hint, path=path) for path, text in messages.items()))


def _done_already(repo: Repository, head: Commit, commit: Commit) -> CommitId:
    """Return HEAD if it is the sealed revert of that commit. Otherwise raise, since nothing is left to revert."""
    if commit.oid in reverted_in(head.message) and repo.is_sealed(head):
        return head.oid
    message = f"nothing of {commit.oid[:10]} is left to take back"
    raise LotError.of(Code.NOTHING_TO_COMMIT, message, f"see what came after it: git log {commit.oid[:10]}..")


def _message(commits: Sequence[Commit], reason: str | None) -> tuple[str, str]:
    """Return the subject and the whole message. Plans read git's own words for what is reverted."""
    more = f" and {len(commits) - 1} more" if len(commits) > 1 else ""
    subject = f'Revert "{commits[-1].subject}"{more}'
    lines = "\n".join(f"This reverts commit {commit.oid}." for commit in reversed(commits))
    return subject, "\n\n".join(filter(None, (subject, reason, lines)))


def _switch_files(repo: Repository, ledger: Ledger, old: TreeId, new: TreeId) -> str | None:
    """Take the index and the files from one tree to the other, or say which local edit forbids it."""
    with writing(repo, ledger) as lock, branch_updates.index_draft(repo, repo.git.holding(lock)) as draft:
        obstacle = branch_updates.switch_files(repo, draft, old, new, resuming=True)
        if obstacle is None:
            branch_updates.publish_index(repo)
    return obstacle
