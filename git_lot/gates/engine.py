"""Runs a gate on a tree, and reuses the run while nothing that it depends on has changed."""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from git_lot import __version__
from git_lot.gates import commands, outside
from git_lot.gates.exclusion import Turns
from git_lot.gates.execution import Execution
from git_lot.gates.job import Job, Watch
from git_lot.gates.own_writes import OwnWrites
from git_lot.gates.process import Cancellation
from git_lot.gates.provider import EnvironmentProvider
from git_lot.gates.reasons import by_name, changed_files, changed_parts
from git_lot.gates.record import Record
from git_lot.gates.sandbox import uses_bubblewrap
from git_lot.gates.slots import free_slot
from git_lot.ledger.database import encode
from git_lot.ledger.ledger import Ledger
from git_lot.repo.background import in_background
from git_lot.repo.checkout_repository import history_digest
from git_lot.repo.repository import Repository
from git_lot.repo.submodules import submodule_homes
from git_lot.repo.tracing import traced
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.judge import counts
from git_lot.rules.problems import LotError
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Ending, Run
from git_lot.rules.results import GateResult, label
from git_lot.runners.reads.files import REUSE_SECONDS, Reads

_BASE, _PLACE, _CHOICE = "base", "place of the worktree", "choice of tests"
_BORROWED, _RECORD, _SUPERSEDED = "borrowed files", "record", "superseded"
_RUNS_TRIED = 30  # of other trees, for each job
_RUNS_COMPARED = 4  # to name the changed files
_CROSSES_MOUNTS = re.compile(rb"(?i:cross-device link|resource busy)|\b(EXDEV|EBUSY)\b")


class Finished(NamedTuple):
    run: Run
    result: GateResult


class _ResolvedJob(NamedTuple):
    key: str  # of the run in the ledger
    key_parts: dict[str, str]  # a run is reused while all of these stay the same
    program: str
    env: dict[str, str]

    @property
    def key_prefix(self) -> str:
        """Shared by the keys of this job on every tree."""
        return self.key[:32]


