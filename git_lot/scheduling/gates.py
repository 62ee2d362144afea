"""Judges gates side by side, in the order that `after` and `exclusive` ask for."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from threading import Event

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.ledger.excerpts import excerpts
from git_lot.rules.contract import Gate
from git_lot.rules.results import GateResult, Judgement, collecting
from git_lot.scheduling.cores import usable_cores
from git_lot.scheduling.pool import Pool, PoolWork, wait_for_any
from git_lot.scheduling.runs import Conditions, NotNeeded

_AT_LEAST = 4  # gates at once, since many use no whole core
_REPORT_AFTER = 1  # seconds; if the other gates end sooner, a failure is shown only with the verdict


def judge_side_by_side(
    engine: Engine,
    jobs: Sequence[Job],
    conditions: Conditions,
    judge: Callable[[Job, Conditions, Judgement], None],
    into: Judgement,
) -> None:
    """Judge each job's gate in a thread, and add what `judge` finds to `into`, in the order of the jobs."""
    conditions = replace(conditions, has_failed=Event())
    found = {job.name: Judgement() for job in jobs}

    def passes(job: Job, _: Event) -> bool:
        own = found[job.name]
        with collecting(own):
            try:
                judge(job, conditions, own)
            except NotNeeded:
                if not conditions.has_failed.is_set():
                    raise
                own.show(GateResult(job.name, job.on, "not-run", why="ended, since another gate failed"))
                return False
        if own.problems:
            conditions.has_failed.set()
        return not own.problems

    def report(name: str) -> None:
        own = found[name]
        if own.problems and not conditions.has_company:
            problem, shown = own.problems[0], excerpts(engine.ledger.runs, own.gates, own.problems)
            engine.progress.failure(problem.message, shown[0].text if shown else "", problem.hint)

    with Pool(max(_AT_LEAST, usable_cores()), engine.cancellation) as pool:
        left_out = _run_in_order(jobs, lambda job: pool.start(partial(passes, job)), report)
    for job in jobs:
        into.include(found[job.name])
        if job.name in left_out:
            into.gates.append(GateResult(job.name, job.on, "not-run", why="a gate before it failed"))


def _run_in_order(
    jobs: Sequence[Job], start: Callable[[Job], PoolWork[bool]], report: Callable[[str], None]
) -> list[str]:
    """Start each gate in its turn, and return those that were left out because one before them failed.

    `report` is called for a failed gate whose verdict the others keep waiting.
    """
    gates, waiting = {job.name: job.gate for job in jobs}, list(jobs)
    running: dict[str, PoolWork[bool]] = {}
    passed: dict[str, bool] = {}
    left_out: list[str] = []
    unreported: list[str] = []
    while waiting or running:
        for job in list(waiting):
            if any(passed.get(other) is False for other in job.gate.after):
                waiting.remove(job)
                passed[job.name] = False
                left_out.append(job.name)
            elif _may_start(job.gate, gates, running, passed):
                waiting.remove(job)
                running[job.name] = start(job)
        wait_for_any(running.values(), _REPORT_AFTER if unreported else None)
        ended = [name for name, started in running.items() if started.is_over()]
        while unreported and running and not ended:
            report(unreported.pop(0))
        for name in ended:
            passed[name] = running.pop(name).result()
        unreported += [name for name in ended if not passed[name]]
    return left_out


def _may_start(
    gate: Gate, gates: Mapping[str, Gate], running: Collection[str], ended: Collection[str]
) -> bool:
    if any(other in gates and other not in ended for other in gate.after):
        return False
    return not running or not (gate.exclusive or any(gates[other].exclusive for other in running))
