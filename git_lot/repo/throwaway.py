"""A clone with the objects of this one, and nothing of its config, its remotes or its ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from git_lot.repo.files import temporary_directory
from git_lot.repo.git import Git, create_git_dir, set_alternates
from git_lot.repo.remote import NOTES, fetch_missing_blobs, fetched_notes
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId


def object_mounts(repo: Repository) -> dict[Path, Path]:
    """Return where the throwaway clone expects each of this one's object directories to be mounted."""
    return {source: Path(f"/objects/{number}") for number, source in enumerate(repo.object_dirs)}


@contextmanager
def throwaway_clone(
    repo: Repository, remote: str, branch: str, tip: CommitId, commit: Commit
) -> Iterator[Path]:
    """Yield a clone with the branch checked out at `tip`.

    Its `.git/personal` is a global config with the programs that the user allows.
    """
    fetch_missing_blobs(repo, repo.objects.tree_of(tip), commit.tree)
    with temporary_directory(repo.cache) as root:
        git_dir = root / ".git"
        files = {"packed-refs": repo.tags, "shallow": repo.shallow_file()}
        create_git_dir(git_dir, repo.object_dirs, "[lot]\nsandbox = none\n", files)
        git = Git.private(git_dir, root).using(GIT_WORK_TREE=root)
        git.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        git.run("update-ref", "HEAD", tip)
        if notes := repo.ref(fetched_notes(remote)):
            git.run("update-ref", NOTES, notes)
        git.run("read-tree", "--reset", "-u", tip)
        for key, _ in repo.config.below("lot.command.", "lot.allowlistonly"):
            git.run("config", "--file", str(git_dir / "personal"), key, repo.config.personal(key) or "")
        set_alternates(git_dir, object_mounts(repo).values())
        yield root