class Engine:
    def __init__(self, repo: Repository, ledger: Ledger, progress: Progress) -> None:
        self.repo, self.ledger, self.progress = repo, ledger, progress
        self.cancellation = Cancellation()
        self._sandboxed = in_background(partial(uses_bubblewrap, repo))
        self._providers: dict[TreeId, EnvironmentProvider] = {}
        self._running: dict[str, Lock] = {}
        self._made: set[str] = set()  # the keys of this command's own runs

    def close(self) -> None:
        wait([self._sandboxed])
        self.cancellation.close()

    def cluster_places(self) -> int | None:
        """Return how many runs the cluster has room for, or None if gates run on this machine."""
        return None

    def program(self, job: Job) -> str:
        """The program that the gate starts. Raises `command-denied`, which is known before anything runs."""
        return self._programs(job)[-1]

    def _programs(self, job: Job) -> list[str]:
        """Those of its build commands, and then its own."""
        name, gate = job.name, job.gate
        if gate.prepare:
            commands.resolve(self.repo, name, gate.prepare_argv[0], gate.cwd, (), may_prepare=False)
        borrowed = self._provider(job).bin_directories(job)
        return [
            commands.resolve(self.repo, name, argv[0], gate.cwd, borrowed, may_prepare=bool(gate.prepare))
            for argv in job.commands
        ]

    def environment_notes(self, job: Job, *, is_base_red: bool) -> list[str]:
        """Return why the job's dependencies are prepared, and where borrowed ones differ from the lockfile."""
        needed = self._provider(job).needs(job)
        return needed.notes + (needed.notes_if_red if is_base_red else [])

    def warm_up(self, job: Job, *, fill_checkout: bool) -> None:
        """Do ahead, while the snapshot is being taken, what a run on a tree like this one will need."""
        with traced(f"warm up {job.name}"):
            if fill_checkout:
                with free_slot(self.repo, job.gate, job.suite, self._mount_point(job)) as slot:
                    slot.checkout.update(job.tree, job.history.base_tree)
            self._resolve(job)

    def setting(self, job: Job) -> str:
        """A digest of all that decides the job's result, other than its tree and its choice of tests."""
        return digest(self._resolve(job).key_parts | {"tree": "", _CHOICE: ""})

    def has_setting_of(self, job: Job, key: str) -> bool:
        """Return True if that stored run differs from the job in no more than its tree and its choice of tests."""
        stored, parts = self.ledger.runs.ingredients(key) or {}, self._resolve(job).key_parts
        return all(stored.get(name) == parts[name] for name in parts.keys() - {"tree", _CHOICE})

    def reads_of(self, key: str) -> Reads | None:
        """Return what that stored run read, or None if it may depend on any file."""
        record = self._record(key)
        return record.reads if record else None

    def recall(self, job: Job) -> Finished | None:
        """The stored run that stands for this job, passed or failed, if there is one."""
        stored = self._stored(job, self._resolve(job))
        if stored:
            self.ledger.runs.mark_used(stored.result.run)
        return stored

    def run(
        self, job: Job, *, reuse: bool, before: Callable[[], None], watch: Watch | None = None
    ) -> Finished:
        """`before` is called just before a gate really starts, and may forbid it."""
        runs, resolved = self.ledger.runs, self._resolve(job)
        with self._only_run_of(resolved.key):
            stored = self._stored(job, resolved) if reuse else None
            if stored and _can_be_reused(job, stored.run):
                runs.mark_used(stored.result.run)
                return stored
            why = (
                "it failed last time"
                if stored
                else self._why_not_stored(job, resolved)
                if reuse
                else "--no-cache"
            )
            was_outdated = reuse and not stored and runs.ingredients(resolved.key) is not None
            self.cancellation.check()
            before()
            # If this run fails or is cut short, an older pass must not be reused in its place.
            runs.forget(resolved.key)
            self._supersede(job, resolved)
            with self.progress.activity(label(job.name, job.on)):
                run = self._run_and_store(job, resolved, watch, builds_anew=not reuse)
            if not _can_be_reused(job, run):
                self._supersede(job, resolved)  # Others may have passed meanwhile.
            if (
                was_outdated and run.failures
            ):  # The cause may lie outside, so the earlier passes show no race.
                self.ledger.attempts.forget_passes(job.name, job.tree)
            self._made.add(resolved.key)
            return _finished(job, resolved.key, run, why)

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

    def _stored(self, job: Job, resolved: _ResolvedJob) -> Finished | None:
        """Return the run that stands for this job, if there is one."""
        runs, key_parts = self.ledger.runs, resolved.key_parts
        if (run := runs.get(resolved.key)) and not self._outdated(job, resolved.key, key_parts):
            return _finished(job, resolved.key, run, None)
        for key, tree in self._runs_that_read_no_difference(job, resolved):
            if not self._outdated(job, key, key_parts) and (run := runs.get(key)):
                finished = _finished(job, key, run, None)
                finished.result.ran_tree = tree
                finished.result.why = "reused: it read none of the changed files"
                return finished
        return None

    def _record(self, key: str) -> Record | None:
        stored = (self.ledger.runs.ingredients(key) or {}).get(_RECORD)
        return self.ledger.database.decode(stored, Record, "a run") if stored else None

    def _changes_seen(self, job: Job, tree: str, record: Record) -> list[str] | None:
        """Return the changed files that may alter a run on that tree. None if `git gc` has removed the tree."""
        try:
            changes = self.repo.objects.diff(TreeId(tree), job.tree)
        except LotError:
            return None
        return [change.path for change in changes if not record.reads or record.reads.can_notice(change)]

    def _runs_that_read_no_difference(self, job: Job, resolved: _ResolvedJob) -> Iterator[tuple[str, str]]:
        """Yield the key and tree of recent runs of this job on other trees, newest first."""
        for key, tree in self.ledger.runs.latest(resolved.key_prefix, _RUNS_TRIED):
            record = self._record(key) if key != resolved.key else None
            if record and record.reads and self._changes_seen(job, tree, record) == []:
                yield key, tree

    def _supersede(self, job: Job, resolved: _ResolvedJob) -> None:
        """End the reuse of the runs on other trees that could stand for this job."""
        for key, _ in self._runs_that_read_no_difference(job, resolved):
            self.ledger.runs.add_ingredient(key, _SUPERSEDED, job.tree)

    def _run_and_store(
        self, job: Job, resolved: _ResolvedJob, watch: Watch | None, *, builds_anew: bool
    ) -> Run:
        with self._in_free_slot(job, Execution) as execution:
            execution.watch = watch
            if builds_anew:
                execution.checkout.discard()
            own_writes = OwnWrites(self.repo, self.ledger, job.name)
            run = execution.run(resolved.program, resolved.env)
            own_writes.add({path: execution.outside_states[path] for path in execution.record.written})
            is_moved = execution.root != execution.checkout.root
            if not (is_moved and _has_failed_to_cross_mounts(run, execution.log)):
                ingredients = resolved.key_parts | self._observed(job, execution)
                self.ledger.runs.put(resolved.key, job.name, ingredients, run, execution.log)
                return run
        self.ledger.remember(_one_mount_key(job), True)
        return self._run_and_store(job, resolved, watch, builds_anew=builds_anew)

    def _observed(self, job: Job, execution: Execution) -> dict[str, str]:
        """What the run turned out to depend on, beyond its key."""
        names = [_BASE] if execution.has_read_history else []
        if any(outside.is_neighbour(self.repo, name) for name in execution.outside_states):
            names.append(_PLACE)
        observed = execution.outside_states | {name: self._state_of(job, name) for name in names}
        return observed | {_RECORD: encode(execution.record)}

    def _state_of(self, job: Job, name: str) -> str:
        if name == _BASE:
            return history_digest(self.repo, job.history)
        if name == _PLACE:
            return digest(sorted({str(root.parent) for root in self.repo.roots}))
        return outside.state_of(self.repo, name)

    def _outdated(self, job: Job, key: str, key_parts: dict[str, str]) -> str:
        """Say why the stored run may no longer be reused, whatever the tree. Empty if it may."""
        ingredients, record = self.ledger.runs.ingredients(key), self._record(key)
        if ingredients is None or record is None:
            return "its record can't be read"
        if _SUPERSEDED in ingredients:
            return "a later run of the same files took its place"
        if abs(time.time() - record.made_at) > REUSE_SECONDS:
            return "its last run is over 24 hours old"
        if record.doubt and key not in self._made:
            return record.doubt
        for name, state in ingredients.items():
            if name not in key_parts and name != _RECORD and self._state_of(job, name) != state:
                if name in record.written and OwnWrites(self.repo, self.ledger, job.name).explain(
                    name, state
                ):
                    continue
                return f"the {name} changed" if name in (_BASE, _PLACE) else outside.change_of(name)
        return ""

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
        seen_at = self._mount_point(job)
        turns = Turns(self.repo, job, self.progress, self.cancellation)
        with (
            turns.among_own_runs(),
            turns.among_gates(),
            free_slot(self.repo, job.gate, job.suite, seen_at) as slot,
        ):
            mount_point = (seen_at or slot.checkout.root) if self._sandboxed.result() else None
            yield kind(self.repo, self._provider(job), job, slot, self.cancellation, mount_point)

    def _provider(self, job: Job) -> EnvironmentProvider:
        if job.base_tree not in self._providers:
            self._providers[job.base_tree] = EnvironmentProvider(self.repo)
        return self._providers[job.base_tree]

    def _mount_point(self, job: Job) -> Path | None:
        """The worktree that the sandbox shows the checkout in place of; None if it is seen at its own path.

        No file can be renamed into a mount from outside it, so a gate that has failed at that does without.
        """
        if not (self._sandboxed.result() and self.repo.roots):
            return None
        worktree = self._provider(job).mount_point
        is_hidden = "/." in str(worktree)  # Many checks skip what lies in a hidden folder.
        return None if is_hidden or self.ledger.recall(_one_mount_key(job), bool) else worktree

    def _resolve(self, job: Job) -> _ResolvedJob:
        with traced(f"resolve {label(job.name, job.on)}"):
            provider, programs = self._provider(job), self._programs(job)
            env = commands.environment(
                self.repo, job.gate, commands.search_path(self.repo, provider.bin_directories(job))
            )
            key_parts = {
                "tree": job.tree,
                "gate's definition": digest([job.gate, job.suite.watching]),
                _CHOICE: digest(job.task),
                "program": by_name({program: commands.identity(program) for program in programs}),
                "environment": by_name(env),
                _BORROWED: provider.fingerprint(job),
                "set of initialised submodules": digest(sorted(submodule_homes(self.repo, job.tree))),
                "sandbox mode": "bubblewrap" if self._sandboxed.result() else "none",
                "version of git-lot": __version__,
            }
        key = digest([job.name, key_parts | {"tree": ""}])[:32] + digest(job.tree)[:32]
        return _ResolvedJob(key, key_parts, programs[-1], env)

    def _why_not_stored(self, job: Job, resolved: _ResolvedJob) -> str:
        """Say what keeps the nearest stored run from standing for this job."""
        runs, key_parts = self.ledger.runs, resolved.key_parts
        if runs.ingredients(resolved.key) is not None:
            return self._outdated(job, resolved.key, key_parts) or "its record can't be read"
        for key, _ in self._runs_that_read_no_difference(job, resolved):
            return self._outdated(job, key, key_parts)
        earlier = runs.latest_ingredients(job.name, _RUNS_TRIED)
        alike = [parts for parts in earlier if parts.get(_CHOICE) == key_parts[_CHOICE]]
        if not alike:
            return "the tree changed" if earlier else "first run"
        if (borrowed := alike[0].get(_BORROWED)) and borrowed != key_parts.get(_BORROWED, borrowed):
            return self._provider(job).what_changed(job, borrowed)
        if changed := changed_parts(alike[0], key_parts):
            return changed
        # That a base or a replay is another tree goes without saying.
        if job.on in ("base", "replay"):
            return "the tree changed"
        differences = []
        for key, tree in runs.latest(resolved.key_prefix, _RUNS_COMPARED):
            if (record := self._record(key)) and (paths := self._changes_seen(job, tree, record)):
                differences.append((paths, record.why_unobserved))
        return changed_files(*min(differences, key=lambda item: len(item[0]), default=([], "")))


