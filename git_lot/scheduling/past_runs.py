"""What this clone remembers of a gate's earlier runs, in order to arrange the next."""

from functools import cached_property

from git_lot.gates.engine import Finished
from git_lot.gates.job import Job
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Case, Part
from git_lot.rules.results import GateResult
from git_lot.scheduling.affected import TreeReach
from git_lot.scheduling.trial import Trial

_LAST_TRIAL = Memo("last trial", list[GateResult])
_QUICK_REACH = Memo("reach of quick runs", TreeReach)
_FAILURES = Memo("last failures", list[Case])
_PARTS = Memo("parts", list[Part])
LONG = 3  # seconds of a whole run, from which it pays to run some tests first or to stop at a failure
_KEPT_FAILURES, _KEPT_RECORDS = 100, 100


class PastRuns:
    def __init__(self, repo: Repository, ledger: Ledger, job: Job) -> None:
        self._repo, self._ledger, self._job = repo, ledger, job
        self._gate = digest([job.name, job.gate])
        self._name, self._worktree = job.name, repo.worktree_id

    @cached_property
    def latest(self) -> Trial | None:
        """The last complete trial of any work, whole or in parts. It tells times, and what tests reach."""
        return self._recall("complete")

    @cached_property
    def last_whole(self) -> Trial | None:
        """The last complete trial of any work that was not split."""
        return self._recall("whole")

    @property
    def is_long(self) -> bool:
        return self.latest is not None and self.latest.total_seconds >= LONG

    def _recall(self, kind: str) -> Trial | None:
        parts = []
        for line in self._ledger.recall(_LAST_TRIAL, [kind, self._gate]) or ():
            run = self._ledger.runs.get(line.run)
            if not (run and run.is_complete and self._repo.objects.info(line.tree)):
                return None
            parts.append(Finished(run, line))
        return Trial(self._job, parts) if parts else None

    def note(self, work: Trial) -> None:
        """Remember a trial of the work, if it is new and has all the tests."""
        lines = [part.result for part in work.parts]
        if work.is_complete and not work.only and not all(line.cached for line in lines):
            for kind in ("complete", "whole") if len(lines) == 1 else ("complete",):
                self._ledger.remember(_LAST_TRIAL, [kind, self._gate], lines)

    def reach_of_quick_runs(self) -> TreeReach | None:
        known = self._ledger.recall(_QUICK_REACH, [self._gate, self._worktree])
        return known if known and self._repo.objects.info(known.tree) else None

    def note_reach(self, known: TreeReach | None) -> None:
        """Remember what quick runs have shown. Each adds a record, so after many the last complete run is taken."""
        if known:
            is_small = all(text.count("\n") < _KEPT_RECORDS for text in known.records.values())
            self._ledger.remember(_QUICK_REACH, [self._gate, self._worktree], known if is_small else None)

    def failures(self) -> list[Case]:
        """Return the tests that failed in this worktree's last verdict."""
        return self._ledger.recall(_FAILURES, [self._name, self._worktree]) or []

    def note_failures(self, work: Trial) -> None:
        failures = work.failures[:_KEPT_FAILURES]
        if work.report and failures != self.failures():
            self._ledger.remember(_FAILURES, [self._name, self._worktree], failures)

    def shares(self, tree: TreeId) -> list[list[Part]]:
        """Return how the tests were shared on this tree and for the last work. Stored parts are found by that."""
        found = (self._ledger.recall(_PARTS, [self._gate, key]) for key in (tree, "last"))
        return [parts for parts in found if parts]

    def note_shares(self, job: Job, parts: list[Part]) -> None:
        for key in (job.tree, "last") if job.on in ("candidate", "landing") else (job.tree,):
            self._ledger.remember(_PARTS, [self._gate, key], parts)
