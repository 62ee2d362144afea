"""Finding the repository, and what every command asks of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from git_lot.repo.config import Config
from git_lot.repo.files import content_of, moved_or_deleted
from git_lot.repo.git import Git, decode
from git_lot.repo.locks import locked
from git_lot.repo.objects import Objects
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError

_POINTERS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")
_QUARANTINE = ("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH")


class Worktree(NamedTuple):
    path: Path
    branch: str | None  # a full ref


class Repository:
    def __init__(self, start: Path | None = None) -> None:
        """Open the repository at `start`; without one, that of the current directory and git's variables."""
        try:
            here = start or Path.cwd()
        except FileNotFoundError:
            message = "the current directory no longer exists"
            raise LotError.of(Code.NOT_A_REPOSITORY, message, "change to your repository") from None
        pointers = {} if start else _variables(_POINTERS)
        self.git_dir, self.common_dir, self.worktree = _locate(Git.at(here).using(**pointers))
        self.start = here
        self.git = Git.at(self.worktree or self.git_dir).using(GIT_DIR=self.git_dir)
        if self.worktree:
            self.git = self.git.using(GIT_WORK_TREE=self.worktree)
        # In a pre-receive hook, the pushed objects are only here.
        self.in_quarantine = "GIT_QUARANTINE_PATH" in os.environ and not start
        if self.in_quarantine:
            self.git = self.git.using(**_variables(_QUARANTINE))
        self.config = Config(self.git)
        hooks = self.config.subsections("hook", "command")
        self.git = self.git.configured(*(f"hook.{name}.enabled=false" for name in hooks))
        self.objects = Objects(self.git)
        self._others: dict[Path, Repository] = {}

    def open_other(self, place: Path) -> "Repository":
        """Open a submodule or another worktree. It is closed with this repository."""
        if place not in self._others:
            self._others[place] = Repository(place)
        return self._others[place]

    def close(self) -> None:
        self.objects.close()
        for other in self._others.values():
            other.close()

    def check_in_place(self) -> None:
        """Raise if the repository or this worktree is no longer where it was."""
        for path in (*self.roots[:1], self.git_dir):
            if not path.exists():
                raise moved_or_deleted(path)

    @property
    def workspace(self) -> Path:
        if self.worktree is None:
            hint = "run it in a worktree; a bare repository has: git lot audit, git lot verify --commit REV"
            raise LotError.of(Code.NOT_A_REPOSITORY, "this command needs a worktree", hint)
        return self.worktree

    @property
    def worktree_id(self) -> str:
        """Return a name for this worktree that stays when it or the repository moves; "" for the main one."""
        return "" if self.git_dir == self.common_dir else self.git_dir.name

    @property
    def state_dir(self) -> Path:
        return self.common_dir / "lot"

    @cached_property
    def cache_root(self) -> Path:
        root = cache_root()
        if self.worktree and root.is_relative_to(self.worktree):
            hint = "set GIT_LOT_CACHE_DIR to a directory outside it"
            raise LotError.of(Code.STORAGE, f"the cache '{root}' lies inside the workspace", hint)
        return root

    @cached_property
    def cache(self) -> Path:
        cache = self.cache_root / "repositories" / sha256(bytes(self.common_dir)).hexdigest()[:16]
        try:
            # Private, since checkouts hold the user's files.
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            (cache / "owner").write_bytes(bytes(self.common_dir))
        except OSError as error:
            message = f"can't write to the cache '{self.cache_root}': {error.strerror}"
            hint = "set GIT_LOT_CACHE_DIR to a writable directory"
            raise LotError.of(Code.STORAGE, message, hint) from None
        return cache

    @cached_property
    def object_dirs(self) -> list[Path]:
        found = [self.common_dir / "objects"]
        if self.in_quarantine:
            found.append(Path(os.environ["GIT_QUARANTINE_PATH"]).resolve())
        for directory in found:
            for line in decode(content_of(directory / "info/alternates") or b"").splitlines():
                other = (directory / line).resolve()
                if other.is_dir() and other not in found and line:
                    found.append(other)
        return found

    @contextmanager
    def writing(self) -> Iterator[Git]:
        """Hold the lock for changing refs and indexes, which all worktrees share, and yield git with it."""
        with locked(self.state_dir / "write.lock") as lock:
            yield self.git.holding(lock)

    def ref(self, name: str) -> CommitId | None:
        info = self.objects.info(name)
        return CommitId(info.oid) if info else None

    def head(self) -> CommitId | None:
        return self.ref("HEAD")

    def branch(self) -> str | None:
        """Return the full ref that HEAD is on."""
        return self.git.answer("symbolic-ref", "-q", "HEAD")

    def resolve(self, revision: str) -> Commit:
        reply = self.git.attempt("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        oid = decode(reply.output).strip()
        if reply.status or len(oid) != 40:
            hint = "check the name, or fetch it first"
            raise LotError.of(Code.NOT_FOUND, f"'{revision}' names no commit", hint)
        return self.objects.commit(CommitId(oid))

    def merge_base(self, one: CommitId, other: CommitId) -> CommitId | None:
        found = one if one == other else self.git.answer("merge-base", one, other)
        return CommitId(found) if found else None

    def is_ancestor(self, older: CommitId, newer: CommitId) -> bool:
        return older == newer or self.git.answer("merge-base", "--is-ancestor", older, newer) is not None

    def commits_between(self, base: CommitId | None, tip: CommitId | None) -> list[Commit]:
        """Return the commits of `base..tip`, oldest first."""
        if tip is None or tip == base:
            return []
        span = f"{base}..{tip}" if base else tip
        oids = self.git.lines("rev-list", "--reverse", "--topo-order", span, "--")
        return self.objects.commits([CommitId(oid) for oid in oids])

    def is_sealed(self, commit: Commit) -> bool:
        """Return True if the commit's `Lot-Change` trailer fits its tree and its parent's."""
        if "Lot-Change" not in commit.trailers:
            return False
        try:
            return commit.is_sealed_on(self.objects.tree_of(commit.parent))
        except LotError:
            return False  # A shallow clone may lack the parent.

    @cached_property
    def tags(self) -> bytes:
        """Return every tag, in the form of a `packed-refs` file."""
        return self.git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/")

    @cached_property
    def shared_branches(self) -> dict[str, str]:
        """Return the branches that a clone would have, each with its commit or the ref that it stands for."""
        shape = "--format=%(refname) %(if)%(symref)%(then)%(symref)%(else)%(objectname)%(end)"
        lines = self.git.lines("for-each-ref", shape, "refs/remotes/", "refs/heads/main", "refs/heads/master")
        return dict(line.partition(" ")[::2] for line in lines)

    def shallow_file(self) -> bytes | None:
        """Return the list of the commits at which a shallow clone ends; None in a full clone."""
        return content_of(self.common_dir / "shallow")

    @property
    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    @property
    def remotes(self) -> list[str]:
        return self.config.subsections("remote", "url")

    def worktrees(self) -> list[Worktree]:
        """Return the worktrees, the main one first. A bare repository's own directory is none."""
        found = []
        for block in decode(self.git.run("worktree", "list", "--porcelain", "-z")).split("\0\0")[:-1]:
            fields = dict(line.partition(" ")[::2] for line in block.split("\0"))
            if "bare" not in fields and "prunable" not in fields:
                path = Path(fields["worktree"])
                # Git lists a submodule's or a separate git directory in place of its worktree.
                is_ours = path == self.git_dir and self.worktree
                found.append(Worktree(self.workspace if is_ours else path, fields.get("branch")))
        return found

    def git_dir_of(self, worktree_id: str) -> Path:
        return self.common_dir / "worktrees" / worktree_id if worktree_id else self.common_dir

    def path_of(self, worktree_id: str) -> Path | None:
        """Return where that worktree is, if it still exists."""
        if worktree_id == self.worktree_id:
            return self.worktree
        if not worktree_id:
            return self.roots[1] if len(self.roots) > 1 else None
        git_dir = self.git_dir_of(worktree_id)
        link = git_dir / decode(content_of(git_dir / "gitdir") or b"none").removesuffix("\n")
        return link.resolve().parent if link.exists() else None

    @cached_property
    def roots(self) -> list[Path]:
        """Return this worktree, then the main one if that is another."""
        if self.worktree is None:
            return []
        if self.worktree_id and self.common_dir.name == ".git" and not self.config.enabled("core.bare"):
            return [self.worktree, self.common_dir.parent]
        return [self.worktree]

    def from_root(self, path: str) -> str:
        """Return a path that the user typed as a path from the repository's root."""
        relative = os.path.relpath(self.start / path, self.workspace)
        if relative.partition("/")[0] == "..":
            raise LotError.of(Code.USAGE, f"'{path}' is outside the repository", "name a path inside it")
        return "" if relative == "." else relative


def cache_root() -> Path:
    """Return the directory that holds the caches of all repositories on this machine."""
    home = Path.home() / ("Library/Caches" if os.uname().sysname == "Darwin" else ".cache")
    usual = Path(os.environ.get("XDG_CACHE_HOME") or home, "git-lot")
    return Path(os.environ.get("GIT_LOT_CACHE_DIR") or usual).resolve()


def _variables(names: tuple[str, ...]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _locate(git: Git) -> tuple[Path, Path, Path | None]:
    """Return the git directory, the common one, and the worktree if there is one."""
    questions = ("--show-object-format", "--git-dir", "--git-common-dir", "--show-toplevel")
    reply = git.attempt("rev-parse", "--path-format=absolute", *questions)
    answers = decode(reply.output).split("\n")[:-1]
    if len(answers) < 3:
        hint = "change to your repository, or make one: git init"
        raise LotError.of(Code.NOT_A_REPOSITORY, reply.errors.removeprefix("fatal: "), hint)
    if answers[0] != "sha1":
        message = "this is a SHA-256 repository, which libgit2 can't serve"
        raise LotError.of(
            Code.UNSUPPORTED_REPOSITORY, message, "use a repository made with SHA-1 object names"
        )
    has_worktree = reply.status == 0
    if len(answers) != (4 if has_worktree else 3):
        message = "the path of this repository holds a newline"
        raise LotError.of(Code.UNSUPPORTED_REPOSITORY, message, "rename the directory")
    return Path(answers[1]), Path(answers[2]), Path(answers[3]) if has_worktree else None


def ignored_paths(worktree: Path) -> list[str]:
    """Return the ignored paths. A wholly ignored directory is one entry that ends in a slash."""
    options = ("--others", "--ignored", "--exclude-standard", "--directory")
    return Git.at(worktree).records("ls-files", "-z", *options)
