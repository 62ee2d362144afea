"""Worktrees that `start --worktree` makes, and releasing them once their work is safe."""

import os
import shlex
from pathlib import Path

from git_lot.judging.target import Target, choose_target
from git_lot.ledger.intents import writing
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import LotRecord
from git_lot.plans.claims import claim_mark, not_actionable, worktree_of
from git_lot.plans.landed import held_by, lots_in
from git_lot.repo import worktrees
from git_lot.repo.kept import keep
from git_lot.repo.repository import Repository, ignored_paths
from git_lot.repo.snapshot import Snapshot, take_snapshot
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.progress import Progress
from git_lot.rules.trees import SUBMODULE
from git_lot.runners.ecosystems import is_installed, is_litter


def _place_for(repo: Repository, name: str) -> Path:
    """Return a place beside the repository: runners find no tests under `.git`, and the cache may be deleted."""
    main = repo.path_of("") or repo.common_dir
    chosen = repo.config.get("lot.worktrees")
    return (main / os.path.expanduser(chosen) if chosen else Path(f"{main}.lots")).resolve() / name


def make_worktree(
    repo: Repository, ledger: Ledger, progress: Progress, name: str, base: CommitId, start_lock: int
) -> Repository:
    """Make and fill the lot's worktree. One that an earlier start left is taken as it is."""
    branch, place = f"lot/{name}", _place_for(repo, name)
    with writing(repo, ledger) as lock:
        ref = f"refs/heads/{branch}"
        existing = next((item.path for item in repo.worktrees() if item.branch == ref), None)
        if existing is None:
            _add_worktree(repo, ledger, lock, name, place, base)
        elif existing != place or not place.is_dir():
            hint = f"start it there: git -C {shlex.quote(str(existing))} lot start {name}"
            raise not_actionable(f"'{branch}' is checked out in '{existing}'", hint)
    made = repo.open_other(place)
    if not (made.git_dir / "index").exists() and not claim_mark(repo, made.worktree_id).exists():
        with progress.activity(f"filling '{place}'"):
            worktrees.fill_worktree(made, start_lock)
    return made


def _add_worktree(
    repo: Repository, ledger: Ledger, lock: int, name: str, place: Path, base: CommitId
) -> None:
    git, branch = repo.git.holding(lock), f"lot/{name}"
    if os.path.lexists(place) and (not place.is_dir() or any(place.iterdir())):
        hint = "move it away, or choose another place: git config lot.worktrees <directory>"
        raise not_actionable(f"'{place}' is in the way", hint)
    old = repo.ref(f"refs/heads/{branch}")
    if old and not repo.is_ancestor(old, base):
        if not any(lot.name == name and lot.made_worktree for lot in ledger.lots()):
            hint = f"rename it: git branch -m {branch} <name>"
            raise not_actionable(f"the branch '{branch}' has commits of its own", hint)
        keep(repo, git, "tip", None, old)
    worktrees.add_empty_worktree(git, place, branch, base)


def _is_rebuilt(root: Path, path: str) -> bool:
    """Return True if an ignored path is one that tools make again, or only a link."""
    for part in Path(path).parts:
        root /= part
        if (
            is_litter(part)
            or is_installed(str(root))
            or root.is_symlink()
            or (root / "CACHEDIR.TAG").is_file()
        ):
            return True
    # Git also lists a directory that merely has nothing but ignored files in it.
    return root.is_dir() and all(_is_rebuilt(root, name) for name in os.listdir(root))


def _is_in_use(place: Path) -> bool:
    import psutil

    ours = {child.pid for child in psutil.Process().children(recursive=True)}
    others = (process.info["cwd"] for process in psutil.process_iter(["cwd"]) if process.pid not in ours)
    return any(cwd and Path(cwd).is_relative_to(place) for cwd in others)


def _holds_other_repositories(repo: Repository, tree: TreeId) -> bool:
    place, submodules = repo.workspace, repo.objects.tree(tree).with_mode(SUBMODULE)
    return (
        any((place / path).is_dir() and os.listdir(place / path) for path in submodules)
        or any(place in item.path.parents for item in repo.worktrees())
        or (repo.git_dir / "modules").exists()
    )


def _what_would_be_lost(repo: Repository, snapshot: Snapshot, safe_tree: TreeId | None) -> str | None:
    place, head_tree = repo.workspace, repo.objects.tree_of(repo.head())
    if snapshot.tree != (safe_tree or head_tree):
        return "it has changes that are kept nowhere else"
    if snapshot.flagged:
        return f"an index flag hides the changes of '{min(snapshot.flagged)}'"
    for path in ignored_paths(place):
        if not _is_rebuilt(place, path):
            return f"'{path}' is ignored, and so kept nowhere else"
    if worktrees.staged_unlike(repo, head_tree) & worktrees.staged_unlike(repo, snapshot.tree):
        return "it has changes that are only staged"
    if repo.branch() is None and not safe_tree:
        return "its HEAD is on no branch"
    if _holds_other_repositories(repo, snapshot.tree):
        return "it holds another repository or worktree"
    return None


def release(
    repo: Repository,
    ledger: Ledger,
    progress: Progress,
    lot: LotRecord,
    place: Path,
    safe_tree: TreeId | None,
) -> str | None:
    """Remove a worktree that holds only that tree, or else its HEAD's. Return the reason if it has to stay."""
    if _is_in_use(place):
        return "a program is running in it"
    other = repo.open_other(place)
    try:
        snapshot = take_snapshot(other, progress)
    except LotError as error:
        return str(error)
    if reason := _what_would_be_lost(other, snapshot, safe_tree):
        return reason
    with writing(repo, ledger) as lock:
        holder = ledger.open_lot(lot.worktree)
        if holder and holder.id != lot.id:
            return f"it is at work on '{holder.name}'"
        return worktrees.remove_worktree(repo.git.holding(lock), place)


def made_worktree(repo: Repository, lot: LotRecord) -> Path | None:
    """Return the lot's worktree, if `start` made it and the user has not moved it."""
    place = worktree_of(repo, lot) if lot.made_worktree else None
    return place if str(place) == lot.made_worktree else None


def _has_landed(repo: Repository, ledger: Ledger, lot: LotRecord, target: Target) -> bool:
    tip, head = repo.ref(target.ref), repo.ref(f"worktrees/{lot.worktree}/HEAD")
    if not (tip and head):
        return False
    if repo.is_ancestor(head, tip):
        return True
    # A commit that was landed by its id is rebuilt on the tip, and leaves its branch behind.
    if head != lot.commit:
        return False
    return (lot.planned and lot.name in lots_in(repo, ledger, tip)) or bool(held_by(repo, tip, [head]))


def release_landed(
    repo: Repository, ledger: Ledger, progress: Progress, target: Target | None = None
) -> list[Path]:
    """Remove and return the worktrees of lots that have landed. Until then, a failed landing can be repaired there."""
    released = []
    for lot in {lot.worktree: lot for lot in ledger.lots()}.values():
        place = made_worktree(repo, lot) if lot.state == "done" else None
        if place is None or place == repo.worktree:
            continue
        has_landed = _has_landed(repo, ledger, lot, target or choose_target(repo, lot.target))
        if has_landed and not release(repo, ledger, progress, lot, place, None):
            released.append(place)
    return released
