"""Copying what a checkout needs to another machine, whose mirror keeps the objects from run to run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import file_digest
from pathlib import Path

from msgspec import Struct

from git_lot.repo import lfs
from git_lot.repo.files import content_of, temporary_directory, write_whole
from git_lot.repo.git import Git, config_value, create_git_dir, decode
from git_lot.repo.locks import locked
from git_lot.repo.remote import fetch_missing_blobs
from git_lot.repo.repository import Repository
from git_lot.repo.submodules import declarations, submodule_repositories
from git_lot.rules.commits import Commit
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId, TreeId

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
    """Of checkouts of these trees, the first of which is run."""

    def __init__(self, repo: Repository, trees: Sequence[TreeId], parent: CommitId | None) -> None:
        self.tips: list[Tips] = []
        self.large_files: dict[str, tuple[Repository, TreeId, lfs.Pointer]] = {}  # by LFS id
        self.layout = self._add(repo, trees, parent)

    def _add(self, repo: Repository, trees: Sequence[TreeId], parent: CommitId | None) -> Layout:
        branches = [f"{oid} {ref}" for ref, oid in repo.shared_branches.items() if "/" not in oid]
        refs = [*branches, *decode(repo.tags).split("\n")[:-1]]
        commits = {*(line[:40] for line in refs), *filter(None, [parent])}
        shallow = decode(content_of(repo.common_dir / "shallow") or b"")
        is_partial = bool(repo.config.subsections("remote", "promisor"))
        fetch_missing_blobs(repo, *trees)
        self.tips.append(Tips(repo, digest([shallow, is_partial])[:16], sorted(commits)))
        self.tips.append(Tips(repo, "trees", sorted(set(trees))))
        self.large_files |= {item.oid: (repo, trees[0], item) for item in _pointers(repo, trees[0])}
        submodules = dict(self._add_submodules(repo, trees[0]))
        return Layout("".join(f"{line}\n" for line in refs), repo.remotes, shallow, submodules)

    def _add_submodules(self, repo: Repository, tree: TreeId) -> Iterator[tuple[str, Layout]]:
        stored, inner = repo.objects.tree(tree), submodule_repositories(repo, tree)
        declared = stored.entry(".gitmodules")
        for record in declarations(repo, declared.oid) if declared else ():
            key, _, path = record.partition("\n")
            name, entry = key.removeprefix("submodule.").removesuffix(".path"), stored.entry(path)
            if path in inner and entry and ".." not in Path(name).parts and not name.startswith("/"):
                commit = CommitId(entry.oid)
                yield name, self._add(inner[path], [inner[path].objects.tree_of(commit)], commit)

    def large_file(self, oid: str) -> Path:
        """Fetched first, if this clone lacks it too."""
        repo, tree, _ = self.large_files[oid]
        place = _large_file(lfs.storage(repo), oid)
        if not place.exists():
            commit = repo.git.as_stand_in().commit_tree(tree, None, "LFS content")
            of_tree = [item for *source, item in self.large_files.values() if source == [repo, tree]]
            lfs.ensure_present(repo, [item._replace(commit=commit) for item in of_tree], commit)
        return place


def _pointers(repo: Repository, tree: TreeId) -> list[lfs.Pointer]:
    stored = repo.objects.tree(tree)
    if not any(b"lfs" in (stored.read(path) or b"") for path in stored.find(".gitattributes")):
        return []
    return lfs.pointers_in(repo, [Commit.parse("", f"tree {tree}\n\n".encode())])


def _large_file(storage: Path, oid: str) -> Path:
    return storage / "objects" / oid[:2] / oid[2:4] / oid


def _as_lines(words: Sequence[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()


def objects_beyond(tips: Tips, received: Sequence[str]) -> list[str]:
    """What the tips reach and those that a mirror has received don't, as far as this clone can tell."""
    options = ("--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing", "--stdin")
    revisions = [*tips.oids, *(f"^{oid}" for oid in received)]
    return tips.repo.git.lines("rev-list", *options, input=_as_lines(revisions))


def write_pack(repo: Repository, oids: Sequence[str], directory: Path) -> Path:
    # Git makes a pack in the object store and then renames it, which fails across file systems.
    create_git_dir(directory, repo.object_dirs)
    packer = Git.private(directory, directory)
    packer.run("pack-objects", "-q", "--delta-base-offset", "pack", input=_as_lines(oids))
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
        """Recent tips of that kind, of which it has all that they reach."""
        return decode(content_of(self._git_dir / f"received-{kind}") or b"").split()

    def note_received(self, kind: str, oids: Sequence[str]) -> None:
        tips = list(dict.fromkeys([*oids, *self.received(kind)]))
        write_whole(self._git_dir / f"received-{kind}", _as_lines(tips[: len(oids) + _OLDER_TIPS]))

    def lacking(self, oids: Sequence[str]) -> list[str]:
        answers = self._git.lines("cat-file", "--batch-check", "--buffer", input=_as_lines(oids))
        return [line[:40] for line in answers if line.endswith(" missing")]

    def add_pack(self, pack: Path) -> bool:
        """Returns whether the packs had become so many that they were joined."""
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
        return _large_file(self._git_dir / "lfs", oid).exists()

    def add_large_file(self, file: Path, oid: str) -> None:
        """A damaged one is refused, since no other sender would then be asked for it."""
        with file.open("rb") as content:
            if file_digest(content, "sha256").hexdigest() != oid:
                raise lfs.missing(f"the object {oid[:12]} that was sent is damaged (git lfs fsck)")
        place = _large_file(self._git_dir / "lfs", oid)
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)

    @contextmanager
    def as_repository(self, name: str, layout: Layout) -> Iterator[Repository]:
        """A bare repository like the sender's. All of them share the cache, and so its checkouts."""
        with temporary_directory(self.cache) as directory:
            self._create(directory / f"{name}.git", layout)
            with closing(Repository(directory / f"{name}.git")) as repo:
                repo.cache = self.cache
                yield repo

    def _create(self, git_dir: Path, layout: Layout) -> None:
        config = f"bare = true\n[lfs]\nstorage = {config_value(self._git_dir / 'lfs')}\n"
        config += "".join(f"[remote {config_value(remote)}]\nurl = .\n" for remote in layout.remotes)
        create_git_dir(git_dir, [self._git_dir / "objects"], config)
        (git_dir / "packed-refs").write_bytes(os.fsencode(layout.refs))
        if layout.shallow:
            (git_dir / "shallow").write_text(layout.shallow)
        for name, inner in layout.submodules.items():
            self._create(git_dir / "modules" / name, inner)


def cache_root() -> Path:
    """That of a machine with no repository to ask."""
    with temporary_directory() as directory:
        create_git_dir(directory, (), "bare = true\n")
        with closing(Repository(directory)) as repo:
            return repo.cache_root
