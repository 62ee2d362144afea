"""`split = true`: sharing a gate's tests among the cores, and proving that together the parts ran them all."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import wait
from functools import partial
from hashlib import sha256

from msgspec.structs import astuple, replace

from git_lot.gates.engine import Finished
from git_lot.gates.job import Job, Watch
from git_lot.judging.runs import GateRuns
from git_lot.judging.short_runs import is_due_to_code, last_whole_run
from git_lot.repo.background import in_background
from git_lot.rules.digests import digest
from git_lot.rules.judge import counts
from git_lot.rules.reports import Ending, Part, Report, Requests, Run, file_of_unit
from git_lot.runners.footprints import combined
from git_lot.runners.results import merged
from git_lot.runners.runner import runner_named

_LONGEST_SHARE = 1.1  # of an even one


def _can_split(job: Job) -> bool:
    names = job.suite.runners
    return bool(names) and all(runner_named(name).can_split for name in names) and not job.gate.exclusive


def _is_split(runs: GateRuns, job: Job) -> bool:
    return job.gate.split and runs.reuse and not job.task.only and _can_split(job)


def _pieces(report: Report, count: int) -> dict[str, float]:
    """The seconds of each file, but of each unit where a file is too long for one part."""
    files = report.seconds_by_file()
    longest = _LONGEST_SHARE * sum(files.values()) / count
    whole = {file: seconds for file, seconds in files.items() if seconds <= longest}
    return whole | {
        unit: seconds for unit, seconds in report.seconds.items() if file_of_unit(unit) not in whole
    }


def shares(report: Report, most: int) -> list[Part]:
    """Each piece, the slowest first, goes to the part that has the least so far."""
    seconds = _pieces(report, most)
    count = max(2, min(most, len(seconds) or most))
    loads, assigned = [0.0] * count, {}
    for unit in sorted(seconds, key=lambda unit: (-seconds[unit], unit)):
        assigned[unit] = loads.index(min(loads))
        loads[assigned[unit]] += seconds[unit]
    return [Part(number, count, assigned) for number in range(count)]


def _jobs(job: Job, parts: Sequence[Part]) -> list[Job]:
    return [replace(job, task=replace(job.task, part=part)) for part in parts]


def _memos(job: Job) -> list[str]:
    """Where the shares are kept that were used on this tree, and those of the last candidate."""
    return [f"parts {digest([job.name, job.gate, tree])}" for tree in (job.tree, "")]


def stored_whole(runs: GateRuns, job: Job) -> Finished | None:
    """A complete run of all the job's tests, whatever their outcomes, in one piece or in parts."""
    known = runs.stored(job)
    if known and known.run.is_complete:
        return known
    for memo in _memos(job) if _is_split(runs, job) else ():
        jobs = _jobs(job, runs.engine.ledger.recall(memo, list[Part]) or ())
        parts = [part for part in map(runs.stored, jobs) if part]
        if parts and len(parts) == len(jobs) and _have_run_all([part.run for part in parts]):
            return _joined(runs, job, parts)
    return None


def run_in_parts(runs: GateRuns, job: Job, watch: Watch | None) -> Finished | None:
    """None if the gate is not split, or if the parts are no verdict and it must run whole."""
    count = runs.cores
    if not _is_split(runs, job) or count < 2:
        return None
    last = last_whole_run(runs, job.name)
    parts = shares(last.run.report if last and last.run.report else Report(), count)
    jobs = _jobs(job, parts)
    ended = _run_all(runs, jobs, watch)
    own_memo, last_memo = _memos(job)
    runs.engine.ledger.remember(own_memo, parts)
    if job.on in ("candidate", "landing"):
        runs.engine.ledger.remember(last_memo, parts)
    if not _is_verdict(runs, jobs, [part.run for part in ended]):
        return None
    joined = _joined(runs, job, ended)
    runs.note_attempt(job, joined.run)
    return joined


