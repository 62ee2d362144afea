"""The tree that `git add -A` would give if it trusted no cached stat data."""

import json
import os
import stat
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec import Struct

from git_lot.repo import workspace_state
from git_lot.repo.attributes import conversion_sources, conversions, converting_directories
from git_lot.repo.background import Task
from git_lot.repo.files import check_same_file, content_of, parents_of, touch, write_whole
from git_lot.repo.git import Git
from git_lot.repo.listing import Listing, index_sum, is_large
from git_lot.repo.locks import locked
from git_lot.repo.repository import Repository
from git_lot.repo.scanner import changed_paths
from git_lot.repo.scratch import check_index, create_shadow, indexed_tree, rehash, scratch_dir, scratch_git
from git_lot.repo.tracing import traced
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.progress import Progress
from git_lot.rules.trees import Entry

LARGE_FILE_BYTES = 50_000_000


class Snapshot(Struct, frozen=True):
    tree: TreeId
    flagged: dict[str, str]  # paths that keep their indexed content, with the flag; not sparse ones
    converting: list[str]  # directories below which some attributes file speaks of a conversion
    untracked: list[str]  # paths of the tree that the user's index does not have


class _Kept(Struct):
    """What the scratch index was built from. It exists only while the index is whole."""

    tree: str
    worktree: str
    sources: dict[str, str]
    directories: list[str]
    untracked: list[str]
    absent: list[str]  # listed by git, but gone, so that libgit2 would not see them come back
    submodules: dict[str, tuple[str, str]]
    listing_sum: int
    index_sum: str
    started: int


def is_slow_to_snapshot(repo: Repository) -> bool:
    """Whether the next snapshot must read many files. Ask before it is begun."""
    return is_large(repo.git_dir / "index") and not (scratch_dir(repo) / "state").exists()


@traced("snapshot")
def take_snapshot(repo: Repository, progress: Progress) -> Snapshot:
    directory = scratch_dir(repo)
    directory.parent.mkdir(exist_ok=True)
    with locked(directory / "lock") as lock:
        scratch = _Scratch(repo, directory, lock, progress)
        if kept := scratch.kept():
            try:
                return scratch.update(*kept)
            except LotError as error:
                # Objects that the index names may have been pruned; a real fault will show again below.
                if error.code is not Code.GIT_FAILED:
                    raise
        with progress.activity("reading every file for the first snapshot"):
            return scratch.update(None, Listing(b"\0"))


