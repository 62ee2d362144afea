"""Runs a gate on a tree, and reuses the run while nothing that it depends on has changed."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from git_lot.gates import commands, outside
from git_lot.gates.exclusion import Turns
from git_lot.gates.job import Job, Listener
from git_lot.gates.own_writes import OwnWrites
from git_lot.gates.process import Cancellation
from git_lot.gates.provider import EnvironmentProvider
from git_lot.gates.record import Record
from git_lot.gates.reuse import BORROWED, ResolvedJob, StoredRuns, by_name
from git_lot.gates.sandbox import uses_bubblewrap
from git_lot.gates.slots import free_slot
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.repo.background import in_background
from git_lot.repo.repository import Repository
from git_lot.repo.tracing import traced
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.judge import counts
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Ending, Run
from git_lot.rules.results import GateResult, label
from git_lot.runners.reads.files import Reads

_NEEDS_ONE_MOUNT = Memo("needs one mount", bool)

if TYPE_CHECKING:
    from git_lot.gates.execution import Execution

_CROSSES_MOUNTS = re.compile(rb"(?i:cross-device link|resource busy)|\b(EXDEV|EBUSY)\b")


class Finished(NamedTuple):
    run: Run
    result: GateResult


class Engine:
    def __init__(self, repo: Repository, ledger: Ledger, progress: Progress) -> None:
        self.repo, self.ledger, self.progress = repo, ledger, progress
        self.cancellation = Cancellation()
        self._sandboxed = in_background(partial(uses_bubblewrap, repo))
        self._stored = StoredRuns(repo, ledger, self._change_outside)
        self._providers: dict[TreeId, EnvironmentProvider] = {}
        self._running: dict[str, Lock] = {}

    def close(self) -> None:
        wait([self._sandboxed])

    def cluster_places(self) -> int | None:
        """Return how many runs the cluster has room for, or None if gates run on this machine."""
        return None

    def program(self, job: Job) -> str:
        """Return the program that the gate starts. Raises `command-denied` for any of its commands."""
        return commands.programs(self.repo, job, self._provider(job).bin_directories(job))[-1]

    def environment_notes(self, job: Job, *, is_base_red: bool) -> list[str]:
        """Return why the job's dependencies are prepared, and where borrowed ones differ from the lockfile."""
        needed = self._provider(job).needs(job)
        return needed.notes + (needed.notes_if_red if is_base_red else [])

    def setting(self, job: Job) -> str:
        """Return a digest of all that decides the job's result, other than its tree and its choice of tests."""
        return digest(self._resolve(job).setting)

    def has_setting_of(self, job: Job, key: str) -> bool:
        """Return True if that stored run differs from the job in no more than its tree and its choice of tests."""
        return self._resolve(job).setting.items() <= (self.ledger.runs.ingredients(key) or {}).items()

    def reads_of(self, key: str) -> Reads | None:
        """Return what that stored run read, or None if it may depend on any file."""
        record = self._stored.record(key)
        return record.reads if record else None

    def has_server(self, key: str) -> bool:
        """Return True if that stored run may have called a server that it did not start."""
        record = self._stored.record(key)
        return bool(record and record.has_server)

    def recall(self, job: Job) -> Finished | None:
        """Return the stored run that stands for this job, passed or failed, if there is one."""
        return self._recall(self._resolve(job))

    def _recall(self, resolved: ResolvedJob) -> Finished | None:
        if not (found := self._stored.find(resolved)):
            return None
        key, tree, run = found
        self.ledger.runs.mark_used(key)
        finished = self._finished(resolved.job, key, run, None)
        if tree != resolved.job.tree:
            finished.result.ran_tree, finished.result.why = tree, "reused: it read none of the changed files"
        return finished

    def run(
        self, job: Job, *, reuse: bool, before: Callable[[], None], listener: Listener | None = None
    ) -> Finished:
        """Run the job, unless a stored run may be reused. `before` is called just before, and may forbid it."""
        runs, resolved = self.ledger.runs, self._resolve(job)
        with self._only_run_of(resolved.key):
            was_outdated = False
            if not reuse:
                why = "--no-cache"
            elif stored := self._recall(resolved):
                if _can_be_reused(job, stored.run):
                    return stored
                why = "it failed last time"
            else:
                why = self._stored.why_none(resolved, self._provider(job).what_changed)
                was_outdated = runs.ingredients(resolved.key) is not None
            self.cancellation.check()
            before()
            # If this run fails or is cut short, an older pass must not be reused in its place.
            runs.forget(resolved.key)
            self._stored.supersede(resolved)
            with self.progress.activity(label(job.name, job.on)):
                run = self._run_and_store(resolved, listener, builds_anew=not reuse)
            if not _can_be_reused(job, run):
                self._stored.supersede(resolved)  # Others may have passed meanwhile.
            if was_outdated and run.failures:
                # The cause may lie outside the tree, so the earlier passes show no race.
                self.ledger.attempts.forget_passes(job.name, job.tree)
            return self._finished(job, resolved.key, run, why)

    def _finished(self, job: Job, key: str, run: Run, why: str | None) -> Finished:
        """Add the verdict's line to a stored run. `why` says why the gate ran; None if the run was reused."""
        result = GateResult(job.name, job.on, "pass" if run.succeeded else "fail")
        result.cached, result.why = why is None, why or ""
        result.tests = counts(run.report) if run.report else None
        result.tree, result.seconds, result.log = job.tree, round(run.seconds, 3), run.log
        result.run, result.definition = key, digest(job.gate)
        return Finished(run, result)

    @contextmanager
    def _only_run_of(self, key: str) -> Iterator[None]:
        """Wait while another thread runs the same job, so that its run can be reused."""
        lock = self._running.setdefault(key, Lock())
        while not lock.acquire(timeout=0.05):
            self.cancellation.check()
        try:
            yield
        finally:
            lock.release()

    def _run_and_store(self, resolved: ResolvedJob, listener: Listener | None, *, builds_anew: bool) -> Run:
        from git_lot.gates.execution import Execution  # A command that reuses its runs does without.

        job = resolved.job
        with self._in_free_slot(job, Execution) as execution:
            execution.listener = listener
            if builds_anew:
                execution.checkout.discard()
            own_writes = OwnWrites(self.repo, self.ledger, job.name)
            run = execution.run(resolved.program, resolved.env)
            own_writes.add(execution.record)
            is_moved = execution.root != execution.checkout.root
            if not (is_moved and _has_failed_to_cross_mounts(run, execution.log)):
                self._stored.put(resolved, run, execution.record, execution.log)
                return run
        self.ledger.remember(_NEEDS_ONE_MOUNT, job.gate, True)
        return self._run_and_store(resolved, listener, builds_anew=builds_anew)

    def _change_outside(self, job: Job, record: Record) -> str:
        """Say which of the things outside the tree has changed since that run. Empty if none has."""
        own_writes = OwnWrites(self.repo, self.ledger, job.name) if record.written else None
        for name, state in record.states.items():
            is_own = own_writes and name in record.written and own_writes.explain(name, state)
            if not is_own and outside.state_for(self.repo, job, name) != state:
                return outside.change_of(name)
        return ""

    @contextmanager
    def execution(
        self, job: Job, kind: "type[Execution]"
    ) -> Iterator[tuple["Execution", str, dict[str, str]]]:
        """Yield an execution of that class, and the arguments for its `run`. Nothing of it is stored."""
        resolved = self._resolve(job)
        with self._in_free_slot(job, kind) as execution:
            yield execution, resolved.program, resolved.env

    @contextmanager
    def _in_free_slot(self, job: Job, kind: "type[Execution]") -> Iterator["Execution"]:
        seen_at = self._mount_point(job)
        turns = Turns(self.repo, job, self.progress, self.cancellation)
        with (
            turns.among_own_runs(),
            turns.among_gates(),
            free_slot(self.repo, job.gate, job.suite, seen_at) as slot,
        ):
            mount_point = (seen_at or slot.checkout.root) if self._sandboxed.result() else None
            yield kind(self._provider(job), job, slot, self.cancellation, mount_point)

    def _provider(self, job: Job) -> EnvironmentProvider:
        if job.base_tree not in self._providers:
            self._providers[job.base_tree] = EnvironmentProvider(self.repo)
        return self._providers[job.base_tree]

    def _mount_point(self, job: Job) -> Path | None:
        """Return the worktree in whose place the sandbox shows the checkout; None if it is seen at its own path.

        No file can be renamed into a mount from outside it, so a gate that has failed at that does without.
        """
        if not (self._sandboxed.result() and self.repo.roots):
            return None
        worktree = self._provider(job).installed_worktree()
        is_hidden = "/." in str(worktree)  # Many checks skip what lies in a hidden folder.
        return None if is_hidden or self.ledger.recall(_NEEDS_ONE_MOUNT, job.gate) else worktree

    def _resolve(self, job: Job) -> ResolvedJob:
        with traced(f"resolve {label(job.name, job.on)}"):
            repo, provider = self.repo, self._provider(job)
            borrowed = provider.bin_directories(job)
            programs = commands.programs(repo, job, borrowed)
            env = commands.environment(repo, job.gate, commands.search_path(repo, borrowed))
            parts = {
                "program": by_name({program: commands.identity(program) for program in programs}),
                BORROWED: provider.fingerprint(job),
                "sandbox mode": "bubblewrap" if self._sandboxed.result() else "none",
            }
            return ResolvedJob(repo, job, programs[-1], env, parts)


def _has_failed_to_cross_mounts(run: Run, log: Path) -> bool:
    if run.succeeded or run.ending not in (Ending.EXITED, Ending.STOPPED):
        return False
    details = "".join(case.detail for case in run.report.cases) if run.report else ""
    with log.open("rb") as output:  # In pieces, since it may be larger than memory.
        pieces = chain([details.encode(errors="replace")], iter(partial(output.readline, 2**20), b""))
        return any(map(_CROSSES_MOUNTS.search, pieces))


def _can_be_reused(job: Job, run: Run) -> bool:
    """Return True for a pass, or a complete run that may fail. Any other failure may have been the machine's."""
    return job.is_passed_by(run) or (job.keeps_failure and run.is_complete)