def _is_verdict(runs: GateRuns, jobs: Sequence[Job], parts: Sequence[Run]) -> bool:
    """A test may fail only for want of one in another part, and no part can meet a coverage threshold."""
    is_sound = _have_run_all(parts) and not any(part.exit_code or part.altered for part in parts)
    if is_sound and (jobs[0].task.ignores_failures or not any(part.failures for part in parts)):
        return True
    pairs = zip(jobs, parts, strict=True)
    return any(is_due_to_code(runs, job.name, job.tree, job.task, part) for job, part in pairs)


def is_better_split(runs: GateRuns, name: str) -> bool:
    """Whether the gate, which is not split, gives the same results sooner in parts."""
    job = runs.job(name, runs.policy.tree, "base")
    if not _can_split(job) or runs.cores < 2:
        return False
    whole = runs.once(job).run
    if not (whole.succeeded and whole.report and len(whole.report.seconds) > 1):
        return False
    parts = [part.run for part in _run_all(runs, _jobs(job, shares(whole.report, runs.cores)), None)]
    outcomes = Counter((case.id, case.outcome) for part in parts for case in part.cases)
    agree = _have_run_all(parts) and outcomes == Counter((case.id, case.outcome) for case in whole.cases)
    saved = whole.seconds - max(part.seconds for part in parts)
    return agree and not any(part.exit_code for part in parts) and saved > max(0.5, 0.15 * whole.seconds)


def _run_all(runs: GateRuns, jobs: Sequence[Job], watch: Watch | None) -> list[Finished]:
    started = [in_background(partial(runs.again, job, watch)) for job in jobs]
    try:
        wait(started)
    except BaseException:
        runs.engine.cancellation.set()
        wait(started)
        raise
    return [future.result() for future in started]


def _have_run_all(parts: Sequence[Run]) -> bool:
    """Whether every part found the same units, and each of those was run by one of them."""
    reports = [part.report for part in parts if part.report and part.is_complete]
    ran = [unit for report in reports for unit in report.seconds]
    return (
        len(reports) == len(parts)
        and len(ran) == len(set(ran))
        and all({*report.seconds, *report.left_out} == set(ran) for report in reports)
    )


def _joined(runs: GateRuns, job: Job, parts: Sequence[Finished]) -> Finished:
    each = [part.run for part in parts]
    worst = max(
        each, key=lambda run: (bool(run.failures), run.ending is not Ending.EXITED, bool(run.exit_code))
    )
    report = replace(merged(run.report for run in each if run.report), left_out=())
    run = replace(
        worst,
        ending=max((run.ending for run in each), key=lambda ending: ending is not Ending.EXITED),
        exit_code=next((run.exit_code for run in each if run.exit_code), 0),
        seconds=max(run.seconds for run in each),
        altered=tuple(sorted({path for run in each for path in run.altered})),
        report=report,
        footprint=combined(run.footprint for run in each),
        requests=Requests(
            *(sum(lists, ()) for lists in zip(*(astuple(run.requests) for run in each), strict=True))
        ),
    )
    key = digest([(part.result.run, part.run.log, part.run.seconds) for part in parts])
    run = _stored_with_one_log(runs, job, key, run, each)
    is_reused = all(part.result.cached for part in parts)
    result = replace(
        next((part.result for part in parts if not part.result.cached), parts[0].result),
        outcome="pass" if run.succeeded else "fail",
        tests=counts(report),
        seconds=round(run.seconds, 3),
        log=run.log,
        run=key,
        worker=", ".join(sorted({part.result.worker for part in parts})),
        why=f"reused, in {len(parts)} parts" if is_reused else f"in {len(parts)} parts",
    )
    return Finished(run, result)


def _stored_with_one_log(runs: GateRuns, job: Job, key: str, run: Run, parts: Sequence[Run]) -> Run:
    """So that `show` finds it as any other."""
    stored = runs.engine.ledger.runs
    if known := stored.get(key):
        return known
    logs = [stored.log(part.log) for part in parts]
    output = b"".join(log.read_bytes() for log in logs if log.exists())
    run, draft = replace(run, log=sha256(output).hexdigest()), stored.logs / f"{os.urandom(8).hex()}.tmp"
    draft.write_bytes(output)
    stored.put(key, f"{job.name}, in parts", {"tree": job.tree}, run, draft)
    draft.unlink(missing_ok=True)
    return run
