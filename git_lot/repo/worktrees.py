"""Making and removing worktrees, and what `git commit` would find in one."""

import os
from pathlib import Path

from git_lot.repo.git import Git
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId, TreeId

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


def open_worktree(repo: Repository, place: Path) -> Repository:
    return repo if place == repo.worktree else repo.open_other(place)


def add_empty_worktree(git: Git, place: Path, branch: str, start: CommitId) -> None:
    git.run("update-ref", "-m", "lot start", f"refs/heads/{branch}", start, shielded=True)
    # Forced, since git remembers a worktree whose directory was simply deleted.
    git.run("worktree", "add", "-q", "-f", "--no-checkout", str(place), branch, shielded=True)


def fill_worktree(repo: Repository, lock: int) -> None:
    (repo.git_dir / "index.lock").unlink(missing_ok=True)
    repo.git.holding(lock).run("read-tree", "--reset", "-u", "HEAD", shielded=True)


def remove_worktree(git: Git, place: Path) -> str | None:
    """Remove the worktree. Return git's reason if it refuses."""
    reply = git.attempt("worktree", "remove", "--force", str(place), shielded=True)
    if not reply.status:
        return None
    return reply.errors.removeprefix("fatal: ").partition("\n")[0] or "git refuses"


def staged_tree(git: Git) -> TreeId:
    return TreeId(git.text("write-tree"))


def staged_unlike(repo: Repository, tree: TreeId) -> set[str]:
    return set(repo.git.records("diff-index", "--cached", "--name-only", "-z", tree))


def has_uncommitted_changes(repo: Repository) -> bool:
    return bool(repo.git.run("status", "--porcelain", "--untracked-files=normal"))


def editor(repo: Repository) -> str:
    return repo.git.text("var", "GIT_EDITOR")


def commit_hooks(repo: Repository) -> list[str]:
    """Return the hooks that `git commit` would run here, whether they are files or are defined in config."""
    chosen = repo.config.get("core.hookspath")
    directory = repo.workspace / os.path.expanduser(chosen) if chosen else repo.common_dir / "hooks"
    configured = {event for key, event in repo.config.below("hook.") if key.endswith(".event")}
    return [name for name in _COMMIT_HOOKS if name in configured or os.access(directory / name, os.X_OK)]
