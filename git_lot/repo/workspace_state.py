"""States of a workspace that forbid a snapshot: conflicts, nested repositories and dirty submodules."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from git_lot.repo.files import content_of
from git_lot.repo.git import Git, decode
from git_lot.repo.listing import Listing
from git_lot.repo.repository import Repository
from git_lot.rules.problems import Code, Problem
from git_lot.rules.trees import SUBMODULE, Entry

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def operation_in_progress(repo: Repository) -> Problem | None:
    in_reftable = repo.config.get("extensions.refstorage") == "reftable"
    for name, command in _OPERATIONS.items():
        if (repo.git_dir / name).exists() or (in_reftable and name.endswith("_HEAD") and repo.ref(name)):
            hint = f"finish it (git {command} --continue) or give it up (git {command} --abort)"
            if command == "bisect":
                hint = "end it: git bisect reset"
            return Problem(Code.UNMERGED, f"a 'git {command}' is in progress", hint)
    return None


def is_being_rewritten(repo: Repository, ref: str) -> bool:
    """Return True if some worktree will put this branch back when its rebase or bisect ends."""
    git_dirs = [repo.common_dir, *repo.common_dir.glob("worktrees/*")]
    marks = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
    names = {decode(content_of(git_dir / mark) or b"").strip() for git_dir in git_dirs for mark in marks}
    return ref in names or ref.removeprefix("refs/heads/") in names


def unmerged(repo: Repository, listing: Listing) -> list[Problem]:
    if problem := operation_in_progress(repo):
        return [problem]
    hints = {path: f"resolve it, then: git add {shlex.quote(path)}" for path in listing.unmerged}
    return [Problem(Code.UNMERGED, f"'{path}' has a conflict", hints[path], path=path) for path in hints]


def nested_repositories(repo: Repository, paths: Iterable[str]) -> list[Problem]:
    problems = []
    for path in sorted(paths):
        git = Git.at(repo.workspace / path)
        owner = git.attempt("rev-parse", "--path-format=absolute", "--git-common-dir")
        if decode(owner.output).removesuffix("\n") != str(repo.common_dir):
            hint = f"ignore it, move it away, or make it a submodule: git submodule add <url> {shlex.quote(path)}"
            message = f"'{path}' is a repository of its own"
            problems.append(Problem(Code.NESTED_REPOSITORY, message, hint, path=path))
    return problems


def submodule_states(repo: Repository, listing: Listing) -> tuple[dict[str, Entry], list[Problem]]:
    """Return the commit of each submodule whose directory is there, and a problem for each that has changes."""
    entries, problems = {}, []
    for path, indexed in listing.submodules().items():
        place = repo.workspace / path
        if path in listing.flagged or place.is_symlink() or not place.is_dir():
            continue
        commit = _clean_commit(place) if (place / ".git").exists() else indexed.oid
        entries[path] = Entry(SUBMODULE, commit or indexed.oid)
        if commit is None:
            message = f"the submodule '{path}' has uncommitted changes"
            hint = f"commit them there, or put them aside: git -C {shlex.quote(path)} stash -u"
            problems.append(Problem(Code.DIRTY_SUBMODULE, message, hint, path=path))
    return entries, problems


def _clean_commit(submodule: Path) -> str | None:
    """Return the submodule's HEAD, or None if it has changes, whatever `submodule.<name>.ignore` says."""
    options = ("--porcelain=v2", "--branch", "--untracked-files=normal", "--ignore-submodules=none")
    lines = Git.at(submodule).using(GIT_DIR=".git").lines("status", *options, "--no-ahead-behind")
    commit = lines[0].removeprefix("# branch.oid ")
    return commit if len(commit) == 40 and all(line.startswith("#") for line in lines) else None
