"""A kept copy of a tree outside the workspace, updated by difference and swept after each use."""

import json
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from git_lot.repo import lfs
from git_lot.repo.attributes import attribute_files
from git_lot.repo.background import Task
from git_lot.repo.changed_files import changed_since
from git_lot.repo.files import check_same_file, make_accessible, parents_of, remove, stamp, touch, write_whole
from git_lot.repo.git import Git, create_git_dir, nul_joined
from git_lot.repo.lent_repository import lend_repository
from git_lot.repo.listing import index_sum, is_large
from git_lot.repo.objects import index_info
from git_lot.repo.remote import fetch_missing_blobs
from git_lot.repo.repository import Repository
from git_lot.repo.submodules import submodule_repositories
from git_lot.repo.sweep import Sweep, forget_bytecode
from git_lot.repo.tracing import traced
from git_lot.rules.digests import digest
from git_lot.rules.problems import LotError
from git_lot.rules.trees import DIRECTORY, EMPTY_TREE


class Checkout:
    """`home` holds our records and `root` the files. The caller holds the lock on both.

    A use is `update`, `begin`, the gate, `sweep`. One scan, in the sweep, finds both what the gate changed
    and what was damaged before it. `caches` are untracked paths that stay from use to use.
    """

    def __init__(
        self,
        repo: Repository,
        home: Path,
        root: Path,
        lock: int,
        caches: Collection[str],
        *,
        keeps_bytecode: bool,
    ) -> None:
        self.repo, self.home, self.root = repo, home, root
        self._lock, self._caches, self._keeps_bytecode = lock, caches, keeps_bytecode
        self._index = home / "git/index"
        # Only the tree's own attributes and LFS apply: a local filter could show a gate what is not committed.
        git = Git.private(self._index.parent, root).using(GIT_WORK_TREE=root).holding(lock)
        self._git = git.configured("checkout.workers=0", "core.fsync=none")
        self._tree = repo.objects.tree(EMPTY_TREE)
        self._written: set[str] = set()
        self._is_new, self._begun = False, 0
        self._inner: dict[str, Checkout] = {}
        self._opened: dict[Path, int] = {}

    def depend_on(self, path: Path) -> None:
        """Make `sweep` raise if this file or directory has been deleted or replaced by then."""
        if path in self._opened:
            os.close(self._opened.pop(path))
        # While it is open, no other can get its inode.
        self._opened[path] = os.open(path, os.O_RDONLY)

    def close(self) -> None:
        while self._opened:
            os.close(self._opened.popitem()[1])

    @cached_property
    def _mode(self) -> int:
        """The mode of a new directory, which depends on the umask."""
        probe = self.home / "probe"
        remove(probe)
        probe.mkdir()
        return probe.stat().st_mode

    def _record(self, *, in_use: bool) -> None:
        state = [self._tree.oid, index_sum(self._index), in_use, sorted(self._inner), self._mode]
        write_whole(self.home / "state", json.dumps(state).encode())

    @traced("checkout: update")
    def update(self, tree: str) -> None:
        """Make the files those of the tree, whatever state the last use left."""
        tags = Task(lambda: self.repo.tags)  # For `begin`.
        self._inner = {
            path: self._submodule(path, repo)
            for path, repo in submodule_repositories(self.repo, tree).items()
        }
        try:
            self._update_kept(tree)
        except (LotError, OSError, ValueError, TypeError):
            self._rebuild(tree)
        # Until the sweep has run, what was written here looks like anyone's change.
        self._record(in_use=not self._is_new)
        tags.result()
        for path, inner in self._inner.items():
            inner.update(inner.repo.objects.tree_of(self._commit_at(path)))

    def _submodule(self, path: str, repo: Repository) -> "Checkout":
        caches = [item.removeprefix(f"{path}/") for item in self._caches if item.startswith(f"{path}/")]
        home = self.home / "modules" / digest(path)[:16]
        return Checkout(repo, home, self.root / path, self._lock, caches, keeps_bytecode=self._keeps_bytecode)

    def _commit_at(self, path: str) -> str | None:
        entry = self._tree.entry(path)
        return entry.oid if entry else None

    def _update_kept(self, tree: str) -> None:
        last, last_sum, in_use, inner, mode = json.loads((self.home / "state").read_bytes())
        (self.home / "state").unlink()
        if index_sum(self._index) != last_sum or mode != self._mode or not self.root.is_dir():
            raise ValueError("damaged")
        changes = self.repo.objects.diff(last, tree)
        if sorted(self._inner) != inner or any(change.path.endswith(".gitattributes") for change in changes):
            raise ValueError("any file may differ")
        self._configure()
        self._tree, self._is_new, self._written, self._begun = self.repo.objects.tree(last), False, set(), 0
        if in_use:
            self._sweep_own()
        self._tree = self.repo.objects.tree(tree)
        self._written = {change.path for change in changes if change.new}
        if not changes:
            return
        gone = {change.path for change in changes if change.new is None}
        self._remove(gone)
        forget_bytecode(self.root, self._tree, gone | self._written)
        entries = {change.path: change.new for change in changes}
        self._git.run("update-index", "-z", "--index-info", input=index_info(entries))
        self._write_files(self._written - self._inner.keys())

    def _remove(self, paths: set[str]) -> None:
        """Remove the files, and the directories above them that the tree no longer has."""
        directories = {path for path in parents_of(paths) if self._tree.listing(path)} | {""}
        for path in (paths | parents_of(paths)) - directories:
            place = self.root / path
            # Only the topmost, and never through a link.
            is_topmost = path.rpartition("/")[0] in directories
            if is_topmost and place.parent.resolve() == place.parent:
                remove(place)

    @traced("checkout: write every file")
    def _rebuild(self, tree: str) -> None:
        remove(self.root)
        remove(self.home)
        self.root.mkdir(parents=True)
        self._tree, self._is_new = self.repo.objects.tree(tree), True
        self._configure()
        self._git.run("read-tree", tree)
        self._write_files(None)
        touch(self.home / "swept")

    def _configure(self) -> None:
        create_git_dir(self._index.parent, self.repo.object_dirs, "bare = false\n")

    def _write_files(self, paths: Collection[str] | None, aside: Path | None = None) -> None:
        """All of them if `paths` is None; in their places, or else below `aside`."""
        if paths is not None and not paths:
            return
        fetch_missing_blobs(self.repo, self._tree.oid)
        options = [
            f"--prefix={aside}/" if aside else "--index",
            *(["--all"] if paths is None else ["-z", "--stdin"]),
        ]
        self._git.run("checkout-index", "--force", *options, input=nul_joined(paths or ()))
        if paths is not None and not any(
            b"lfs" in (self._tree.read(name) or b"") for name in attribute_files(paths)
        ):
            return
        in_lfs = self._git.records("ls-files", "-z", ":(attr:filter=lfs)")
        written = in_lfs if paths is None else set(paths).intersection(in_lfs)
        filled = lfs.fill_in(self.repo, self._tree.oid, aside or self.root, written)
        if filled and not aside:
            # With the pointers' stat data, a gate's `git status` would call them modified without looking.
            self._git.run(
                "update-index",
                "-z",
                "--index-info",
                input=index_info({p: self._tree.entry(p) for p in filled}),
            )
            self._git.configured(*lfs.FILTER, f"lfs.storage={lfs.storage(self.repo)}").attempt(
                "update-index", "-q", "--refresh"
            )

    @traced("checkout: begin")
    def begin(self, parent: str | None, seen_at: Path | None) -> dict[Path, Path]:
        """Give the files a repository of their own, and note the time.

        With `seen_at` the real object stores are out of reach, and the result says where below it to show them.
        """
        # The sandbox would make the workspace's directory again, to mount on.
        self.repo.check_in_place()
        self.depend_on(self.root)
        return self._begin(parent, seen_at)

    def _begin(self, parent: str | None, seen_at: Path | None) -> dict[Path, Path]:
        stores = {
            store: seen_at / digest(str(store))[:16] if seen_at else store for store in self.repo.object_dirs
        }
        self._record(in_use=True)
        lend_repository(self.repo, self.root, self._index, self._tree.oid, parent, stores.values())
        for path, inner in self._inner.items():
            stores |= inner._begin(self._commit_at(path), seen_at)
        self._begun = stamp(self.home / "begun")
        return stores

    @traced("checkout: sweep")
    def sweep(self) -> tuple[list[str], bool]:
        """Put all back. Gives the tracked files that differed, and whether that may date from before `begin`."""
        self.repo.check_in_place()
        for place, descriptor in self._opened.items():
            check_same_file(descriptor, place)
        altered, was_damaged = self._sweep_own()
        self._record(in_use=False)
        for path, inner in self._inner.items():
            found, damaged = inner.sweep()
            altered += [f"{path}/{item}" for item in found]
            was_damaged |= damaged
        return altered, was_damaged

    @traced("checkout: find changed files")
    def _changed(self, skip: list[str]) -> list[str]:
        listing = self._tree.listing() if is_large(self._index) else {}
        split = [name for name, entry in listing.items() if entry.mode == DIRECTORY and name not in skip]
        with suppress(OSError):
            return changed_since(self.root, self.home / "swept", skip, split)
        make_accessible(self.root)
        return changed_since(self.root, self.home / "swept", skip, split)

    def _sweep_own(self) -> tuple[list[str], bool]:
        spared = {".git", *self._inner, *(path for path in self._caches if self._tree.entry(path) is None)}
        sweep = Sweep(
            self.root, self._tree, spared, self._begun, self._mode, keeps_bytecode=self._keeps_bytecode
        )
        sweep.visit(self._changed(sorted(spared)), self._written)
        lost = set()
        if sweep.missing:
            indexed = self._git.records("ls-files", "-z")
            lost = {path for path in indexed if not sweep.missing.isdisjoint({path, *parents_of([path])})}
        altered = lost | self._unlike_the_tree(sweep.suspects)
        forget_bytecode(self.root, self._tree, lost | sweep.suspects)
        # Also those with the right content, whose mode, times or links a later run must not find.
        for path in sweep.suspects:
            remove(self.root / path)
        self._write_files(lost | sweep.suspects)
        touch(self.home / "swept")
        # Nothing tells when a file went missing.
        return sorted(altered), sweep.was_damaged or (bool(lost) and not self._is_new)

    def _unlike_the_tree(self, paths: set[str]) -> set[str]:
        fresh = self.home / "fresh"
        self._write_files(paths, fresh)
        unlike = {path for path in paths if not _same(fresh / path, self.root / path)}
        remove(fresh)
        return unlike


def _same(one: Path, other: Path) -> bool:
    import filecmp

    modes = [os.lstat(path).st_mode for path in (one, other)]
    if len({(stat.S_IFMT(mode), mode & stat.S_IXUSR) for mode in modes}) > 1:
        return False
    if stat.S_ISLNK(modes[0]):
        return os.readlink(one) == os.readlink(other)
    if not modes[1] & stat.S_IRUSR:
        other.chmod(stat.S_IRUSR)
    filecmp.clear_cache()
    return filecmp.cmp(one, other, shallow=False)
