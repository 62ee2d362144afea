"""Runs a gate with some of what it has by hand and lacks in a checkout. Nothing of such a run is kept."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from git_lot.gates import commands, variables
from git_lot.gates.engine import Engine
from git_lot.gates.execution import Execution
from git_lot.gates.job import Job
from git_lot.repo.files import remove
from git_lot.repo.repository import ignored_paths
from git_lot.rules.patterns import literal, matches
from git_lot.rules.reports import Run, Selection, Task
from git_lot.runners.ecosystems import is_litter
from git_lot.runners.environments.tools import WORKSPACE_VARIABLES
from git_lot.runners.manifests import upwards

# These would point the gate at the workspace's repository or build folders, or are a shell's notes on itself.
_NEVER_TRIED = (
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|EXEC_PATH|LOT_\w+)"
    rf"|{WORKSPACE_VARIABLES}|_|PWD|OLDPWD|SHLVL"
)
# Gates share a checkout only if they keep the same paths, so this one gives experiments their own.
_OWN_CHECKOUT = ".git-lot-doctor"


class Difference(NamedTuple):
    """One way in which a run by hand differs."""

    kind: Literal["variable", "path", "no-ci", "no-sandbox"]
    name: str = ""


def names(differences: Collection[Difference], kind: str) -> list[str]:
    return sorted(item.name for item in differences if item.kind == kind)


class Experiments:
    """Runs experiments with one job. `close` removes their checkout, whose logs and build products may hold secrets."""

    def __init__(self, engine: Engine, job: Job) -> None:
        self._engine, self._repo = engine, engine.repo
        self._job = replace(job, suite=replace(job.suite, caches=(*job.suite.caches, _OWN_CHECKOUT)))

    def differences(self) -> list[Difference]:
        """Return all that may be tried. What `lot.withhold` names stays withheld."""
        with self._engine.execution(self._job, Execution) as (execution, _, env):
            is_sandboxed, programs = execution.sandboxed, execution.provider.bin_directories(self._job)
        withheld = [name for name in commands.withheld(self._repo, env) if _can_be_tried(name)]
        kept_out = variables.kept_out(self._repo.config, withheld)
        found = [Difference("variable", name) for name in withheld if name not in kept_out]
        environments = {place.parent for place in programs}
        found += [Difference("path", path) for path in self._ignored_paths(environments)]
        if "CI" not in os.environ:
            found.append(Difference("no-ci"))
        # Whoever asked for the sandbox by name gets no run outside it.
        if is_sandboxed and self._repo.config.get("lot.sandbox") != "bubblewrap":
            found.append(Difference("no-sandbox"))
        return found

    def _ignored_paths(self, environments: Collection[Path]) -> list[str]:
        """Return the ignored paths, but for caches, other worktrees, and what the gate borrows already."""
        root, job = self._repo.workspace, self._job
        listed = {path.rstrip("/") for path in ignored_paths(root)}
        left_out = (*map(literal, job.suite.caches), *job.borrow)
        found = []
        for path in sorted(listed):
            place = root / path
            # A directory that holds only ignored files is listed together with them.
            if not listed.isdisjoint(upwards(path)[1:]) or place in environments or _holds_worktree(place):
                continue
            if not (is_litter(path) or matches(left_out, f"{path}/" if place.is_dir() else path)):
                found.append(path)
        return found

    def run(self, given: Collection[Difference], only: tuple[Selection, ...] = ()) -> Run:
        job = replace(self._job, task=Task(only=only))
        gate = replace(job.gate, env=(*job.gate.env, *names(given, "variable")))
        job = replace(job, gate=gate, borrow=(*job.borrow, *map(literal, names(given, "path"))))
        with self._engine.execution(job, Execution) as (execution, program, env):
            if Difference("no-ci") in given:
                del env["CI"]
            if Difference("no-sandbox") in given:
                execution.sandboxed, execution.root = False, execution.checkout.root
            try:
                return execution.run(program, env)
            finally:
                remove(execution.log)
                remove(execution.scratch)

    def close(self) -> None:
        with self._engine.execution(self._job, Execution) as (execution, _, _):
            remove(execution.checkout.root)
            remove(execution.slot.directory)


def _holds_worktree(place: Path) -> bool:
    """Return True for a folder such as `.worktrees/`, whose `.git` files lead back to the real repository."""
    return any(found.is_file() for pattern in (".git", "*/.git", "*/*/.git") for found in place.glob(pattern))


def _can_be_tried(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name)) and not re.fullmatch(_NEVER_TRIED, name)
