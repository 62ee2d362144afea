"""Finds the tests that a change affects, by the record of what each reached in earlier runs."""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import NamedTuple

from msgspec import Struct

from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.rules.ids import TreeId
from git_lot.rules.reports import Case, Selection
from git_lot.rules.trees import LINK
from git_lot.runners.ecosystems import runners_with
from git_lot.runners.reach import Edit, Reach, of_files, selection_of
from git_lot.runners.reads.files import Reads
from git_lot.runners.runner import TracksReach
from git_lot.scheduling.trial import Trial


class TreeReach(Struct, frozen=True):
    """What a gate's tests reach on one tree, and which of them fail there."""

    tree: TreeId
    run: str  # the key of the complete run that it began with
    records: dict[str, str]  # by runner
    reads: Reads | None  # of all its runs; None if any file may count
    failed: Sequence[Case]


class Affected(NamedTuple):
    selections: list[Selection]  # the likeliest to fail first
    tests: dict[str, set[str]]  # by runner, as its record names them


def reach_of(engine: Engine, trial: Trial) -> TreeReach:
    """Return the record that the trial's runs left."""
    reads = [found for part in trial.parts if (found := engine.reads_of(part.result.run))]
    all_reads = reduce(or_, reads) if len(reads) == len(trial.parts) else None
    line, records = trial.parts[0].result, trial.footprint.reach
    if trial.only or len(trial.parts) > 1:
        records = {name: _of_tests_that_ran(trial, name) for name in records}
    return TreeReach(TreeId(line.tree), line.run, records, all_reads, trial.failures)


def _of_tests_that_ran(trial: Trial, runner: str) -> str:
    runs = [part.run for part in trial.parts]
    with suppress(ValueError):
        texts = [
            of_files(run.footprint.reach.get(runner, ""), {case.file for case in run.cases}) for run in runs
        ]
        return "\n".join(filter(None, texts))
    return ""


def affected_tests(
    engine: Engine, known: TreeReach, job: Job, *, is_for_advice: bool, trusts_calls: bool = True
) -> Affected | None:
    """Return the tests whose results in the job may differ from the recorded ones, or None if any may."""
    objects, found = engine.repo.objects, Affected([], {})
    changes = [
        item for item in objects.diff(known.tree, job.tree) if not known.reads or known.reads.can_notice(item)
    ]
    has_links = any(entry and entry.mode == LINK for change in changes for entry in (change.old, change.new))
    if has_links or not engine.has_setting_of(job, known.run):
        return None
    edit = Edit(changes, objects.tree(known.tree), objects.tree(job.tree), is_for_advice)
    for name in job.suite.runners if changes else ():
        reach, runners = _decoded(known, name, trusts_calls=trusts_calls), runners_with(TracksReach, [name])
        changed = runners[0].changed(reach, edit) if reach and runners else None
        if reach is None or changed is None:
            return None
        distances = reach.affected(changed)
        # A file whose tests are all affected is run as it is.
        spared = {selection_of(test).file for test in reach.tests - distances.keys()}
        ranked = map(selection_of, sorted(distances, key=lambda test: (distances[test], test)))
        chosen = [*changed.tests, *(item if item.file in spared else Selection(item.file) for item in ranked)]
        found.selections.extend(item for item in dict.fromkeys(chosen) if edit.new.entry(item.file))
        found.tests[name] = set(distances)
    return found


def _decoded(known: TreeReach, runner: str, *, trusts_calls: bool = True) -> Reach | None:
    """Return the runner's record, or None if it is missing or damaged."""
    with suppress(ValueError):
        return Reach(known.records.get(runner, ""), trusts_calls=trusts_calls)
    return None


def after_short_run(old: TreeReach, affected: Affected, short: TreeReach) -> TreeReach | None:
    """Return the record once the affected and the failed tests have run again. None if that left no record."""
    records = dict(old.records)
    for name in records:
        before, now, outdated = _decoded(old, name), _decoded(short, name), affected.tests.get(name, set())
        if before and now:
            records[name] = "\n".join([short.records[name], *before.lines_without(outdated | now.tests)])
        elif outdated or not before:
            return None
    return TreeReach(
        short.tree, old.run, records, old.reads and short.reads and old.reads | short.reads, short.failed
    )


def with_earlier_calls(whole: TreeReach, earlier: TreeReach, affected: Affected) -> TreeReach:
    """Return what a whole run showed, with the calls that it could not see, as far as they are still true.

    `affected` are the tests that the change from the earlier tree to that of the whole run affects.
    """
    records = dict(whole.records)
    for name in records:
        before, now = _decoded(earlier, name), _decoded(whole, name)
        if before and now and not now.with_calls:
            kept = (before.with_calls & now.tests) - affected.tests.get(name, set())
            records[name] = "\n".join([*before.lines_without(before.tests - kept), *now.lines_without(kept)])
    return TreeReach(whole.tree, whole.run, records, whole.reads, whole.failed)
