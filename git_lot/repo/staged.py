"""The snapshot of the index alone: the tree that `git commit` would take."""

import os
import shutil
from pathlib import Path

from git_lot.repo.attributes import conversion_sources, converting_directories
from git_lot.repo.files import temporary_directory
from git_lot.repo.git import Git, decode
from git_lot.repo.listing import Listing
from git_lot.repo.repository import Repository
from git_lot.repo.snapshot import Snapshot
from git_lot.repo.workspace_state import unmerged
from git_lot.rules.problems import LotError


def _index_file(repo: Repository) -> Path:
    # The hooks of `git commit -a` and `git commit <path>` are given an index of their own.
    return repo.workspace / (os.environ.get("GIT_INDEX_FILE") or repo.git_dir / "index")


def index_git(repo: Repository) -> Git:
    """Return git for reading the index that `staged_snapshot` takes."""
    return repo.git.using(GIT_INDEX_FILE=_index_file(repo))


def staged_snapshot(repo: Repository) -> Snapshot:
    with temporary_directory() as directory:
        # A copy, since write-tree rewrites the index.
        if _index_file(repo).exists():
            shutil.copy2(_index_file(repo), directory / "index")
        git = repo.git.using(GIT_INDEX_FILE=directory / "index").configured("core.splitIndex=false")
        if problems := unmerged(repo, Listing.of(git)):
            raise LotError(*problems)
        tree = git.write_tree()
        attribute_files = git.records("ls-files", "-z", "--", ":(glob)**/.gitattributes")
    stored = repo.objects.tree(tree)
    sources = conversion_sources(repo, ()) | {
        path: decode(stored.read(path) or b"") for path in attribute_files
    }
    return Snapshot(tree, flagged={}, converting=converting_directories(sources), untracked=[])
