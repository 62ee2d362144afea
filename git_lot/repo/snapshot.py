"""The snapshot: the tree that `git add -A` would give if it trusted no cached stat data.

Only an untracked virtualenv or build folder is left out.
"""

import json
import os
import stat
from concurrent.futures import wait
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec import Struct

from git_lot.repo import scratch, workspace_state
from git_lot.repo.attributes import conversion_sources, conversions, converting_directories
from git_lot.repo.background import in_background
from git_lot.repo.files import check_same_file, content_of, parents_of, touch, write_whole
from git_lot.repo.git import Git, decode
from git_lot.repo.listing import Listing, index_sum
from git_lot.repo.locks import locked
from git_lot.repo.repository import Repository
from git_lot.repo.scanner import changed_paths
from git_lot.repo.tracing import traced
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.progress import Progress
from git_lot.rules.trees import Entry

LARGE_FILE_BYTES = 50_000_000
# The file that marks such a folder, and what goes with it. A test's fixture seldom has both.
_MADE_BY_TOOLS = {
    "pyvenv.cfg": "bin/python",
    "CMakeCache.txt": "CMakeFiles",
    ".rustc_info.json": "CACHEDIR.TAG",
}


class Snapshot(Struct, frozen=True):
    tree: TreeId
    flagged: dict[str, str]  # paths that keep their indexed content, with the flag; not sparse ones
    converting: list[str]  # directories whose attributes files mention a conversion
    untracked: list[str]  # paths of the tree that the user's index does not have


class _State(Struct):
    """What the scratch index was built from. Its file is removed before the index changes."""

    tree: TreeId | None = None
    worktree: str = ""
    sources: dict[str, str] = {}
    directories: set[str] = set()
    untracked: set[str] = set()
    absent: set[str] = set()  # listed by git but gone, so libgit2 would not see them come back
    submodules: dict[str, Entry] = {}
    listing_sum: int = 0
    index_sum: str = ""
    started: int = 0


class _WorkspaceStatus(NamedTuple):
    """What git says of the workspace now."""

    listing: Listing  # of the user's index
    restaged: set[str]  # paths whose entry there differs from last time
    untracked: set[str]
    nested: set[str]  # untracked directories that are repositories
    left_out: list[str]  # untracked directories that a tool made for itself
    directories: set[str]  # all that may hold an attributes file
    sources: dict[str, str]  # see `conversion_sources`
    submodules: dict[str, Entry]
    problems: list[Problem]


@traced("snapshot")
def take_snapshot(repo: Repository, progress: Progress) -> Snapshot:
    directory = scratch.scratch_dir(repo)
    directory.parent.mkdir(exist_ok=True)
    with locked(directory / "lock") as lock:
        builder = _Builder(repo, directory, lock, progress)
        try:
            if snapshot := builder.from_last_snapshot():
                return snapshot
        except LotError as error:
            # Objects that the index names may have been pruned; a real fault will show again below.
            if error.code is not Code.GIT_FAILED:
                raise
        with progress.activity("reading every file for the first snapshot"):
            return builder.from_nothing()


