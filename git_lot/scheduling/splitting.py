"""Runs a gate's tests in parts, side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from functools import partial
from threading import Event

from msgspec.structs import replace

from git_lot.gates.engine import Engine, Finished
from git_lot.gates.job import Job, Listener
from git_lot.rules.reports import Case, Part, Report
from git_lot.scheduling.choosing import past_seconds
from git_lot.scheduling.cores import usable_cores
from git_lot.scheduling.parts import can_split, shares, why_no_verdict
from git_lot.scheduling.past_runs import PastRuns
from git_lot.scheduling.pool import Pool
from git_lot.scheduling.runs import Conditions, Runs
from git_lot.scheduling.trial import Trial


class Splitter:
    def __init__(self, engine: Engine, runs: Runs, past: PastRuns, whole: Trial) -> None:
        """Take `whole`, the last whole run, to check the parts by."""
        self._engine, self._runs, self._past, self._whole = engine, runs, past, whole
        self.cores = engine.cluster_places() or usable_cores()

    def stored(self, job: Job) -> Trial | None:
        """Return stored parts that stand for the job's whole run."""
        for parts in self._past.shares(job.tree):
            found = [trial.parts[0] for trial in map(self._runs.stored, _jobs(job, parts)) if trial]
            if len(found) == len(parts) and not why_no_verdict(Trial(job, found), self._whole):
                return Trial(job, found)
        return None

    def run(
        self, job: Job, listener: Listener | None, others: Sequence[Job], alone: Callable[[list[Case]], Trial]
    ) -> Trial:
        """Return the parts if they stand for a whole run, and else what `alone` gives for the tests that failed.

        `others` are short runs that take their place among the parts. Their passes are stored for later.
        """
        cores, latest = self.cores, self._past.latest or self._whole
        seconds_of = past_seconds(latest)
        taken = [sum(map(seconds_of, item.task.only)) for item in others]
        parts = shares(latest.report or Report(), cores, taken)
        with Pool(cores, self._engine.cancellation) as pool:
            trial, failures = self._side_by_side(pool, job, parts, listener, others)
            why = why_no_verdict(trial, self._whole)
            if not why:
                self._past.note_shares(job, parts)
                self._runs.note_attempt(trial)
            result = pool.confirm_alone(trial, lambda _: not why, partial(alone, failures))
        if why and result.succeeded:
            self._engine.progress.note(f"'{job.name}' had to run whole, since {why}")
        return result

    def _side_by_side(
        self, pool: Pool, job: Job, parts: Sequence[Part], listener: Listener | None, others: Sequence[Job]
    ) -> tuple[Trial, list[Case]]:
        """Return the parts, and the tests that failed on the job's tree. The first such failure stops the rest."""
        has_failed = Event()

        def run(one: Job, _: Event) -> Finished:
            def should_stop(cases: Sequence[Case]) -> bool:
                if listener and one.task.part:
                    listener(cases)
                return has_failed.is_set()

            return self._runs.run_without_attempt(replace(one, may_overlap=True), should_stop)

        jobs = [*others, *_jobs(job, parts)]
        started = {pool.start(partial(run, one)).future: one for one in jobs}
        failures: list[Case] = []
        for future in as_completed(started):
            if started[future].tree == job.tree and not job.task.ignores_failures:
                failures += future.result().run.failures
            if failures:
                has_failed.set()
        return Trial(job, [future.result() for future, one in started.items() if one.task.part]), failures


def _jobs(job: Job, parts: Sequence[Part]) -> list[Job]:
    return [replace(job, task=replace(job.task, part=part)) for part in parts]


def splitter_for(engine: Engine, runs: Runs, past: PastRuns) -> Splitter | None:
    """Return a splitter if the gate is split, and its last whole run is fit to check the parts by."""
    work = runs.work
    whole = past.last_whole if work.gate.split and runs.conditions.reuse else None
    if whole is None or whole.exit_code or not can_split(work.gate, work.suite):
        return None
    splitter = Splitter(engine, runs, past, whole)
    return splitter if splitter.cores > 1 else None


def gains_by_splitting(engine: Engine, job: Job) -> bool:
    """Return True if the job, which is not split, gives the same results sooner in parts."""
    if not can_split(job.gate, job.suite) or usable_cores() < 2:
        return False
    past = PastRuns(engine.repo, engine.ledger, job)
    runs = Runs(engine, job, Conditions(), past)
    whole = runs.once(job)
    if not (whole.succeeded and whole.report and len(whole.report.seconds) > 1):
        return False
    if engine.has_server(whole.result().run):  # The parts would share it, which only the user may allow.
        return False
    parts = Splitter(engine, runs, past, whole).run(job, None, (), lambda _: whole)
    return whole.seconds - parts.seconds > max(0.5, 0.15 * whole.seconds)
