"""Refusing to fold commits that belong to another branch."""

import shlex

from git_lot.judging.target import short_name
from git_lot.judging.workspace import Workspace
from git_lot.landing.credits import email_of, person_of
from git_lot.repo.history import remote_branches_with
from git_lot.repo.signing import identity
from git_lot.rules.problems import Code, LotError


def require_own_commits(workspace: Workspace, *, is_target_given: bool) -> None:
    """Raise if another remote branch has any of the commits to fold, which is a sign of the wrong target."""
    repo, commits = workspace.repo, workspace.commits
    folded = {commit.oid for commit in commits}
    oldest = [commit.oid for commit in commits if folded.isdisjoint(commit.parents)]
    found = remote_branches_with(repo, oldest)
    foreign = [(remote, branch) for remote, branch in found if branch != short_name(workspace.branch)]
    if found and not foreign and not is_target_given:
        # This branch's own copy: if others have pushed to it, it may itself be the target.
        own = email_of(identity(repo, "AUTHOR"))
        foreign = remote_branches_with(repo, [c.oid for c in commits if email_of(person_of(c)) != own])
    if not foreign:
        return
    remote, branch = foreign[0]
    message = f"the commits since {workspace.base.reason} include some of '{remote}/{branch}'"
    hint = f"if the work is for that branch: git lot done --to {shlex.quote(branch)}"
    if branch == short_name(workspace.branch):
        hint += f"; to fold them all: git lot done --squash --to {shlex.quote(workspace.target.branch)}"
    else:
        onto = shlex.join([workspace.target.name, f"{remote}/{branch}"])
        hint += f"; to leave its commits behind: git rebase --autostash --onto {onto}"
    raise LotError.of(Code.PRIOR_COMMIT, message, hint)
