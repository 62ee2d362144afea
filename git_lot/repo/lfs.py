"""Git LFS content: getting it for checkouts, and sending it ahead of the commits that point to it."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from git_lot.repo.attributes import committed_conversions
from git_lot.repo.files import temporary_directory
from git_lot.repo.git import Git
from git_lot.repo.remote import full_remote
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.patterns import literal
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import EMPTY_TREE, EXECUTABLE, FILE

_POINTER_BYTES = range(100, 1024)
_FILTER = ("process=git-lfs filter-process", "required=true")
FILTER = tuple(f"filter.lfs.{setting}" for setting in _FILTER)
FILTER_CONFIG = "\n".join(('[filter "lfs"]', *_FILTER, ""))


class Pointer(NamedTuple):
    oid: str
    path: str
    commit: CommitId | None


def storage(repo: Repository) -> Path:
    return repo.common_dir / (repo.config.get("lfs.storage") or "lfs")


def _pointer_oid(content: bytes) -> str | None:
    found = re.match(rb"version https?://\S+\r?\n(?:.*\n)*?oid sha256:(\w{64})", content)
    return found[1].decode() if found and len(content) in _POINTER_BYTES else None


def missing(reason: str) -> LotError:
    hint = "install git-lfs and run: git lfs install; if the content is another's, have them run: git lot land --review"
    lines = [line for line in reason.splitlines() if line.strip()]
    return LotError.of(Code.LFS_MISSING, "LFS content is not to be had: " + "\n".join(lines[:4]), hint)


@contextmanager
def _git_lfs(repo: Repository, rules_from: CommitId | None) -> Iterator[Git]:
    """Yield git for `git lfs`, which sees that commit's `.lfsconfig` and never the workspace's."""
    with temporary_directory(repo.cache) as directory:
        settings = repo.objects.tree(repo.objects.tree_of(rules_from)).read(".lfsconfig")
        (directory / ".lfsconfig").write_bytes(settings or b"")
        git = replace(repo.git, cwd=directory).using(GIT_WORK_TREE=directory)
        git = git.configured("lfs.allowincompletepush=false", "core.bare=false")
        for key, url in repo.config.below("remote."):
            # A relative path would be taken from this directory.
            is_relative = key.endswith((".url", ".pushurl")) and not url.startswith("/")
            if is_relative and os.path.isdir(repo.git.cwd / url):
                git = git.configured(f"url.{(repo.git.cwd / url).resolve()}.insteadOf={url}")
        if git.attempt("lfs", "version").status:
            raise missing("git-lfs is not installed")
        yield git


def _fetch(repo: Repository, git: Git, commit: CommitId, include: str = "", url: str | None = None) -> None:
    for remote in filter(None, (*repo.remotes, url)):
        reply = git.attempt("lfs", "fetch", f"--include={include}", "--exclude=", remote, commit)
        if not reply.status:
            return
        if error := reply.lack_of_space():
            raise error


def fill_in(repo: Repository, tree: TreeId, root: Path, paths: Iterable[str]) -> list[str]:
    """Replace pointer files by their content, and return their paths. Git's smudge would hold each in memory."""
    filled = []
    for path in paths:
        place = root / path
        if place.is_symlink() or not place.is_file():
            continue
        with place.open("rb") as file:
            oid = _pointer_oid(file.read(_POINTER_BYTES.stop))
        if oid:
            shutil.copyfile(fetched_object(repo, tree, Pointer(oid, path, None)), place)
            filled.append(path)
    return filled


def fetched_object(repo: Repository, tree: TreeId, pointer: Pointer) -> Path:
    """Return the file with the content of one of the tree's pointers. If it is absent, fetch the whole tree's."""
    if not _is_here(repo, pointer.oid):
        commit = repo.git.as_stand_in().commit_tree(tree, None, "LFS content")
        with _git_lfs(repo, commit) as git:
            _fetch(repo, git, commit)
    return _checked_object(repo, pointer)


