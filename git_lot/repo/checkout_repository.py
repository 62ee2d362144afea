"""The repository that a gate finds in its checkout: real history and refs, and nothing that it can harm."""

import hashlib
import os
import time
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from git_lot.repo import lfs
from git_lot.repo.files import remove
from git_lot.repo.git import (
    STAND_IN_EMAIL,
    STAND_IN_NAME,
    config_value,
    create_git_dir,
    line_joined,
)
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId, TreeId

# A pack with no objects. Whoever looks one up opens its index, which a mere start of git does not.
EMPTY_PACK_INDEX = "objects/pack/pack-029d08823bd8a8eab510ad6ac75c823cfd3ed31e.idx"


class History(NamedTuple):
    """The base that a checkout's tree is a change to."""

    parent: CommitId | None
    base_tree: TreeId  # if the parent has another, a commit in between gets this one
    target: str = ""  # as `main` or `origin/main`; empty for the repository's default branch
    is_staged: bool = False  # whether the change is only staged, and not committed


def create_repository(
    repo: Repository, git_dir: Path, tree: TreeId, history: History, stores: Iterable[Path]
) -> None:
    """Make `git_dir` anew, since the last gate may have changed it. `stores` are paths as the gate sees them."""
    remove(git_dir)
    # Marking a file as unread gives it a new change time.
    config = f"bare = false\nhooksPath = {os.devnull}\ntrustctime = false\n"
    if lfs.storage(repo).exists():
        config += lfs.FILTER_CONFIG
    for remote in _remotes(repo):
        # Each remote is the checkout itself, so a script that fetches first works, and a push goes nowhere.
        refspec = config_value(f"+refs/heads/*:refs/remotes/{remote}/*")
        config += f"[remote {config_value(remote)}]\nurl = .\nfetch = {refspec}\n"
    create_git_dir(git_dir, stores, config, {"shallow": repo.shallow_file()})
    _write_empty_pack(git_dir / EMPTY_PACK_INDEX)
    base = history.parent
    if base and repo.objects.tree_of(base) != history.base_tree:
        base = _write_commit(git_dir, history.base_tree, base, "The base of the work")
    head = base
    if not history.is_staged and (not base or tree != history.base_tree):
        head = _write_commit(git_dir, tree, base, "Work to be judged")
    if head:
        (git_dir / "HEAD").write_text(f"{head}\n")
    _write_refs(repo, git_dir, history.target, base)


def history_digest(repo: Repository, history: History) -> str:
    """Return a digest of all that git can tell a gate beyond its tree."""
    branches = _branches(repo, target_branch(repo, history.target), history.parent)
    return digest([history.parent, history.base_tree, branches, repo.tags.hex()])


def target_branch(repo: Repository, target: str) -> str:
    """Return the target's name without its remote; for no target, that of the default branch."""
    for remote in repo.remotes:
        if target.startswith(f"{remote}/"):
            return target.removeprefix(f"{remote}/")
    if target:
        return target
    prefixes = [f"refs/remotes/{remote}/" for remote in ("upstream", *_remotes(repo))]
    for prefix in prefixes:
        if default := repo.shared_branches.get(f"{prefix}HEAD"):
            return default.removeprefix(prefix)
    for name in ("main", "master"):
        if any(prefix + name in repo.shared_branches for prefix in (*prefixes, "refs/heads/")):
            return name
    return (repo.branch() or "main").removeprefix("refs/heads/")


def _remotes(repo: Repository) -> list[str]:
    return list(dict.fromkeys(["origin", *repo.remotes]))  # Any clone has an `origin`.


def _branches(repo: Repository, target: str, base: CommitId | None) -> dict[str, str]:
    """Return the commit of each branch. The target is at the base, so that a range holds just the change."""
    branches = {ref: value for ref, value in repo.shared_branches.items() if not value.startswith("refs/")}
    for prefix in ("refs/heads", *(f"refs/remotes/{remote}" for remote in _remotes(repo))):
        if base:
            branches[f"{prefix}/{target}"] = base
    return branches


def _write_refs(repo: Repository, git_dir: Path, target: str, base: CommitId | None) -> None:
    branch = target_branch(repo, target)
    lines = line_joined(f"{oid} {ref}" for ref, oid in _branches(repo, branch, base).items())
    (git_dir / "packed-refs").write_bytes(lines + repo.tags)
    for remote in _remotes(repo) if base else ():
        directory = git_dir / "refs/remotes" / remote
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "HEAD").write_bytes(os.fsencode(f"ref: refs/remotes/{remote}/{branch}\n"))


def _write_empty_pack(index: Path) -> None:
    """Write a pack with no objects. Starting git for this and for the commit would add 3% to a small run."""
    version, count = (2).to_bytes(4), bytes(4)
    pack = b"PACK" + version + count
    checksum = hashlib.sha1(pack).digest()
    listing = b"\xfftOc" + version + count * 256 + checksum
    index.parent.mkdir()
    index.with_suffix(".pack").write_bytes(pack + checksum)
    index.write_bytes(listing + hashlib.sha1(listing).digest())


def _write_commit(git_dir: Path, tree: TreeId, parent: CommitId | None, subject: str) -> CommitId:
    """Write a loose commit object, and return its id."""
    person = f"{STAND_IN_NAME} <{STAND_IN_EMAIL}> {int(time.time())} +0000"
    parents = f"parent {parent}\n" if parent else ""
    body = f"tree {tree}\n{parents}author {person}\ncommitter {person}\n\n{subject}\n"
    content = f"commit {len(body)}\0{body}".encode()
    oid = hashlib.sha1(content).hexdigest()
    (git_dir / "objects" / oid[:2]).mkdir(exist_ok=True)
    (git_dir / "objects" / oid[:2] / oid[2:]).write_bytes(zlib.compress(content))
    return CommitId(oid)
