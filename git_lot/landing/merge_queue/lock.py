"""Lets one pass of `land --queue` at a time merge onto a commit, since no forge's API can be told which.

The lock is a ref on the remote, named after that commit. So it means nothing once the target has moved.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from git_lot.judging.target import Target
from git_lot.repo import remote as remotes
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.trees import EMPTY_TREE

LEASE = 60  # seconds after which the holder is taken for dead, and its request for ended
_PLACES = ("refs/lots/merging/", "refs/heads/lot-merging/")  # Some remotes take only branches.


@contextmanager
def turn_to_merge(repo: Repository, progress: Progress, target: Target, tip: CommitId) -> Iterator[bool]:
    """Hold the lock and yield True, or yield False if the target has left `tip`.

    After an interruption the lock stays, since the forge may still be merging.
    """
    remote = target.remote or ""
    ours = repo.git.as_stand_in().commit_tree(EMPTY_TREE, None, f"git lot is merging {os.urandom(8).hex()}")
    for ref in (place + tip for place in _PLACES):
        try:
            is_ours = _take(repo, progress, target, tip, ref, ours)
            break
        except LotError as error:
            if error.code is not Code.PUSH_REJECTED or ref.startswith(_PLACES[-1]):
                raise
    try:
        yield is_ours
    except Exception:
        remotes.push(repo, remote, ref, None, ours)
        raise
    if is_ours:
        remotes.push(repo, remote, ref, None, ours)


def remove_old_locks(repo: Repository, target: Target, tip: CommitId) -> None:
    """Remove the locks that killed passes left on commits which the target has passed."""
    remote = target.remote or ""
    for ref, holder in remotes.refs_there(repo, remote, *(f"{place}*" for place in _PLACES)).items():
        commit = repo.ref(f"{ref[-40:]}^{{commit}}")
        if commit and commit != tip and repo.is_ancestor(commit, tip):
            remotes.push(repo, remote, ref, None, holder)


def _take(
    repo: Repository, progress: Progress, target: Target, tip: CommitId, ref: str, ours: CommitId
) -> bool:
    """Wait for the lock and take it, also from a holder whose lease has ended. Return False if the target moves."""
    remote, branch = target.remote or "", f"refs/heads/{target.branch}"
    holder, since = None, time.monotonic()
    while (there := remotes.refs_there(repo, remote, branch, ref)).get(branch) == tip:
        if there.get(ref) == ours:
            return True
        if there.get(ref) != holder:
            holder, since = there.get(ref), time.monotonic()
        if holder and time.monotonic() - since < LEASE:
            with progress.activity("waiting for another pass to merge"):
                time.sleep(1)
        elif not (error := remotes.push(repo, remote, ref, ours, holder)):
            return True
        elif remotes.refs_there(repo, remote, branch, ref) == there:
            if error.code is not Code.RACE_LOST or time.monotonic() - since > 2 * LEASE:
                raise error
            time.sleep(0.2)
    return False
