"""Moving the user's branch, index and files, in steps that can each be done again after a kill."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from git_lot.repo.files import content_of, parents_of
from git_lot.repo.git import NO_SPACE, Git, nul_joined
from git_lot.repo.objects import RAW_DIFF, parse_changes
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import SUBMODULE, Change, Tree


def swap_ref(repo: Repository, git: Git, ref: str, new: CommitId, old: CommitId | None, reason: str) -> bool:
    """Move the ref from `old` to `new`. Return False if it is no longer at `old`."""
    reply = git.attempt("update-ref", "-m", reason, ref, new, old or "", shielded=True)
    if reply.status and repo.ref(ref) != old:
        return False
    reply.checked()
    return True


def clear_ref_locks(repo: Repository, ref: str, new: CommitId, since: float) -> None:
    """Remove the lock files of our own `swap_ref`, which a kill cut short."""
    for lock in (repo.common_dir / f"{ref}.lock", repo.git_dir / "HEAD.lock"):
        content = content_of(lock)
        is_ours = content is not None and content.strip() in (b"", new.encode())
        if is_ours and since - 1 <= lock.stat().st_mtime <= since + 60:
            lock.unlink()


def release_index(repo: Repository) -> None:
    """Remove `index.lock` if it is ours: a hard link to our claim file."""
    claim, lock = repo.git_dir / "lot-index.claim", repo.git_dir / "index.lock"
    if claim.exists() and lock.exists() and claim.samefile(lock):
        lock.unlink()
    for name in ("lot-index.claim", "lot-index", "lot-index.lock"):
        (repo.git_dir / name).unlink(missing_ok=True)


@contextmanager
def index_draft(repo: Repository, git: Git) -> Iterator[Git]:
    """Hold git's lock on the index, and yield git on a copy, which `publish_index` puts in its place."""
    release_index(repo)
    claim, index = repo.git_dir / "lot-index.claim", repo.git_dir / "index"
    try:
        claim.touch()
        try:
            os.link(claim, repo.git_dir / "index.lock")
        except FileExistsError:
            message = f"another git process holds '{repo.git_dir / 'index.lock'}'"
            hint = "wait for it, or remove that file if none is running; then run the command again"
            raise LotError.of(Code.GIT_FAILED, message, hint) from None
        if index.exists():
            shutil.copy2(index, repo.git_dir / "lot-index")
        yield git.using(GIT_INDEX_FILE=repo.git_dir / "lot-index")
    finally:
        release_index(repo)


def publish_index(repo: Repository) -> None:
    """Replace the user's index by the copy that `index_draft` made."""
    (repo.git_dir / "lot-index").replace(repo.git_dir / "index")


def stage_tree(repo: Repository, draft: Git, tree: TreeId, staged_before: TreeId) -> None:
    """Make the draft index the tree, but for paths that the user staged anew since `staged_before`."""
    staged = draft.write_tree()
    # diff-index sees intent-to-add entries, which write-tree leaves out.
    unlike = parse_changes(draft.records("diff-index", "--cached", *RAW_DIFF, tree))
    entries = {change.path: change.old for change in unlike}
    entries |= {change.path: change.new for change in repo.objects.diff(staged, tree)}
    for change in repo.objects.diff(staged_before, staged):
        entries.pop(change.path, None)
    draft.set_index_entries(entries, "--force-write-index")
    draft.attempt("update-index", "-q", "--refresh")


def switch_files(
    repo: Repository, draft: Git, old: TreeId, new: TreeId, *, resuming: bool = False, dry_run: bool = False
) -> str | None:
    """Take the worktree and the draft index from one tree to another, or return the reason why not."""
    changes = repo.objects.diff(old, new)
    if resuming:
        _stage_files_already_switched(repo, draft, changes)
    tracked = repo.objects.tree(draft.write_tree())
    if obstacle := _obstacle(repo, draft, tracked, {change.path for change in changes if change.old is None}):
        return obstacle
    # Entries without stat data make git read each file, and so miss no edit.
    entries = {
        path: entry
        for path, entry, _ in changes
        if entry
        and entry.mode != SUBMODULE
        and tracked.entry(path) == entry
        and os.path.lexists(repo.workspace / path)
    }
    draft.set_index_entries(entries, "--force-write-index")
    draft.attempt("update-index", "-q", "--refresh")
    options = ["-n"] if dry_run else []
    reply = draft.attempt("read-tree", "-m", "-u", *options, old, new, shielded=True)
    if not reply.status:
        return None
    if NO_SPACE.search(reply.errors):
        raise reply.failure()
    return reply.errors.removeprefix("error: ").partition("\n")[0]


def _obstacle(repo: Repository, draft: Git, tracked: Tree, added: set[str]) -> str | None:
    """Name an untracked file that the added paths would overwrite. Git overwrites an ignored one silently."""
    for path in sorted(added | parents_of(added)):
        place = repo.workspace / path
        is_in_the_way = path in added or place.is_symlink() or not place.is_dir()
        if is_in_the_way and os.path.lexists(place) and tracked.entry(path) is None:
            return f"'{path}' is in the way"
        if path in added and tracked.listing(path) and _holds_untracked(draft, path):
            return f"'{path}' holds files that are not tracked"
    return None


def _holds_untracked(draft: Git, directory: str) -> bool:
    return bool(draft.run("--literal-pathspecs", "ls-files", "--others", "--", directory))


def _stage_files_already_switched(repo: Repository, draft: Git, changes: list[Change]) -> None:
    """Stage the files that a killed switch has already written, so that they are not taken for local edits."""
    place = Path(draft.env["GIT_INDEX_FILE"] + ".probe")
    place.unlink(missing_ok=True)
    probe = draft.using(GIT_INDEX_FILE=place)
    present = [change.path for change in changes if os.path.lexists(repo.workspace / change.path)]
    probe.attempt(
        "update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=nul_joined(present)
    )
    actual = repo.objects.tree(probe.write_tree())
    place.unlink(missing_ok=True)
    arrived = {change.path: change.new for change in changes if actual.entry(change.path) == change.new}
    draft.set_index_entries(arrived)