class _Builder:
    def __init__(self, repo: Repository, directory: Path, lock: int, progress: Progress) -> None:
        self.repo, self.directory, self.lock, self.progress = repo, directory, lock, progress
        self.root, self.index = str(repo.workspace), scratch.index_file(repo)
        self.git = scratch.scratch_git(repo).holding(lock)
        self.started = touch(directory / "started")

    def from_last_snapshot(self) -> Snapshot | None:
        """Update the scratch index. Return None if it is missing, damaged or made with other conversions."""
        if not (saved := self._load()):
            return None
        last, last_listing = saved
        scan = in_background(lambda: changed_paths(str(self.index.parent), self.lock))
        try:
            now = _look_at_workspace(self.repo, last_listing, last.directories)
        finally:
            wait([scan])
        changed = scan.result()
        if changed is None or now.sources != last.sources:
            return None
        changed |= self._filtered_since(last.started, now.sources)
        return self._update(last, now, changed)

    def from_nothing(self) -> Snapshot:
        self._forget_state()
        scratch.create_index(self.repo, self.git)
        return self._update(_State(), _look_at_workspace(self.repo, Listing(b"\0"), set()), set())

    def _load(self) -> tuple[_State, Listing] | None:
        try:
            state = msgspec.convert(json.loads((self.directory / "state").read_bytes()), _State)
            if state.worktree != self.root or state.index_sum != index_sum(self.index):
                return None
        except (OSError, ValueError):
            return None
        self.index.with_suffix(".lock").unlink(missing_ok=True)
        listing = content_of(self.directory / "listing") or b""
        return (state, Listing(listing)) if crc32(listing) == state.listing_sum else None

    def _check_lock(self) -> None:
        """Raise if the cache has been deleted, since the files at our paths may then be another command's."""
        check_same_file(self.lock, self.directory / "lock")

    def _forget_state(self) -> None:
        self._check_lock()
        (self.directory / "state").unlink(missing_ok=True)

    def _update(self, last: _State, now: _WorkspaceStatus, changed: set[str]) -> Snapshot:
        """Bring the scratch index up to date. `changed` are the indexed paths whose files may differ."""
        stale = now.restaged | (changed - now.listing.flagged.keys()) | (now.untracked ^ last.untracked)
        stale |= {path for path in last.absent if os.path.lexists(f"{self.root}/{path}")}
        stale |= {path for path, _ in now.submodules.items() ^ last.submodules.items()}
        absent = last.absent - stale
        indexed = now.listing.entries(stale - now.untracked)
        unhashed = {path: indexed[path] for path in stale & now.listing.flagged.keys()}
        unhashed |= {path: now.submodules[path] for path in stale & now.submodules.keys()}
        listed = (indexed.keys() | (stale & now.untracked)) - unhashed.keys()
        files, nested = self._files_among(listed)
        absent |= listed - files.keys()
        if problems := now.problems + workspace_state.nested_repositories(self.repo, now.nested | nested):
            raise LotError(*problems)
        self._note_large_files({path: files[path] for path in files.keys() & now.untracked})
        self._note_left_out(now.left_out)
        if stale:
            self._forget_state()
            # A file's indexed entry decides its mode under core.fileMode=false, and line ends under text=auto.
            entries = dict.fromkeys(stale) | {path: indexed.get(path) for path in files} | unhashed
            scratch.update_index(self.git, entries, files, stale & now.listing.flagged.keys())
        tree = scratch.indexed_tree(self.repo, self.git, last.tree, stale)
        self._save(last, now, tree, absent)
        flagged = self._visible_flags(now.listing)
        return Snapshot(tree, flagged, converting_directories(now.sources), sorted(now.untracked - absent))

    def _save(self, last: _State, now: _WorkspaceStatus, tree: TreeId, absent: set[str]) -> None:
        self._check_lock()
        scratch.check_index(self.index)
        state = _State(
            tree=tree,
            worktree=self.root,
            sources=now.sources,
            directories=now.directories,
            untracked=now.untracked,
            absent=absent,
            submodules=now.submodules,
            listing_sum=crc32(now.listing.raw),
            index_sum=index_sum(self.index),
            started=self.started,
        )
        if now.restaged or last.tree is None:
            write_whole(self.directory / "listing", now.listing.raw)
        # msgspec's own JSON refuses file names that are not UTF-8.
        write_whole(self.directory / "state", json.dumps(msgspec.to_builtins(state)).encode())

    def _files_among(self, paths: set[str]) -> tuple[dict[str, int], set[str]]:
        """Return the paths that are files or links, with their sizes, and those that have become repositories."""
        # Parents first, so that no link is followed.
        directories = {""}
        for path in sorted(parents_of(paths)):
            if path.rpartition("/")[0] in directories and _is_directory(f"{self.root}/{path}"):
                directories.add(path)
        files, repositories = {}, set()
        for path in sorted(paths):
            status = path.rpartition("/")[0] in directories and _status(f"{self.root}/{path}")
            if status and not stat.S_ISDIR(status.st_mode):
                files[path] = status.st_size
            elif status and os.path.lexists(f"{self.root}/{path}/.git"):
                repositories.add(path)
        return files, repositories

    def _note_large_files(self, sizes: dict[str, int]) -> None:
        large = sorted(path for path, size in sizes.items() if size > LARGE_FILE_BYTES)
        attributes = conversions(self.repo.git, large)
        for path in large:
            if attributes.get(path, {}).get("filter") != "lfs":
                self.progress.note(
                    f"'{path}' ({sizes[path] / 1e6:.0f} MB) is not ignored, so it is part of this lot and git "
                    "stores a copy; to keep it out, add it to .gitignore or track it with Git LFS, "
                    "then free the space: git lot gc --all && git gc --prune=now"
                )

    def _note_left_out(self, directories: list[str]) -> None:
        for directory in directories:
            self.progress.note(
                f"'{directory}' is a virtualenv or a build folder, so it is left out; ignore it, or 'git add' it"
            )

    def _visible_flags(self, listing: Listing) -> dict[str, str]:
        """Return the flagged paths, without those that a sparse checkout leaves out."""
        if not self.repo.config.enabled("core.sparsecheckout"):
            return listing.flagged
        return {
            path: flag
            for path, flag in listing.flagged.items()
            if flag != "skip-worktree" or os.path.lexists(f"{self.root}/{path}")
        }

    def _filtered_since(self, moment: int, sources: dict[str, str]) -> set[str]:
        """Return the touched files under a user's own filter, where raw bytes equal to the blob prove nothing."""
        attributes = "\n".join(sources.values())
        drivers = self.repo.config.subsections("filter", "clean")
        used = [f":(attr:filter={name})" for name in drivers if name != "lfs" and f"={name}" in attributes]
        paths = self.git.records("ls-files", "-z", "--", *used) if used else []
        statuses = {path: _status(f"{self.root}/{path}") for path in paths}
        return {path for path, status in statuses.items() if status and status.st_ctime_ns >= moment}


