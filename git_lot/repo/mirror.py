"""Copying what a checkout needs to another machine, whose mirror keeps the objects from run to run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct

from git_lot.repo import lfs
from git_lot.repo.files import content_of, temporary_directory, write_whole
from git_lot.repo.git import Git, config_value, create_git_dir, decode, line_joined
from git_lot.repo.history import files_with
from git_lot.repo.locks import locked
from git_lot.repo.remote import fetch_missing_blobs
from git_lot.repo.repository import Repository
from git_lot.repo.repository import cache_root as cache_root
from git_lot.repo.submodules import open_submodule, submodule_homes
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.trees import EMPTY_TREE

_OLDER_TIPS, _MOST_PACKS = 100, 50


class Layout(Struct, frozen=True):
    """All that a checkout takes from its repository, other than objects."""

    refs: str  # as a `packed-refs` file
    remotes: list[str]  # only their names
    shallow: str
    submodules: dict[str, "Layout"]  # by name


class Tips(Struct, frozen=True):
    """Objects that are needed with all that they reach."""

    repo: Repository
    kind: str  # tips of one kind reach equally far: a shallow or partial clone's commits reach less
    oids: list[str]


class Needs:
    """The objects, LFS files and layout that checkouts of these trees need. The gate runs on the first tree."""

    def __init__(self, repo: Repository, trees: Sequence[TreeId], parent: CommitId | None) -> None:
        self.tips: list[Tips] = []
        self.large_files: dict[str, tuple[Repository, TreeId, lfs.Pointer]] = {}  # by LFS id
        self.layout = self._add(repo, trees, parent)

    def _add(self, repo: Repository, trees: Sequence[TreeId], parent: CommitId | None) -> Layout:
        branches = [f"{oid} {ref}" for ref, oid in repo.shared_branches.items() if "/" not in oid]
        refs = [*branches, *decode(repo.tags).split("\n")[:-1]]
        commits = {*(line[:40] for line in refs), *filter(None, [parent])}
        shallow = decode(repo.shallow_file() or b"")
        is_partial = bool(repo.config.subsections("remote", "promisor"))
        fetch_missing_blobs(repo, *trees)
        self.tips.append(Tips(repo, digest([shallow, is_partial])[:16], sorted(commits)))
        self.tips.append(Tips(repo, "trees", sorted(set(trees))))
        if files_with(repo, trees[0], ["lfs"], [".gitattributes"]):
            pointers = lfs.new_pointers(repo, EMPTY_TREE, trees[0])
            self.large_files |= {pointer.oid: (repo, trees[0], pointer) for pointer in pointers}
        submodules = {}
        for path, item in submodule_homes(repo, trees[0]).items():
            inner = open_submodule(repo, path, item)
            submodules[item.name] = self._add(inner, [inner.objects.tree_of(item.commit)], item.commit)
        return Layout(decode(line_joined(refs)), repo.remotes, shallow, submodules)

    def large_file(self, oid: str) -> Path:
        """Return the file of an LFS object, which is fetched first if this clone lacks it too."""
        return lfs.fetched_object(*self.large_files[oid])


def objects_beyond(tips: Tips, received: Sequence[str]) -> list[str]:
    """Return the objects that the tips reach and the `received` ones don't, as far as this clone can tell."""
    options = ("--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing", "--stdin")
    revisions = [*tips.oids, *(f"^{oid}" for oid in received)]
    return tips.repo.git.lines("rev-list", *options, input=line_joined(revisions))


def write_pack(repo: Repository, oids: Sequence[str], directory: Path) -> Path:
    # Git makes a pack in the object store and then renames it, which fails across file systems.
    create_git_dir(directory, repo.object_dirs)
    packer = Git.private(directory, directory)
    packer.run("pack-objects", "-q", "--delta-base-offset", "pack", input=line_joined(oids))
    return next(directory.glob("pack-*.pack"))


class Mirror:
    """The objects of one project and its submodules. It has no refs, since each sender has its own."""

    def __init__(self, cache: Path) -> None:
        self.cache, self._git_dir = cache, cache / "mirror.git"
        self._git = Git.private(self._git_dir, cache)
        # Private, since it holds the senders' files.
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (self._git_dir / "HEAD").exists():
            with locked(cache / "mirror.lock"):
                create_git_dir(self._git_dir, ())

    def received(self, kind: str) -> list[str]:
        """Return recent tips of that kind, of which the mirror has all that they reach."""
        return decode(content_of(self._git_dir / f"received-{kind}") or b"").split()

    def note_received(self, kind: str, oids: Sequence[str]) -> None:
        tips = list(dict.fromkeys([*oids, *self.received(kind)]))
        write_whole(self._git_dir / f"received-{kind}", line_joined(tips[: len(oids) + _OLDER_TIPS]))

    def lacking(self, oids: Sequence[str]) -> list[str]:
        answers = self._git.lines("cat-file", "--batch-check", "--buffer", input=line_joined(oids))
        return [line[:40] for line in answers if line.endswith(" missing")]

    def add_pack(self, pack: Path) -> bool:
        """Move the pack into the mirror. Return True if the packs had become so many that they were joined."""
        packs = self._git_dir / "objects/pack"
        pack = pack.rename(pack.with_suffix(".pack"))
        name = self._git.text("index-pack", "--no-rev-index", str(pack))
        with locked(self.cache / "mirror.lock"):
            packs.mkdir(exist_ok=True)
            for suffix in (".pack", ".idx"):  # Git takes a pack for whole once it has an index.
                pack.with_suffix(suffix).replace(packs / f"pack-{name}{suffix}")
            if len(list(packs.glob("*.idx"))) <= _MOST_PACKS:
                return False
            self._git.run("repack", "-q", "-d", "--geometric=2", "--no-write-bitmap-index")
            return True

    def has_large_file(self, oid: str) -> bool:
        return lfs.object_file(self._git_dir / "lfs", oid).exists()

    def add_large_file(self, file: Path, oid: str) -> None:
        """Move an LFS object into the mirror. Refuse a damaged one, since no other sender would be asked for it."""
        if not lfs.is_intact(file, oid):
            raise lfs.missing(f"the object {oid[:12]} that was sent is damaged (git lfs fsck)")
        place = lfs.object_file(self._git_dir / "lfs", oid)
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)

    @contextmanager
    def as_repository(self, name: str, layout: Layout) -> Iterator[Repository]:
        """Yield a bare repository like the sender's. All of them share the cache, and so its checkouts."""
        with temporary_directory(self.cache) as directory:
            self._create(directory / f"{name}.git", layout)
            with closing(Repository(directory / f"{name}.git")) as repo:
                repo.cache = self.cache
                yield repo

    def _create(self, git_dir: Path, layout: Layout) -> None:
        config = f"bare = true\n[lfs]\nstorage = {config_value(self._git_dir / 'lfs')}\n"
        config += "".join(f"[remote {config_value(remote)}]\nurl = .\n" for remote in layout.remotes)
        files = {"packed-refs": os.fsencode(layout.refs), "shallow": layout.shallow.encode() or None}
        create_git_dir(git_dir, [self._git_dir / "objects"], config, files)
        for name, inner in layout.submodules.items():
            self._create(git_dir / "modules" / name, inner)
