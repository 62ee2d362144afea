"""Folding commits into one: whose they are, and which may not be folded."""

import re
import shlex
from collections.abc import Sequence

from git_lot.judging.target import short_name
from git_lot.judging.workspace import Workspace
from git_lot.repo.history import remote_branches_with
from git_lot.repo.signing import identity
from git_lot.rules.commits import Commit
from git_lot.rules.problems import Code, LotError


def _person(commit: Commit) -> str:
    return commit.author.rsplit(" ", 2)[0]


def _address(person: str) -> str:
    return person.rpartition("<")[2].rstrip(">").lower()


def require_own_commits(workspace: Workspace, *, is_target_given: bool) -> None:
    """Commits that another remote branch has are that branch's work, and more likely a sign of the wrong target."""
    repo, commits = workspace.repo, workspace.commits
    folded = {commit.oid for commit in commits}
    oldest = [commit.oid for commit in commits if folded.isdisjoint(commit.parents)]
    found = remote_branches_with(repo, oldest)
    foreign = [(remote, branch) for remote, branch in found if branch != short_name(workspace.branch)]
    if found and not foreign and not is_target_given:
        # This branch's own copy: if others have pushed to it, it may itself be the target.
        own = _address(identity(repo, "AUTHOR"))
        foreign = remote_branches_with(repo, [c.oid for c in commits if _address(_person(c)) != own])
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


def co_authors(workspace: Workspace, message: str) -> list[str]:
    """All who worked on the folded commits or since, but for the first one's author and those the message names."""
    commits = workspace.commits
    people = [_person(commit) for commit in commits] + _named_co_authors(
        [commit.message for commit in commits]
    )
    if commits and not workspace.amended and commits[-1].tree != workspace.tree:
        people.append(identity(workspace.repo, "AUTHOR"))
    credited = {_address(person) for person in (*people[:1], *_named_co_authors([message]))}
    return list({_address(person): person for person in people if _address(person) not in credited}.values())


def _named_co_authors(messages: Sequence[str]) -> list[str]:
    return re.findall(r"(?im)^Co-authored-by: *(.*<.*>)", "\n".join(messages))
