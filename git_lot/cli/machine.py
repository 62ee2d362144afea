"""What this machine has of the programs that git lot uses, and what follows where it lacks one."""

import re
import shutil
from pathlib import Path

from msgspec import Struct

from git_lot.gates.sandbox import bubblewrap_fault
from git_lot.repo.git import Git

OLDEST_GIT = (2, 39)


class Check(Struct):
    """One thing that git lot uses. `fault` and `consequence` are empty if it is in order."""

    name: str
    fault: str = ""
    consequence: str = ""


def checks() -> list[Check]:
    git = Git.at(Path("/"))  # Outside any repository, so that only the user's own config counts.
    git_fault = _absence("git") or _age(git)
    found = [
        Check("git", git_fault, "git lot needs git {}.{} or later".format(*OLDEST_GIT)),
        Check(
            "git-lfs",
            _absence("git-lfs") or ("" if git_fault else _lfs_filter_fault(git)),
            "work that needs LFS content stops with lfs-missing; other repositories are not affected",
        ),
        Check(
            "bubblewrap",
            bubblewrap_fault(),
            "gates still run in a checkout of their own, but on copies of borrowed environments, and "
            "nothing keeps them from your repository and its ledger",
        ),
        Check("ssh-keygen", _absence("ssh-keygen"), "the keys of a contract's [trust] can't be used"),
        Check("man", _absence("man"), "'git help lot' can't show the manual; -h still works"),
    ]
    return [check if check.fault else Check(check.name) for check in found]


def _absence(program: str) -> str:
    return "" if shutil.which(program) else "it is not installed"


def _age(git: Git) -> str:
    version = git.text("version").removeprefix("git version ")
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    return f"it is version {version}" if numbers < OLDEST_GIT else ""


def _lfs_filter_fault(git: Git) -> str:
    if git.answer("config", "--get-regexp", r"^filter\.lfs\."):
        return ""
    return "'git lfs install' has not been run"