def _one_mount_key(job: Job) -> str:
    return f"needs one mount {digest(job.gate)}"


def _has_failed_to_cross_mounts(run: Run, log: Path) -> bool:
    if run.succeeded or run.ending not in (Ending.EXITED, Ending.STOPPED):
        return False
    details = "".join(case.detail for case in run.report.cases) if run.report else ""
    with log.open("rb") as output:  # In pieces, since it may be larger than memory.
        pieces = chain([details.encode(errors="replace")], iter(partial(output.readline, 2**20), b""))
        return any(map(_CROSSES_MOUNTS.search, pieces))


def _can_be_reused(job: Job, run: Run) -> bool:
    """A failure may have been the machine's, so it is reused only where one is expected, and the run is complete."""
    return job.is_passed_by(run) or (job.keeps_failure and run.is_complete)


def _finished(job: Job, key: str, run: Run, why: str | None) -> Finished:
    """`why` says why the gate ran; None if the run was reused."""
    result = GateResult(
        job.name, job.on, "pass" if run.succeeded else "fail", cached=why is None, why=why or ""
    )
    result.tests = counts(run.report) if run.report else None
    result.tree, result.seconds, result.log = job.tree, round(run.seconds, 3), run.log
    result.run, result.definition = key, digest(job.gate)
    return Finished(run, result)
