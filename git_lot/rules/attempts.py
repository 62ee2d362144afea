"""The runs of one gate on one tree, as evidence of whether a test is flaky."""

from collections.abc import Sequence

from msgspec import Struct

from git_lot.rules.reports import Case, Selection


class Attempt(Struct, frozen=True, omit_defaults=True):
    seconds: float
    log: str
    is_complete: bool
    failed: tuple[str, ...] = ()
    only: tuple[Selection, ...] = ()
    is_repeat: bool = False  # made only to see whether a failure comes back
    is_crowded: bool = False  # other tests ran beside it, so a failure is a reason to look and no evidence

    def was_for(self, case: Case) -> bool:
        return not self.only or any(selection.has(case) for selection in self.only)


def results_of(case: Case, attempts: Sequence[Attempt]) -> list[bool]:
    """Return whether the test passed, for each attempt that tells."""
    results = []
    for attempt in attempts:
        if case.id in attempt.failed:
            if not attempt.is_crowded:
                results.append(False)
        elif attempt.is_complete and attempt.was_for(case):
            results.append(True)
    return results


def is_flaky(case: Case, attempts: Sequence[Attempt]) -> bool:
    """Return True if the test both failed and passed in whole runs, or else in short runs.

    The two are kept apart, since a test that needs those before it fails in every short run.
    """
    whole = results_of(case, [attempt for attempt in attempts if not attempt.only])
    short = results_of(case, [attempt for attempt in attempts if attempt.only])
    if False in whole:
        return True in whole
    return False in short and True in short


def fails_after_passing(case: Case, attempts: Sequence[Attempt]) -> bool:
    """Return True if a flaky test failed after it had passed.

    Failures that all came first may have had a cause that is gone, such as a server that was down.
    """
    results = results_of(case, attempts)
    return is_flaky(case, attempts) and False in results[results.index(True) :]
