"""Finds the stored run that can stand for a job, or says why there is none."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from git_lot import __version__
from git_lot.gates.job import Job
from git_lot.gates.record import Record
from git_lot.ledger.database import encode
from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.repo.submodules import submodule_homes
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.reports import Run
from git_lot.runners.reads.files import REUSE_SECONDS

BORROWED = "borrowed files"
_CHOICE, _RECORD, _SUPERSEDED = "choice of tests", "record", "superseded"
_UNREADABLE = "its record can't be read"
_RUNS_TRIED = 30  # of other trees, for each job
_RUNS_COMPARED = 4  # to name the changed files


class ResolvedJob:
    """A job with its program, its variables, and the key of its run in the ledger."""

    def __init__(
        self, repo: Repository, job: Job, program: str, env: dict[str, str], parts: dict[str, str]
    ) -> None:
        """Work out the key of the job's run. `parts` are those of the key that depend on where the gate runs."""
        self.job, self.program, self.env = job, program, env
        self.setting = {  # all that is known to decide the result, but for the tree and the choice of tests
            "gate's definition": digest([job.gate, job.suite.instrumentation]),
            **parts,
            "environment": by_name(env),
            "set of initialised submodules": digest(sorted(submodule_homes(repo, job.tree))),
            "version of git-lot": __version__,
        }
        self.key_parts = self.setting | {_CHOICE: digest(job.task)}
        self.key_prefix = digest([job.name, self.key_parts])[:32]  # the same on every tree
        self.key = self.key_prefix + digest(job.tree)[:32]


class StoredRuns:
    def __init__(
        self, repo: Repository, ledger: Ledger, change_outside: Callable[[Job, Record], str]
    ) -> None:
        """Prepare to find and store runs in the ledger.

        `change_outside` names one of a record's states that no longer holds, or returns an empty text.
        """
        self._objects, self._runs, self._database = repo.objects, ledger.runs, ledger.database
        self._change_outside = change_outside
        self._made: set[str] = set()  # the keys of this command's own runs

    def put(self, resolved: ResolvedJob, run: Run, record: Record, log: Path) -> None:
        ingredients = resolved.key_parts | {"tree": resolved.job.tree, _RECORD: encode(record)}
        self._runs.put(resolved.key, resolved.job.name, ingredients, run, log)
        self._made.add(resolved.key)

    def record(self, key: str) -> Record | None:
        stored = (self._runs.ingredients(key) or {}).get(_RECORD)
        return self._database.decode(stored, Record, "a run") if stored else None

    def find(self, resolved: ResolvedJob) -> tuple[str, str, Run] | None:
        """Return the key, the tree and the run that stands for this job, passed or failed, if there is one."""
        for key, tree in self._candidates(resolved):
            if not self._why_outdated(resolved.job, key) and (run := self._runs.get(key)):
                return key, tree, run
        return None

    def supersede(self, resolved: ResolvedJob) -> None:
        """End the reuse of the runs on other trees that could stand for this job."""
        for key, _ in self._candidates(resolved):
            if key != resolved.key:
                self._runs.add_ingredient(key, _SUPERSEDED, resolved.job.tree)

    def _candidates(self, resolved: ResolvedJob) -> Iterator[tuple[str, str]]:
        """Yield the key and tree of the job's own run, then of those on other trees that read no difference."""
        if self._runs.ingredients(resolved.key) is not None:
            yield resolved.key, resolved.job.tree
        for key, tree in self._runs.latest(resolved.key_prefix, _RUNS_TRIED):
            record = self.record(key) if key != resolved.key else None
            if record and record.reads and self._changes_seen(resolved.job, tree, record) == []:
                yield key, tree

    def _changes_seen(self, job: Job, tree: str, record: Record) -> list[str] | None:
        """Return the changed files that may alter a run on that tree. None if `git gc` has removed the tree."""
        try:
            changes = self._objects.diff(TreeId(tree), job.tree)
        except LotError:
            return None
        return [change.path for change in changes if not record.reads or record.reads.can_notice(change)]

    def _why_outdated(self, job: Job, key: str) -> str:
        """Say why the stored run may no longer be reused, whatever the tree. Empty if it may."""
        ingredients, record = self._runs.ingredients(key), self.record(key)
        if ingredients is None or record is None:
            return _UNREADABLE
        if _SUPERSEDED in ingredients:
            return "a later run of the same files took its place"
        if abs(time.time() - record.made_at) > REUSE_SECONDS:
            return "its last run is over 24 hours old"
        if record.doubt and key not in self._made:
            return record.doubt
        return self._change_outside(job, record)

    def why_none(self, resolved: ResolvedJob, change_of_borrowed: Callable[[Job, str], str]) -> str:
        """Say what keeps the nearest stored run from standing for this job."""
        job, key_parts = resolved.job, resolved.key_parts
        if nearest := next(self._candidates(resolved), None):
            return self._why_outdated(job, nearest[0]) or _UNREADABLE
        earlier = self._runs.latest_ingredients(job.name, _RUNS_TRIED)
        last = next((parts for parts in earlier if parts.get(_CHOICE) == key_parts[_CHOICE]), None)
        if last is None:
            return "the tree changed" if earlier else "first run"
        if last.get("cluster") != key_parts.get("cluster"):
            return "it last ran elsewhere"
        if BORROWED in last and last[BORROWED] != key_parts.get(BORROWED):
            return change_of_borrowed(job, last[BORROWED])
        return _changed_parts(last, key_parts) or f"the tree changed{self._changed_files(resolved)}"

    def _changed_files(self, resolved: ResolvedJob) -> str:
        """Name the files that differ from the tree of the most similar recent run."""
        if resolved.job.on in ("base", "replay"):  # That these are other trees goes without saying.
            return ""
        differences = []
        for key, tree in self._runs.latest(resolved.key_prefix, _RUNS_COMPARED):
            if (record := self.record(key)) and (paths := self._changes_seen(resolved.job, tree, record)):
                differences.append((paths, record.why_unobserved))
        paths, why_unobserved = min(differences, key=lambda item: len(item[0]), default=([], ""))
        return _first_of(paths) + (f"; any file counts, since {why_unobserved}" if why_unobserved else "")


def by_name(values: Mapping[str, object]) -> str:
    """Return a part of a run's key from which `_changed_parts` can tell the names whose values differ."""
    return "".join(f"{name} {digest(value)[:32]}\n" for name, value in sorted(values.items()))


def _changed_parts(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """Name the parts of the key that differ. Empty if none does."""
    parts = [part for part, value in new.items() if old.get(part) != value]
    named = [part for part in parts if new[part].endswith("\n") and old.get(part, "").endswith("\n")]
    lines = {line for part in named for line in set(old[part].splitlines()) ^ set(new[part].splitlines())}
    names = sorted({line.rpartition(" ")[0] for line in lines})
    return f"the {', '.join(parts)} changed{_first_of(names)}" if parts else ""


def _first_of(names: Sequence[str]) -> str:
    if not names:
        return ""
    return f": {names[0]} and {len(names) - 1} more" if names[1:] else f": {names[0]}"