def _look_at_workspace(repo: Repository, last_listing: Listing, directories: set[str]) -> _WorkspaceStatus:
    """Ask git about the workspace. `directories` are those above the paths of the last snapshot."""
    others = in_background(lambda: _untracked(repo.git))
    listing = Listing.of(repo.git)
    restaged = listing.paths_unlike(last_listing)
    submodules, dirty = workspace_state.submodule_states(repo, listing)
    untracked, nested = others.result()
    if left_out := _made_by_tools(repo.workspace, listing, untracked):
        below = tuple(f"{path.rstrip('/')}/" for path in left_out)
        untracked = {path for path in untracked if not f"{path}/".startswith(below)}
        nested = {path for path in nested if not path.startswith(below)}
    directories = directories | parents_of(restaged | untracked)
    sources = conversion_sources(repo, directories)
    # Git reads these from the index when they are absent from a sparse checkout.
    hidden = listing.entries({path for path in listing.flagged if path.endswith(".gitattributes")})
    sources |= {path: decode(repo.objects.read(entry.oid)) for path, entry in hidden.items()}
    problems = workspace_state.unmerged(repo, listing) + dirty
    return _WorkspaceStatus(
        listing, restaged, untracked, nested, left_out, directories, sources, submodules, problems
    )


def _untracked(git: Git) -> tuple[set[str], set[str]]:
    """Return the untracked files, and the untracked repositories."""
    reply = git.attempt("ls-files", "-z", "--others", "--exclude-standard")
    if "could not open directory" in reply.errors:
        message = reply.errors.removeprefix("warning: ")
        raise LotError.of(Code.STORAGE, message, "make it readable, or ignore it")
    paths = decode(reply.checked()).split("\0")[:-1]
    return {path for path in paths if path[-1] != "/"}, {path[:-1] for path in paths if path[-1] == "/"}


def _made_by_tools(root: Path, listing: Listing, untracked: set[str]) -> list[str]:
    """Return the virtualenvs, and CMake's and cargo's build folders, in which nothing is tracked.

    Newer versions of these tools ignore their own folders.
    """
    # A link or a file of this name only points to a virtualenv, and the usual pattern `.venv/` misses it.
    found = [".venv"] if ".venv" in untracked else []
    # The file that marks one may itself be ignored.
    near_root = {"/".join(path.split("/")[:-1][:depth]) for path in untracked for depth in (1, 2)}
    marked = {path.rpartition("/")[0] for path in untracked if path.endswith(tuple(_MADE_BY_TOOLS))}
    for directory in sorted((near_root | marked) - {""}):
        place = f"{root}/{directory}"
        pairs = _MADE_BY_TOOLS.items()
        is_made = any(all(os.path.lexists(f"{place}/{name}") for name in pair) for pair in pairs)
        if is_made and os.fsencode(f"\t{directory}/") not in listing.raw:
            found.append(f"{directory}/")
    return found


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_directory(path: str) -> bool:
    status = _status(path)
    return status is not None and stat.S_ISDIR(status.st_mode)