class _Scratch:
    def __init__(self, repo: Repository, directory: Path, lock: int, progress: Progress) -> None:
        self.repo, self.progress, self.root = repo, progress, str(repo.workspace)
        self.directory, self.shadow = directory, directory / "git"
        self.git = scratch_git(repo).holding(lock)

    def kept(self) -> tuple[_Kept, Listing] | None:
        try:
            kept = msgspec.convert(json.loads((self.directory / "state").read_bytes()), _Kept)
            if kept.worktree != self.root or kept.index_sum != index_sum(self.shadow / "index"):
                return None
        except (OSError, ValueError):
            return None
        (self.shadow / "index.lock").unlink(missing_ok=True)
        listing = content_of(self.directory / "listing") or b""
        return (kept, Listing(listing)) if crc32(listing) == kept.listing_sum else None

    def update(self, kept: _Kept | None, previous: Listing) -> Snapshot:
        repo = self.repo
        self._check_lock()
        started = touch(self.directory / "started")
        scan = Task(lambda: self._scan() if kept else set())
        try:
            listing = Listing.of(repo.git)
            others = Task(lambda: _untracked(repo.git))
            problems = workspace_state.unmerged(repo, listing)
            stale = listing.paths_unlike(previous)
            directories = parents_of(stale).union(kept.directories if kept else ())
            sources = conversion_sources(repo, directories)
            untracked = others.result()
        finally:
            scan.wait()
        changed = scan.result()
        nested = {path[:-1] for path in untracked if path.endswith("/")}
        untracked = {path for path in untracked if not path.endswith("/")}
        if added := parents_of(untracked) - directories:
            sources |= conversion_sources(repo, added)
            directories |= added
        # Git reads these from the index when they are absent from a sparse checkout.
        hidden = {path for path in listing.flagged if path.endswith(".gitattributes")}
        sources |= {
            path: os.fsdecode(repo.objects.read(e.oid)) for path, e in listing.entries(hidden).items()
        }
        if changed is None or (kept and kept.sources != sources):
            return self.update(None, Listing(b"\0"))

        stale |= changed - listing.flagged.keys()
        stale |= untracked.symmetric_difference(kept.untracked if kept else ())
        absent = set(kept.absent if kept else ())
        stale |= {path for path in absent if os.path.lexists(f"{self.root}/{path}")}
        if kept:
            stale |= self._filtered_since(kept.started, sources) - listing.flagged.keys()
        submodules = self._submodules(listing, problems)
        before = {path: Entry(*entry) for path, entry in kept.submodules.items()} if kept else {}
        stale |= {path for path, _ in submodules.items() ^ before.items()}
        seeds, present = self._sort_out(stale, listing, untracked, submodules, nested)
        absent -= stale
        left_out = {path for path, seed in seeds.items() if seed is None}.difference(present)
        absent |= (left_out & untracked) | listing.entries(left_out - untracked).keys()
        problems += workspace_state.nested_repositories(repo, sorted(nested))
        if problems:
            raise LotError(*problems)

        self._check_lock()
        if stale or kept is None:
            (self.directory / "state").unlink(missing_ok=True)
            if kept is None:
                create_shadow(repo, self.git, self.shadow)
            rehash(self.git, seeds, present, [path for path in stale & listing.flagged.keys() if seeds[path]])
        tree = indexed_tree(repo, self.git, kept.tree if kept else None, stale)
        self._check_lock()
        check_index(self.shadow / "index")
        if listing.raw != previous.raw or kept is None:
            write_whole(self.directory / "listing", listing.raw)
        state = _Kept(
            tree,
            self.root,
            sources,
            list(directories),
            list(untracked),
            list(absent),
            dict(submodules),
            crc32(listing.raw),
            index_sum(self.shadow / "index"),
            started,
        )
        write_whole(self.directory / "state", json.dumps(msgspec.to_builtins(state)).encode())
        return Snapshot(
            tree, self._visible_flags(listing), converting_directories(sources), sorted(untracked - absent)
        )

    @traced("snapshot: find changed files")
    def _scan(self) -> set[str] | None:
        return changed_paths(str(self.shadow), self.git.held[-1])

    def _check_lock(self) -> None:
        """If the cache has been deleted, the files at our paths may be another command's."""
        check_same_file(self.git.held[-1], self.directory / "lock")

    def _visible_flags(self, listing: Listing) -> dict[str, str]:
        if not self.repo.config.enabled("core.sparsecheckout"):
            return listing.flagged
        return {
            path: flag
            for path, flag in listing.flagged.items()
            if flag != "skip-worktree" or os.path.lexists(f"{self.root}/{path}")
        }

    def _filtered_since(self, moment: int, sources: dict[str, str]) -> set[str]:
        """Touched files under a user's own filter, where raw bytes equal to the blob prove nothing."""
        drivers = [name for name in self.repo.config.subsections("filter", "clean") if name != "lfs"]
        used = [
            f":(attr:filter={name})"
            for name in drivers
            if any(f"={name}" in text for text in sources.values())
        ]
        paths = self.git.records("ls-files", "-z", "--", *used) if used else []
        return {
            path
            for path in paths
            if (status := _status(f"{self.root}/{path}")) and status.st_ctime_ns >= moment
        }

    def _submodules(self, listing: Listing, problems: list[Problem]) -> dict[str, Entry]:
        found = {}
        for path, indexed in listing.submodules().items():
            status = _status(f"{self.root}/{path}")
            if path not in listing.flagged and status and stat.S_ISDIR(status.st_mode):
                state = workspace_state.submodule_state(self.repo, path, indexed)
                if isinstance(state, Problem):
                    problems.append(state)
                    state = indexed
                found[path] = state
        return found

    def _sort_out(
        self,
        stale: set[str],
        listing: Listing,
        untracked: set[str],
        submodules: dict[str, Entry],
        nested: set[str],
    ) -> tuple[dict[str, Entry | None], list[str]]:
        """(entries to put back as the real index has them, files to hash). Adds to `nested`."""
        # Parents first, so that no link is followed.
        directories = {""}
        for path in sorted(parents_of(stale)):
            if path.rpartition("/")[0] in directories and _is_directory(f"{self.root}/{path}"):
                directories.add(path)
        indexed = listing.entries(stale - untracked)
        seeds: dict[str, Entry | None] = dict.fromkeys(stale)
        present = []
        for path in sorted(stale):
            if path in listing.flagged or path in submodules:
                seeds[path] = submodules.get(path) or indexed[path]
                continue
            wanted = (path in indexed or path in untracked) and path.rpartition("/")[0] in directories
            if not wanted or not (status := _status(f"{self.root}/{path}")):
                continue
            if stat.S_ISDIR(status.st_mode):
                if os.path.lexists(f"{self.root}/{path}/.git"):
                    nested.add(path)
                continue
            # The indexed entry decides the mode under core.fileMode=false, and line ends under text=auto.
            seeds[path] = indexed.get(path)
            present.append(path)
            if path in untracked and status.st_size > LARGE_FILE_BYTES:
                self._note_large_file(path, status.st_size)
        return seeds, present

    def _note_large_file(self, path: str, size: int) -> None:
        if conversions(self.repo.git, [path]).get(path, {}).get("filter") != "lfs":
            self.progress.note(
                f"'{path}' ({size / 1e6:.0f} MB) is not ignored, so it is part of this lot and git stores a copy; "
                "to keep it out, add it to .gitignore or track it with Git LFS, "
                "then free the space: git lot gc --all && git gc --prune=now"
            )


def _untracked(git: Git) -> set[str]:
    reply = git.attempt("ls-files", "-z", "--others", "--exclude-standard")
    if "could not open directory" in reply.errors:
        raise LotError.of(
            Code.STORAGE, reply.errors.removeprefix("warning: "), "make it readable, or ignore it"
        )
    return set(os.fsdecode(reply.checked()).split("\0")[:-1])


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_directory(path: str) -> bool:
    status = _status(path)
    return status is not None and stat.S_ISDIR(status.st_mode)
