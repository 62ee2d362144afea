"""Shows how far a running gate is, and its failures as they come."""

import shlex
import time
from collections.abc import Callable, Sequence
from threading import Lock

from git_lot.gates.job import Job
from git_lot.rules.progress import Progress
from git_lot.rules.reports import BAD, Case, Results
from git_lot.rules.results import label
from git_lot.rules.trees import Tree

_SHOWN_AFTER = 1  # seconds; a failure that the verdict follows sooner is shown only with that
_SHOWN_AT_MOST = 3


class Watcher:
    """Follows the work's run, or all the parts of it, which call it from their own threads."""

    def __init__(
        self, progress: Progress, job: Job, last: Results | None, hint_for: Callable[[Case], str | None]
    ) -> None:
        """`last` is an earlier run of the same tests. `hint_for` gives None for a failure that is not to be shown."""
        self._progress, self._label, self._last, self._hint_for = (
            progress,
            label(job.name, job.on),
            last,
            hint_for,
        )
        self._lock = Lock()
        self._began: float | None = None
        self._ended = self._shown = 0
        self._unshown: list[tuple[float, Case]] = []

    def take(self, cases: Sequence[Case]) -> None:
        """Note the tests that have ended since the last call."""
        with self._lock:
            now = time.monotonic()
            self._began = self._began or now
            self._ended += len(cases)
            self._unshown += [(now, case) for case in cases if case.outcome in BAD]
            self._progress.state(self._label, self._state(now - self._began))
            while (
                self._unshown and self._shown < _SHOWN_AT_MOST and now - self._unshown[0][0] >= _SHOWN_AFTER
            ):
                _, case = self._unshown.pop(0)
                if (hint := self._hint_for(case)) is not None:
                    self._shown += 1
                    self._progress.failure(f"'{case.id}' failed", case.detail.partition("\n")[0], hint)

    def _state(self, age: float) -> str:
        total, left = (len(self._last.cases), self._last.seconds - age) if self._last else (0, 0)
        state = []
        if self._ended:
            state.append(
                f"{self._ended:,} of {total:,} tests" if total >= self._ended else f"{self._ended:,} tests"
            )
        if left >= 1:
            state.append(f"about {left:.0f}s left")
        return ", ".join(state)


def repeat_hint(job: Job, tree: Tree, case: Case) -> str:
    """Return the hint that says how to run a failed test of the workspace again."""
    from git_lot.runners.arguments import arguments_to_repeat

    arguments = arguments_to_repeat(job.gate, job.suite, tree, case)
    words = (job.name, "--", *arguments) if arguments else (job.name,)
    return f"to repeat it in the gate: git lot run {shlex.join(words)}"