def copy_objects(repo: Repository, base: CommitId, tree: TreeId, store: Path, url: str | None) -> None:
    """Put the content of both trees' pointers in another store. Only the base's `.lfsconfig` is trusted.

    `url` is a further repository that may have some.
    """
    for wanted in (repo.objects.tree_of(base), tree):
        if b".gitattributes\0" not in repo.objects.files(wanted):
            continue
        pointers = new_pointers(repo, EMPTY_TREE, wanted)
        if not all(_is_here(repo, pointer.oid) for pointer in pointers):
            with _git_lfs(repo, base) as git:
                _fetch(repo, git, repo.git.as_stand_in().commit_tree(wanted, None, "LFS content"), url=url)
        for pointer in pointers:
            if not (copy := object_file(store, pointer.oid)).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(_checked_object(repo, pointer), copy)


def pointers_in(repo: Repository, commits: Iterable[Commit]) -> list[Pointer]:
    """Return the pointers that the commits bring. It needs no git-lfs, so that its absence can't hide one."""
    trees = {commit.oid: (repo.objects.tree_of(commit.parent), commit.tree) for commit in commits}
    repo.objects.load_diffs(trees.values())
    return [pointer for oid, (old, new) in trees.items() for pointer in new_pointers(repo, old, new, oid)]


def new_pointers(repo: Repository, old: TreeId, new: TreeId, commit: CommitId | None = None) -> list[Pointer]:
    """Return the pointers that the tree `new` has and `old` lacks."""
    objects, oids = repo.objects, {}
    for path, _, entry in objects.diff(old, new):
        info = objects.info(entry.oid) if entry and entry.mode in (FILE, EXECUTABLE) else None
        if info and info.size in _POINTER_BYTES and (oid := _pointer_oid(objects.read(info.oid))):
            oids[path] = oid
    attributes = committed_conversions(repo, new, oids)
    # A pointer with no attribute is a plain text file, unless it was made by git-lfs here.
    return [
        Pointer(oid, path, commit)
        for path, oid in oids.items()
        if attributes.get(path, {}).get("filter") == "lfs" or _is_here(repo, oid)
    ]


def object_file(store: Path, oid: str) -> Path:
    return store / "objects" / oid[:2] / oid[2:4] / oid


def _is_here(repo: Repository, oid: str) -> bool:
    return object_file(storage(repo), oid).exists()


def is_intact(file: Path, oid: str) -> bool:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == oid


def ensure_present(repo: Repository, pointers: list[Pointer], rules_from: CommitId | None) -> None:
    if not pointers:
        return
    with _git_lfs(repo, rules_from) as git:
        absent = [pointer for pointer in pointers if not _is_here(repo, pointer.oid)]
        for commit in {pointer.commit for pointer in absent if pointer.commit}:
            paths = [literal(pointer.path) for pointer in absent if pointer.commit == commit]
            _fetch(repo, git, commit, "" if len(paths) > 100 or "," in "".join(paths) else ",".join(paths))
    for pointer in pointers:
        _checked_object(repo, pointer)


def _checked_object(repo: Repository, pointer: Pointer) -> Path:
    place = object_file(storage(repo), pointer.oid)
    if not place.exists():
        raise missing(f"the object for '{pointer.path}' is neither here nor on a remote")
    if not is_intact(place, pointer.oid):
        raise missing(f"the object for '{pointer.path}' is damaged (git lfs fsck)")
    return place


def upload(repo: Repository, remote: str, pointers: list[Pointer], rules_from: CommitId | None) -> None:
    """Upload by object id, since `git lfs push REMOTE COMMIT` sends nothing if a tracking ref has the commit."""
    oids = sorted({pointer.oid for pointer in pointers})
    with _git_lfs(repo, rules_from) as git:
        for start in range(0, len(oids), 1000):
            reply = git.attempt("lfs", "push", "--object-id", remote, *oids[start : start + 1000])
            if reply.status:
                hint = "nothing has moved; check the LFS server (git lfs env), then run the command again"
                message = f"the LFS upload failed: {reply.errors[-1000:]}"
                raise full_remote(repo, remote, reply) or LotError.of(Code.LFS_MISSING, message, hint)
