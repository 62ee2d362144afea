"""What a gate's first word means on this machine, and the environment that it gets."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_lot.gates import variables
from git_lot.gates.job import Job
from git_lot.repo.repository import Repository
from git_lot.rules.contract import Gate
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.runners.environments.tools import ALL_TOOLS
from git_lot.runners.manifests import is_inside, join

_COMMON_PROGRAMS = [program for tools in ALL_TOOLS for program in tools.programs.split()]
_SHELLS = "sh bash dash zsh ksh csh tcsh fish ash busybox pwsh env xargs sudo"


def search_path(repo: Repository, borrowed: Sequence[Path]) -> list[str]:
    """Return the borrowed programs' directories, then the user's PATH without the directories inside a worktree."""
    # Git puts its own directory first, which would make `git lot X` and `git-lot-X` differ.
    entries = [entry for entry in os.get_exec_path() if entry != os.environ.get("GIT_EXEC_PATH")]
    inside = tuple(f"{root}/" for root in repo.roots)
    outside = [e for e in entries if os.path.isabs(e) and not f"{os.path.realpath(e)}/".startswith(inside)]
    return list(dict.fromkeys([*map(str, borrowed), *outside]))


def environment(repo: Repository, gate: Gate, path: Sequence[str]) -> dict[str, str]:
    # Without CI, some runners write a missing snapshot and pass.
    return {"CI": "true"} | variables.passed(repo.config, gate.env) | {"PATH": os.pathsep.join(path)}


def withheld(repo: Repository, env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the names of the user's variables that a gate with this environment does not get."""
    return tuple(sorted(os.environ.keys() - env.keys() - variables.for_downloads(repo.config).keys()))


def programs(repo: Repository, job: Job, borrowed: Sequence[Path]) -> list[str]:
    """Return the programs of the gate's build commands, and then its own. Raises if any command is not allowed."""
    if job.gate.prepare:
        resolve(repo, job, job.gate.prepare_argv[0], (), is_prepare=True)
    loading = [name for own, _ in job.commands for name in own if variables.may_load_code(name)]
    if loading and repo.config.enabled_anywhere("lot.allowlistonly"):
        message = f"'{job.name}' sets {loading[0]}, which can load code into a program that is allowed here"
        raise LotError(Problem(Code.COMMAND_DENIED, message, "set it in a script, and allow that", job.name))
    return [resolve(repo, job, argv[0], borrowed) for _, argv in job.commands]


def resolve(
    repo: Repository, job: Job, word: str, borrowed: Sequence[Path], *, is_prepare: bool = False
) -> str:
    """Return an absolute path, a path inside the tree, or a bare name that `prepare` may yet supply."""
    name, may_prepare = job.name, bool(job.gate.prepare) and not is_prepare
    path, key = os.pathsep.join(search_path(repo, borrowed)), _config_key(word)
    allow = f"git config --global {shlex.quote(key)}"
    if configured := repo.config.personal(key if key.endswith(".path") else key.lower()):
        program = shutil.which(os.path.expanduser(configured), path=path)
        if program and os.path.isabs(program):
            return program
        message = f"'{key}' is '{configured}', which is no program"
        raise LotError(Problem(Code.COMMAND_MISSING, message, f"correct it: {allow} <absolute path>", name))
    if not repo.config.enabled_anywhere("lot.allowlistonly"):
        if "/" in word and is_inside(join(job.gate.cwd, word)):
            return word
        if "/" not in word and (program := _allowed_by_default(word, path, borrowed, may_prepare)):
            return program
    hint = f"if you trust it, allow it: {allow} {shlex.quote(shutil.which(word) or '<absolute path>')}"
    message = f"'{name}' runs '{word}', which is not allowed here"
    raise LotError(Problem(Code.COMMAND_DENIED, message, hint, name))


def _config_key(word: str) -> str:
    # Git allows only letters, digits and dashes in the last part of a key.
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", word):
        return f"lot.command.{word}"
    return f"lot.command.{word}.path"


def _allowed_by_default(word: str, path: str, borrowed: Sequence[Path], may_prepare: bool) -> str | None:
    """Return the program if it is borrowed, a common tool, or one that `prepare` may install; never a shell."""
    if word in _SHELLS.split():
        return None
    found = shutil.which(word, path=path)
    is_common = re.sub(r"[\d.]+$", "", word) in _COMMON_PROGRAMS
    if found:
        return found if is_common or Path(found).parent in borrowed else None
    return word if is_common or may_prepare else None


def not_installed(name: str, word: str) -> LotError:
    message = f"'{name}' needs '{word}', which is not installed"
    hint = "install it, in the project's own environment or on PATH"
    return LotError(Problem(Code.COMMAND_MISSING, message, hint, name))


def identity(program: str) -> str:
    """Return a text that changes when the program is replaced."""
    if not os.path.isabs(program):
        return program
    status = os.stat(program)
    return f"{os.path.realpath(program)} {status.st_size} {status.st_mtime_ns}"
