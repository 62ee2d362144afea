"""The repositories behind a tree's submodules."""

import shlex
from functools import cache
from pathlib import Path

from git_lot.repo.git import decode
from git_lot.repo.repository import Repository
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import SUBMODULE


@cache
def declarations(repo: Repository, blob: str) -> list[str]:
    reply = repo.git.attempt("config", "-z", "--blob", blob, "--get-regexp", r"^submodule\..*\.path$")
    return decode(reply.output).split("\0")[:-1]


def submodule_homes(repo: Repository, tree: TreeId) -> dict[str, Path]:
    """Where each submodule's repository is. One that the user never initialised stays empty, as for them."""
    stored = repo.objects.tree(tree)
    declared = stored.entry(".gitmodules")
    if declared is None:
        return {}
    homes = {}
    for record in declarations(repo, declared.oid):
        key, _, path = record.partition("\n")
        name = key.removeprefix("submodule.").removesuffix(".path")
        entry = stored.entry(path)
        if entry is None or entry.mode != SUBMODULE or ".." in Path(name).parts or name.startswith("/"):
            continue
        places = [root / path for root in repo.roots if (root / path / ".git").exists()]
        places += [place for place in [repo.common_dir / "modules" / name] if (place / "HEAD").exists()]
        if places:
            homes[path] = places[0]
    return homes


def submodule_repositories(repo: Repository, tree: TreeId) -> dict[str, Repository]:
    found = {}
    for path, home in submodule_homes(repo, tree).items():
        entry = repo.objects.tree(tree).entry(path)
        inner = found[path] = repo.open_other(home)
        if entry and not inner.objects.info(entry.oid):
            inner.git.attempt("fetch", "-q", "--no-write-fetch-head", "--no-tags", "origin", entry.oid)
            if not inner.objects.info(entry.oid):
                message = f"the submodule '{path}' lacks the commit {entry.oid[:12]}"
                hint = f"have its author push it, then: git -C {shlex.quote(path)} fetch"
                raise LotError.of(Code.SUBMODULE_MISSING, message, hint, path=path)
    return found
