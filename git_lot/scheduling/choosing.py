"""Fits selections of tests to a budget of time, and joins them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from git_lot.rules.reports import Case, Selection
from git_lot.scheduling.trial import Selections, Trial

_SHARE_FOR_FIRST, _SHARE_IN_TESTS = 0.1, 0.75  # of a whole run's time


def first_tests(likely: Sequence[Selection], latest: Trial) -> Selections:
    """Return the likeliest tests that together take about a tenth of a whole run."""
    # A short run has the other steps of a gate's script too, which may take more than the tests save.
    in_tests = sum(latest.report.seconds.values()) if latest.report else 0
    has_script = any(call.via for calls in latest.job.suite.calls for call in calls)
    if has_script and 0 < in_tests < _SHARE_IN_TESTS * latest.total_seconds:
        return ()
    seconds_of = past_seconds(latest)
    room = _SHARE_FOR_FIRST * latest.total_seconds
    chosen = []
    for selection in dict.fromkeys(_one_by_one(likely)):
        # A new test has no time, and no run of the base to be compared with.
        if 0 < (seconds := seconds_of(selection)) <= room:
            chosen.append(selection)
            room -= seconds
    return one_for_each_file(chosen)


def _one_by_one(selections: Iterable[Selection]) -> Iterable[Selection]:
    for selection in selections:
        yield from [Selection(selection.file, (name,)) for name in selection.names] or [selection]


def past_seconds(trial: Trial) -> Callable[[Selection], float]:
    """Return a function that estimates how long a selection takes, with the tests of a unit taken for equal."""
    by_file: dict[str, list[tuple[Case, float]]] = {}
    if report := trial.report:
        units = [report.unit_of(case) for case in report.cases]
        sizes = Counter(units)
        for case, unit in zip(report.cases, units, strict=True):
            is_timed = unit in report.seconds
            seconds = report.seconds[unit] / sizes[unit] if is_timed else trial.seconds / len(units)
            by_file.setdefault(case.file, []).append((case, max(seconds, 1e-6)))

    def seconds_of(selection: Selection) -> float:
        return sum(seconds for case, seconds in by_file.get(selection.file, ()) if selection.has(case))

    return seconds_of


def whole_files(paths: Iterable[str]) -> Selections:
    return tuple(map(Selection, sorted(set(paths))))


def one_for_each_file(selections: Iterable[Selection]) -> Selections:
    """Join the selections of each file, in the order in which the files first come."""
    names: dict[str, set[str] | None] = {}
    for selection in selections:
        known = names.get(selection.file, set())
        names[selection.file] = (
            known.union(selection.names) if known is not None and selection.names else None
        )
    return tuple(Selection(file, tuple(sorted(chosen or ()))) for file, chosen in names.items())
