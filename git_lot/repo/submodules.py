"""The repositories behind a tree's submodules."""

import re
import shlex
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from git_lot.repo.git import decode
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import SUBMODULE


class Submodule(NamedTuple):
    name: str  # in `.gitmodules`
    commit: CommitId
    home: Path  # where its repository is


@lru_cache
def _declared_paths(repo: Repository, blob: str) -> list[tuple[str, str]]:
    """Return (name, path) for each submodule in this version of `.gitmodules`."""
    reply = repo.git.attempt("config", "-z", "--blob", blob, "--get-regexp", r"^submodule\..*\.path$")
    return re.findall(r"submodule\.([^\0\n]*)\.path\n([^\0]*)\0", decode(reply.output))


def submodule_homes(repo: Repository, tree: TreeId) -> dict[str, Submodule]:
    """Return the tree's submodules by path. One that the user never initialised is left out, and stays empty."""
    stored, found = repo.objects.tree(tree), {}
    declared = stored.entry(".gitmodules")
    for name, path in _declared_paths(repo, declared.oid) if declared else ():
        entry = stored.entry(path)
        if entry is None or entry.mode != SUBMODULE or ".." in Path(name).parts or name.startswith("/"):
            continue
        places = [root / path for root in repo.roots if (root / path / ".git").exists()]
        places += [place for place in [repo.common_dir / "modules" / name] if (place / "HEAD").exists()]
        if places:
            found[path] = Submodule(name, CommitId(entry.oid), places[0])
    return found


def open_submodule(repo: Repository, path: str, submodule: Submodule) -> Repository:
    """Return the submodule's repository, after fetching the commit if it lacks it."""
    inner, commit = repo.open_other(submodule.home), submodule.commit
    if not inner.objects.info(commit):
        inner.git.attempt("fetch", "-q", "--no-write-fetch-head", "--no-tags", "origin", commit)
    if not inner.objects.info(commit):
        message = f"the submodule '{path}' lacks the commit {commit[:12]}"
        hint = f"have its author push it, then: git -C {shlex.quote(path)} fetch"
        raise LotError.of(Code.SUBMODULE_MISSING, message, hint, path=path)
    return inner
