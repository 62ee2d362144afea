"""A kept copy of a tree outside the workspace, updated by difference and swept after each use."""

import filecmp
import json
import os
import shutil
import stat
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from git_lot.repo import lfs
from git_lot.repo.access_times import UNREAD, is_only_read, mark_unread, was_read
from git_lot.repo.attributes import attribute_files
from git_lot.repo.background import in_background
from git_lot.repo.changed_files import changed_since
from git_lot.repo.checkout_repository import History, create_repository
from git_lot.repo.file_times import FileTimes
from git_lot.repo.files import check_same_file, make_accessible, parents_of, remove, stamp, touch, write_whole
from git_lot.repo.git import Git, create_git_dir, nul_joined
from git_lot.repo.listing import index_sum, is_large
from git_lot.repo.name_clashes import check_names_are_apart
from git_lot.repo.objects import StoredTree
from git_lot.repo.remote import fetch_missing_blobs
from git_lot.repo.repository import Repository
from git_lot.repo.submodules import open_submodule, submodule_homes
from git_lot.repo.sweep import Sweep, forget_bytecode
from git_lot.repo.tracing import traced
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.trees import DIRECTORY, EMPTY_TREE, EXECUTABLE, FILE, Entry

_FEW_PATHS = 100


class Checkout:
    """Holds a tree's files in `root`, and their index and state in `home`. The caller holds the lock on both.

    Call `update`, then `begin`, run the gate, and call `sweep`. The sweep finds both what the gate changed
    and what was damaged before it. `caches` are untracked paths that stay from run to run.

    Files get the times of `FileTimes`. But if `keeps_products`, a rewritten one must be newer than they are.
    If `notes_reads`, the sweep also finds the files that were read.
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
        keeps_products: bool,
        notes_reads: bool = False,
    ) -> None:
        self.repo, self.home, self.root = repo, home, root
        self._lock, self.caches = lock, caches
        self.keeps_bytecode, self.keeps_products = keeps_bytecode, keeps_products
        self.notes_reads = notes_reads
        self.read_files: set[str] = set()  # as the last sweep found
        self._times = FileTimes(0, 0, set())
        self._index = home / "git/index"
        # Only the tree's own attributes and LFS apply: a local filter could show a gate what is not committed.
        git = Git.private(self._index.parent, root).using(GIT_WORK_TREE=root).holding(lock)
        self._git = git.configured("checkout.workers=0", "core.fsync=none", "core.trustctime=false")
        self._tree = repo.objects.tree(EMPTY_TREE)
        self._written: set[str] = set()
        self._is_new, self._begun = False, 0
        self._submodules: dict[str, Checkout] = {}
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
    def _directory_mode(self) -> int:
        """Return the mode of a new directory, which depends on the umask."""
        probe = self.home / "probe"
        remove(probe)
        probe.mkdir()
        return probe.stat().st_mode

    def _fingerprint(self) -> list[object]:
        """Return what must be the same as at the last use, for an update by difference."""
        return [index_sum(self._index), sorted(self._submodules), self._directory_mode]

    def _save_state(self, *, in_use: bool) -> None:
        write_whole(self.home / "state", json.dumps([self._tree.oid, *self._fingerprint(), in_use]).encode())

    def discard(self) -> None:
        """Make the next `update` start from an empty folder."""
        remove(self.home / "state")

    @traced("checkout: update")
    def update(self, tree: TreeId, base: TreeId, *, renews_times: bool = False) -> None:
        """Make the files those of the tree, whatever the last use left. Those that differ from `base` are newer.

        With `renews_times`, every file is newer than all that was built before, as in a fresh clone.
        """
        refs = in_background(lambda: (self.repo.tags, self.repo.shared_branches))  # `begin` needs them.
        changed = {change.path for change in self.repo.objects.diff(base, tree) if change.new}
        self._submodules = {
            path: self._submodule_checkout(path, open_submodule(self.repo, path, submodule))
            for path, submodule in submodule_homes(self.repo, tree).items()
        }
        try:
            is_updated = self._update_by_difference(tree, changed, sweeps=renews_times)
        except (LotError, OSError, ValueError, TypeError, msgspec.ValidationError):
            is_updated = False
        if not is_updated:
            self._rebuild(tree, changed)
        if renews_times:
            self._renew_times(changed)
        if self.notes_reads and (is_updated or renews_times):
            mark_unread(self.root, self._written)
        write_whole(self.home / "times", json.dumps(msgspec.to_builtins(self._times)).encode())
        # Until the sweep has run, what was written here looks like anyone's change.
        self._save_state(in_use=not self._is_new)
        refs.result()
        for path, inner in self._submodules.items():
            inner_tree = inner.repo.objects.tree_of(self._commit_at(path))
            inner.update(inner_tree, inner_tree, renews_times=renews_times)

    def _renew_times(self, changed: set[str]) -> None:
        """Give every file a time after all that was built so far, and the changed ones a later one still."""
        base_time = stamp(self.home / "now")
        if changed and sys.platform == "darwin":
            time.sleep(1)  # Its make tells only whole seconds.
        self._times = FileTimes(base_time, touch(self.home / "now"), changed)
        self._written = set(self._all_paths())
        self._set_times(self._written)

    def _submodule_checkout(self, path: str, repo: Repository) -> "Checkout":
        caches = [item.removeprefix(f"{path}/") for item in self.caches if item.startswith(f"{path}/")]
        home = self.home / "modules" / digest(path)[:16]
        kept = {"keeps_bytecode": self.keeps_bytecode, "keeps_products": self.keeps_products}
        return Checkout(repo, home, self.root / path, self._lock, caches, **kept)

    def _commit_at(self, path: str) -> CommitId | None:
        entry = self._tree.entry(path)
        return CommitId(entry.oid) if entry else None

    def _update_by_difference(self, tree: TreeId, changed: set[str], *, sweeps: bool) -> bool:
        """Write only what differs from the last tree. Return False if the checkout must be rebuilt.

        If it `sweeps`, damage is repaired now, and not after the run.
        """
        last, *recorded, in_use = json.loads((self.home / "state").read_bytes())
        (self.home / "state").unlink()
        if recorded != self._fingerprint() or not self.root.is_dir():
            return False
        if self.notes_reads:
            (self.home / "unread").stat()  # Raises if it is lost.
        entries = {change.path: change.new for change in self.repo.objects.diff(last, tree)}
        if any(path.endswith(".gitattributes") for path in entries):
            return False
        self._configure()
        self._tree, self._is_new, self._written, self._begun = self.repo.objects.tree(last), False, set(), 0
        self._times = msgspec.convert(json.loads((self.home / "times").read_bytes()), FileTimes)
        if in_use or sweeps:
            self._sweep_own()
        os.utime(self._index)  # Or git would read the files that were written in the same second as it.
        self._apply(self.repo.objects.tree(tree), entries, changed)
        return self.keeps_products or self._tell_lookalikes_apart()

    def _apply(self, new_tree: StoredTree, entries: dict[str, Entry | None], changed: set[str]) -> None:
        """Write and remove the `entries`, which take the files from the last tree to `new_tree`."""
        if not self.keeps_products and (entries or changed != self._times.changed):
            # Written again, not just touched, since the sweep does not look at what the update wrote.
            retimed = (changed | self._times.changed) - entries.keys()
            entries |= {path: new_tree.entry(path) for path in retimed}
            self._times.note_before_rewriting(self.root, self._tree, entries)
            self._times.changed, self._times.change_time = changed, touch(self.home / "now")
        self._tree = new_tree
        self._written = {path for path, entry in entries.items() if entry}
        if entries:
            self._remove(entries.keys() - self._written)
            forget_bytecode(self.root, self._tree, entries)
            self._git.set_index_entries(entries)
            self._write_files(self._written - self._submodules.keys(), self.root)
            if self._may_join_names():
                check_names_are_apart(self.root, self._tree, self._written)

    def _may_join_names(self) -> bool:
        """Return True if the file system may take two different names for one."""
        # On macOS, even a volume that tells case apart ignores the Unicode form.
        return sys.platform == "darwin" or self._index.with_name("INDEX").exists()

    def _tell_lookalikes_apart(self) -> bool:
        """Give a new time to files that could be taken for their earlier content, by size and time.

        Only in a large checkout, where a rebuild is too slow. In a small one, return False to ask for that.
        """
        lookalikes = self._times.lookalikes(self.root, self._tree, self._written)
        if lookalikes and not is_large(self._index):
            return False
        self._times.changed |= lookalikes
        self._set_times(lookalikes)
        return True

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
    def _rebuild(self, tree: TreeId, changed: set[str]) -> None:
        remove(self.root)
        remove(self.home)
        self.root.mkdir(parents=True)
        self._tree, self._is_new = self.repo.objects.tree(tree), True
        self._configure()
        self._git.run("read-tree", tree)
        fetch_missing_blobs(self.repo, tree)
        self._git.run("checkout-index", "--force", "--index", "--all")
        if self._may_join_names():
            check_names_are_apart(self.root, self._tree, self._all_paths())
        self._fill_in_lfs(self._lfs_paths(), self.root)
        self._times = FileTimes.starting_at(touch(self.home / "now"), changed)
        # Git would have to read each file again, so those of a large tree keep the times of a clone.
        self._set_times(changed if is_large(self._index) else self._all_paths())
        if self.notes_reads:
            mark_unread(self.root, self._all_paths())
            touch(self.home / "unread")
            os.utime(self.home / "unread", ns=(UNREAD, UNREAD))
        touch(self.home / "swept")

    def _configure(self) -> None:
        create_git_dir(self._index.parent, self.repo.object_dirs, "bare = false\n")

    def _write_files(self, paths: set[str], below: Path) -> None:
        """Write these files of the tree below the checkout's root, or below another directory."""
        if not paths:
            return
        fetch_missing_blobs(self.repo, self._tree.oid)
        option = "--index" if below == self.root else f"--prefix={below}/"
        self._git.run("checkout-index", "--force", option, "-z", "--stdin", input=nul_joined(paths))
        if any(b"lfs" in (self._tree.read(name) or b"") for name in attribute_files(paths)):
            self._fill_in_lfs(paths & self._lfs_paths(), below)
        if below == self.root and not self.keeps_products:
            self._set_times(paths)

    def _set_times(self, paths: Collection[str]) -> None:
        self._times.apply(self.root, paths)
        self._refresh_index(paths)

    def _refresh_index(self, paths: Collection[str]) -> None:
        """Renew the index's stat data, or a gate's `git diff-index` would call the files modified."""
        git = self._git.configured(*lfs.FILTER, f"lfs.storage={lfs.storage(self.repo)}")
        if len(paths) > _FEW_PATHS:
            git.attempt("update-index", "-q", "--refresh")
        elif paths:
            git.using(GIT_LITERAL_PATHSPECS="1").attempt("add", "--refresh", "--", *paths)

    def _all_paths(self) -> list[str]:
        return self._git.records("ls-files", "-z")

    def _lfs_paths(self) -> set[str]:
        return set(self._git.records("ls-files", "-z", ":(attr:filter=lfs)"))

    def _fill_in_lfs(self, paths: set[str], below: Path) -> None:
        filled = lfs.fill_in(self.repo, self._tree.oid, below, paths)
        if filled and below == self.root:
            # With the pointers' stat data, a gate's `git status` would call them modified without looking.
            self._git.set_index_entries({path: self._tree.entry(path) for path in filled})
            self._refresh_index(filled)

    @traced("checkout: begin")
    def begin(self, history: History, seen_at: Path | None) -> dict[Path, Path]:
        """Give the files a repository of their own, and note the time. Return where it expects each object store.

        A sandbox hides the real stores, so it passes `seen_at` and mounts them below that.
        """
        # The sandbox would make the workspace's directory again, to mount on.
        self.repo.check_in_place()
        self.depend_on(self.root)
        return self._begin(history, seen_at)

    def _begin(self, history: History, seen_at: Path | None) -> dict[Path, Path]:
        stores = {store: store for store in self.repo.object_dirs}
        if seen_at:
            stores = {store: seen_at / digest(str(store))[:16] for store in stores}
        self._save_state(in_use=True)
        create_repository(self.repo, self.root / ".git", self._tree.oid, history, stores.values())
        shutil.copy2(self._index, self.root / ".git/index")
        for path, inner in self._submodules.items():
            stores |= inner._begin(History(self._commit_at(path), inner._tree.oid), seen_at)
        self._begun = stamp(self.home / "begun")
        return stores

    @traced("checkout: sweep")
    def sweep(self) -> tuple[list[str], bool]:
        """Restore the tree. Return the files that differed, and whether any change may predate `begin`."""
        self.repo.check_in_place()
        for place, descriptor in self._opened.items():
            check_same_file(descriptor, place)
        altered, was_damaged = self._sweep_own()
        self._save_state(in_use=False)
        for path, inner in self._submodules.items():
            found, damaged = inner.sweep()
            altered += [f"{path}/{item}" for item in found]
            was_damaged |= damaged
        return altered, was_damaged

    @traced("checkout: find changed files")
    def _changed_or_read(self, skip: list[str]) -> list[str]:
        """Return the paths that changed since the last sweep, and with `notes_reads` those that were read."""
        listing = self._tree.listing() if is_large(self._index) else {}
        split = [name for name, entry in listing.items() if entry.mode == DIRECTORY and name not in skip]
        read_mark = self.home / "unread" if self.notes_reads else None
        with suppress(OSError):
            return changed_since(self.root, self.home / "swept", skip, split, read_mark)
        make_accessible(self.root)
        return changed_since(self.root, self.home / "swept", skip, split, read_mark)

    def _sweep_own(self) -> tuple[list[str], bool]:
        """Do the work of `sweep`, but not in submodules."""
        kept = {".git", *self._submodules, *(path for path in self.caches if self._tree.entry(path) is None)}
        sweep = Sweep(
            self.root,
            self._tree,
            kept,
            self._begun,
            self._directory_mode,
            keeps_bytecode=self.keeps_bytecode,
        )
        changed, read = self._changed_or_read(sorted(kept)), set()
        if self.notes_reads:
            read = {path for path in changed if was_read(self.root / path) and self._is_file(path)}
            swept = (self.home / "swept").stat().st_mtime_ns
            changed = [path for path in changed if not is_only_read(self.root / path, swept)]
        sweep.visit(changed, self._written)
        lost = set()
        if sweep.missing:
            lost = {path for path in self._all_paths() if sweep.missing & {path, *parents_of([path])}}
        altered = lost | self._differing(sweep.touched)
        forget_bytecode(self.root, self._tree, lost | sweep.touched)
        # Also those with the right content, whose mode, times or links a later run must not find.
        for path in sweep.touched:
            remove(self.root / path)
        self._write_files(lost | sweep.touched, self.root)
        if self.notes_reads:
            self.read_files = read | lost | sweep.touched
            mark_unread(self.root, self.read_files)
        touch(self.home / "swept")
        # A missing file has no change time, so it may have been missing before the gate began.
        return sorted(altered), sweep.was_damaged or (bool(lost) and not self._is_new)

    def _is_file(self, path: str) -> bool:
        entry = self._tree.entry(path)
        return entry is not None and entry.mode in (FILE, EXECUTABLE)

    def _differing(self, paths: set[str]) -> set[str]:
        """Return those of the files that differ from a fresh copy."""
        fresh = self.home / "fresh"
        self._write_files(paths, fresh)
        unlike = {path for path in paths if not _same(fresh / path, self.root / path)}
        remove(fresh)
        return unlike


def _same(one: Path, other: Path) -> bool:
    """Return True if git would store the two files alike."""
    modes = [os.lstat(path).st_mode for path in (one, other)]
    if len({(stat.S_IFMT(mode), mode & stat.S_IXUSR) for mode in modes}) > 1:
        return False
    if stat.S_ISLNK(modes[0]):
        return os.readlink(one) == os.readlink(other)
    if not modes[1] & stat.S_IRUSR:
        other.chmod(stat.S_IRUSR)
    filecmp.clear_cache()
    return filecmp.cmp(one, other, shallow=False)
