"""`split = true`: shares a gate's tests among the cores, and says whether the parts can stand for a whole run."""

from collections.abc import Sequence

from git_lot.rules.comparison import is_no_worse, worse_cases
from git_lot.rules.contract import Gate
from git_lot.rules.reports import Part, Report, Results, file_of_unit
from git_lot.runners.runner import Feature
from git_lot.runners.suite import Suite
from git_lot.scheduling.trial import Trial

_LONGEST_SHARE = 1.1  # of an even one


def can_split(gate: Gate, suite: Suite) -> bool:
    return suite.all_runners_have(Feature.SPLITS) and not gate.exclusive


def _pieces(report: Report, count: int) -> dict[str, float]:
    """Return the seconds of each file, but of each unit where a file is too long for one part."""
    files = report.seconds_by_file()
    longest = _LONGEST_SHARE * sum(files.values()) / count
    whole = {file: seconds for file, seconds in files.items() if seconds <= longest}
    return whole | {
        unit: seconds for unit, seconds in report.seconds.items() if file_of_unit(unit) not in whole
    }


def shares(report: Report, cores: int, other_runs: Sequence[float] = ()) -> list[Part]:
    """Give each piece, the slowest first, to the part that has the least so far.

    `other_runs` are the seconds of the runs that take a core first. The last parts wait for those, and get less.
    """
    seconds = _pieces(report, cores)
    count = max(2, min(cores, len(seconds) or cores))
    loads = sorted([*other_runs, *[0.0] * cores][:cores])[:count]
    assigned = {}
    for unit in sorted(seconds, key=lambda unit: (-seconds[unit], unit)):
        assigned[unit] = loads.index(min(loads))
        loads[assigned[unit]] += seconds[unit]
    return [Part(number, count, assigned) for number in range(count)]


def why_no_verdict(parts: Trial, whole: Results) -> str:
    """Say why the parts can't stand for a whole run, given the last one. Empty if they can."""
    if worse := worse_cases(parts.cases, whole.cases):
        return f"'{worse[0].id}' {worse[0].outcome} in a part"
    if parts.report and parts.report.incomplete:
        return parts.report.incomplete
    if parts.exit_code or parts.altered or not parts.is_complete:
        return "a part did not end well"
    if not _have_run_all([part.run.report or Report() for part in parts.parts]):
        return "the parts did not find the same tests"
    if not is_no_worse(parts.cases, whole.cases):
        return "the parts ran fewer tests than the last whole run"
    return ""


def _have_run_all(reports: Sequence[Report]) -> bool:
    """Return True if every part found the same units, and each of those was run by one of them."""
    units = [unit for report in reports for unit in report.seconds]
    is_each_once = len(units) == len(set(units))
    return is_each_once and all({*report.seconds, *report.left_out} == set(units) for report in reports)
