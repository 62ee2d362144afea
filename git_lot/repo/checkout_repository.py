"""The repository that a gate finds in its checkout: real history and tags, and nothing that it can harm."""

import hashlib
import os
import shutil
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

from git_lot.repo import lfs
from git_lot.repo.files import content_of, remove
from git_lot.repo.git import STAND_IN_EMAIL, STAND_IN_NAME, create_git_dir
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId, TreeId


def create_repository(
    repo: Repository, root: Path, index: Path, tree: TreeId, parent: CommitId | None, stores: Iterable[Path]
) -> None:
    """Make `.git` anew, since the last gate may have changed it. `stores` are paths as the gate sees them."""
    git_dir = root / ".git"
    remove(git_dir)
    filters = lfs.FILTER_CONFIG if lfs.storage(repo).exists() else ""
    create_git_dir(git_dir, stores, f"bare = false\nhooksPath = {os.devnull}\n{filters}")
    head = parent
    if not parent or repo.objects.tree_of(parent) != tree:
        head = _write_commit(git_dir, tree, parent)
    (git_dir / "HEAD").write_text(f"{head}\n")
    (git_dir / "packed-refs").write_bytes(repo.tags)
    if shallow := content_of(repo.common_dir / "shallow"):
        (git_dir / "shallow").write_bytes(shallow)
    shutil.copy2(index, git_dir / "index")


def _write_commit(git_dir: Path, tree: TreeId, parent: CommitId | None) -> CommitId:
    """Write it without git, which can't reach the object stores from outside the sandbox."""
    person = f"{STAND_IN_NAME} <{STAND_IN_EMAIL}> {int(time.time())} +0000"
    parents = f"parent {parent}\n" if parent else ""
    body = f"tree {tree}\n{parents}author {person}\ncommitter {person}\n\nWork to be judged\n"
    content = f"commit {len(body)}\0{body}".encode()
    oid = hashlib.sha1(content).hexdigest()
    (git_dir / "objects" / oid[:2]).mkdir()
    (git_dir / "objects" / oid[:2] / oid[2:]).write_bytes(zlib.compress(content))
    return CommitId(oid)
