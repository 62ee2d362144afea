"""Pull requests that target the branch of another pull request."""

from collections.abc import Iterable

from git_lot.judging.target import Target
from git_lot.landing.forges.forge import Forge, PullRequest
from git_lot.repo import remote as remotes
from git_lot.repo.repository import Repository


def landed_parent(
    repo: Repository, forge: Forge, target: Target, branch: str, just_merged: Iterable[PullRequest]
) -> int | None:
    """Return the number of the pull request that has merged all of this branch into the target, if one has.

    A protected branch lives on after that, and keeps its pull requests.
    """
    if forge.rules(branch).is_protected:
        return None
    refs = remotes.refs_there(repo, target.remote or "", f"refs/heads/{branch}", "refs/pull/*/head")
    tip = refs.pop(f"refs/heads/{branch}", None)
    numbers = [pull.number for pull in just_merged if pull.head.sha == tip]
    numbers += [int(ref.split("/")[2]) for ref, head in refs.items() if head == tip]
    for pull in map(forge.pull, numbers):
        is_of_branch = pull.head.ref == branch and not pull.is_from_fork
        if pull.merged_at and is_of_branch and pull.base.ref == target.branch:
            return pull.number
    return None
