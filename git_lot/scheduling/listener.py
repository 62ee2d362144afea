"""Shows how far a running gate is, and its failures as they come."""

import time
from collections.abc import Sequence
from threading import Lock

from git_lot.gates.job import Job
from git_lot.rules.progress import Progress
from git_lot.rules.reports import BAD, Case, Results
from git_lot.rules.results import label

_SHOWN_AFTER = 1  # seconds; a failure that the verdict follows sooner is shown only with that
_SHOWN_AT_MOST = 3


class ProgressListener:
    """A `Listener` for the work's run, or for all the parts of it, which call it from their own threads."""

    def __init__(self, progress: Progress, job: Job, last: Results | None, *, shows_failures: bool) -> None:
        """Estimate by `last`, an earlier run of the same tests."""
        self._progress, self._job, self._last = progress, job, last
        self._lock, self._began, self._ended = Lock(), 0.0, 0
        self._room = _SHOWN_AT_MOST if shows_failures else 0
        self._unshown: list[tuple[float, Case]] = []

    def __call__(self, cases: Sequence[Case]) -> bool:
        with self._lock:
            now = time.monotonic()
            self._began, self._ended = self._began or now, self._ended + len(cases)
            self._progress.state(label(self._job.name, self._job.on), self._state(now - self._began))
            self._unshown += [(now, case) for case in cases if case.outcome in BAD]
            while self._room and self._unshown and now - self._unshown[0][0] >= _SHOWN_AFTER:
                self._room -= 1
                _, case = self._unshown.pop(0)
                self._progress.failure(case.id, case.detail)
        return False

    def _state(self, age: float) -> str:
        total, left = (len(self._last.cases), self._last.seconds - age) if self._last else (0, 0)
        state = []
        if self._ended:
            state.append(f"{self._ended:,}" + (f" of {total:,} tests" if total >= self._ended else " tests"))
        if left >= 1:
            state.append(f"about {left:.0f}s left")
        return ", ".join(state)
