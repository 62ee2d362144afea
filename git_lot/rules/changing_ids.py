"""Test ids that differ from run to run, such as those with a time in them, are compared by count."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from msgspec import Struct
from msgspec.structs import replace

from git_lot.rules.reports import Report


def groups_of(test: str) -> list[str]:
    """Return the id's prefixes, innermost first: the function whose parameters it holds, its suites, its file."""
    ends = [found.end() for found in re.finditer(r"::| > |/|\[", test)]
    return [test[:end] for end in reversed([0, *ends])]


def groups_in(tests: Iterable[str]) -> set[str]:
    return {group for test in tests for group in groups_of(test)}


def innermost(test: str, groups: Collection[str]) -> str | None:
    return next((group for group in groups_of(test) if group in groups), None)


class ChangingIds(Struct, frozen=True):
    groups: frozenset[str] = frozenset()  # that hold such ids
    steady: frozenset[str] = frozenset()  # every other id of the base

    def renamed(self, report: Report) -> Report:
        """Return the report with its group's name for each test whose id may have changed."""
        if not self.groups:
            return report
        cases = list(report.cases)
        for index, case in enumerate(cases):
            group = None if case.id in self.steady else innermost(case.id, self.groups)
            if group is not None:
                cases[index] = replace(case, id=f"{group}...]" if group.endswith("[") else f"{group}...")
        return replace(report, cases=tuple(cases))


def changing_ids(first: Report, second: Report) -> ChangingIds:
    """Find the ids that differ between two runs of one tree. The second may be of some of the files only."""
    before, after = (Counter(case.id for case in report.cases) for report in (first, second))
    common = groups_in(before) & groups_in(after)
    gone = {test: innermost(test, common) for test in before - after}
    lost = Counter(gone[test] for test in (before - after).elements())
    gained = Counter(innermost(test, common) for test in (after - before).elements())
    groups = frozenset(group for group in lost if group is not None and lost[group] == gained[group])
    return ChangingIds(groups, frozenset(test for test in before if gone.get(test) not in groups))
