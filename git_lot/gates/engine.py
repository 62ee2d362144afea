"""Runs a gate on a tree, and reuses the run while nothing that it depends on has changed."""

from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from git_lot import __version__
from git_lot.gates import commands
from git_lot.gates.environments.provider import EnvironmentProvider
from git_lot.gates.exclusion import turn_to_run
from git_lot.gates.execution import Execution
from git_lot.gates.job import Job
from git_lot.gates.process import Cancellation
from git_lot.gates.sandbox import uses_bubblewrap
from git_lot.gates.slots import free_slot
from git_lot.ledger.ledger import Ledger
from git_lot.repo.background import in_background
from git_lot.repo.repository import Repository
from git_lot.repo.submodules import submodule_homes
from git_lot.repo.tracing import traced
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.judge import counts
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Run
from git_lot.rules.results import GateResult, label


class Finished(NamedTuple):
    run: Run
    result: GateResult


class _ResolvedJob(NamedTuple):
    key: str  # of the run in the ledger
    key_parts: dict[str, str]  # a run is reused while all of these stay the same
    program: str
    env: dict[str, str]


class Engine:
    def __init__(self, repo: Repository, ledger: Ledger, progress: Progress) -> None:
        self.repo, self.ledger, self.progress = repo, ledger, progress
        self.cancellation = Cancellation()
        self._sandboxed = in_background(partial(uses_bubblewrap, repo))
        self._providers: dict[TreeId, EnvironmentProvider] = {}

    def close(self) -> None:
        wait([self._sandboxed])
        self.cancellation.close()

    def program(self, job: Job) -> str:
        """The program that the gate starts. Raises `command-denied`, which is known before anything runs."""
        name, gate = job.name, job.gate
        if gate.prepare:
            commands.resolve(self.repo, name, gate.prepare_argv[0], gate.cwd, (), may_prepare=False)
        borrowed = self._provider(job).bin_directories(job)
        return commands.resolve(
            self.repo, name, gate.argv[0], gate.cwd, borrowed, may_prepare=bool(gate.prepare)
        )

    def warm_up(self, job: Job, *, fill_checkout: bool) -> None:
        """Do ahead, while the snapshot is being taken, what a run on a tree like this one will need."""
        with traced(f"warm up {job.name}"):
            if fill_checkout:
                with free_slot(self.repo, job.gate, job.suite, self._mount_point(job)) as slot:
                    slot.checkout.update(job.tree)
            self._resolve(job)

    def recall(self, job: Job) -> Finished | None:
        """The stored run of this job, passed or failed, if there is one."""
        key = self._resolve(job).key
        run = self.ledger.runs.get(key)
        return _finished(job, key, run, None) if run else None

    def run(self, job: Job, *, reuse: bool, before: Callable[[], None]) -> Finished:
        """`before` is called just before a gate really starts, and may forbid it."""
        runs = self.ledger.runs
        key, key_parts, program, env = self._resolve(job)
        run = runs.get(key)
        if reuse and run and _can_be_reused(job, run):
            runs.mark_used(key)
            return _finished(job, key, run, None)
        why = self._why_not_reused(job, key_parts, run) if reuse else "--no-cache"
        self.cancellation.check()
        before()
        # If this run is cut short, an older pass must not be reused in its place.
        runs.forget(key)
        with self.progress.activity(label(job.name, job.on)), self._in_free_slot(job, Execution) as execution:
            run = execution.run(program, env)
            runs.put(key, job.name, key_parts, run, execution.log)
        return _finished(job, key, run, why)

    @contextmanager
    def execution(
        self, job: Job, kind: Callable[..., Execution] = Execution
    ) -> Iterator[tuple[Execution, str, dict[str, str]]]:
        """An execution of that class in a checkout of its own, with the arguments for its `run`.

        Nothing is stored, so such a run is never a verdict.
        """
        resolved = self._resolve(job)
        with self._in_free_slot(job, kind) as execution:
            yield execution, resolved.program, resolved.env

    @contextmanager
    def _in_free_slot(self, job: Job, kind: Callable[..., Execution]) -> Iterator[Execution]:
        mount_point = self._mount_point(job)
        with (
            turn_to_run(self.repo, job, self.progress, self.cancellation),
            free_slot(self.repo, job.gate, job.suite, mount_point) as slot,
        ):
            yield kind(self.repo, self._provider(job), job, slot, self.cancellation, mount_point)

    def _provider(self, job: Job) -> EnvironmentProvider:
        if job.base_tree not in self._providers:
            self._providers[job.base_tree] = EnvironmentProvider(self.repo)
        return self._providers[job.base_tree]

    def _mount_point(self, job: Job) -> Path | None:
        """Where the sandbox shows the checkout; None without a sandbox."""
        return self._provider(job).mount_point if self._sandboxed.result() else None

    def _resolve(self, job: Job) -> _ResolvedJob:
        with traced(f"resolve {label(job.name, job.on)}"):
            provider, program = self._provider(job), self.program(job)
            env = commands.environment(
                self.repo, job.gate, commands.search_path(self.repo, provider.bin_directories(job))
            )
            key_parts = {
                "tree": job.tree,
                "gate's definition": digest([job.gate, job.suite.runners]),
                "choice of tests": digest(job.only),
                "program": commands.identity(program),
                "environment": digest(env),
                "borrowed files": provider.fingerprint(job),
                "set of initialised submodules": digest(sorted(submodule_homes(self.repo, job.tree))),
                "sandbox mode": "bubblewrap" if self._sandboxed.result() else "none",
                "version of git-lot": __version__,
            }
        return _ResolvedJob(digest([job.name, key_parts]), key_parts, program, env)

    def _why_not_reused(self, job: Job, key_parts: dict[str, str], stored: Run | None) -> str:
        if stored:
            return "it failed last time"
        previous = self.ledger.runs.last_ingredients(job.name, job.tree)
        if previous is None:
            return "first run"
        if not previous:
            return "the tree changed"
        changed = [name for name, value in key_parts.items() if previous.get(name) != value]
        return f"the {', '.join(changed)} changed"


def _can_be_reused(job: Job, run: Run) -> bool:
    """A failure may have been the machine's, so it is reused only where one is expected, and the run is complete."""
    if job.keeps_failure and run.is_complete:
        return True
    return run.has_no_failure if job.only else run.succeeded


def _finished(job: Job, key: str, run: Run, why: str | None) -> Finished:
    """`why` says why the gate ran; None if the run was reused."""
    result = GateResult(
        job.name, job.on, "pass" if run.succeeded else "fail", cached=why is None, why=why or ""
    )
    result.tests = counts(run.report) if run.report else None
    result.tree, result.seconds, result.log = job.tree, round(run.seconds, 3), run.log
    result.run, result.definition = key, digest(job.gate)
    return Finished(run, result)
