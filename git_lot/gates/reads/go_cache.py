"""Letting Go's test cache answer for a package whose result can't have changed.

Go's key covers the test binary and its flags. We add a salt, and draw a new one when anything else may have changed.
"""

import os
import time
from contextlib import suppress

from msgspec import DecodeError, Struct, field, json

from git_lot.gates.job import Job
from git_lot.gates.outside import state_of
from git_lot.gates.reads import go_tests
from git_lot.gates.reads.record import REUSE_SECONDS, Reads
from git_lot.repo.checkout import Checkout
from git_lot.repo.files import content_of, remove, write_whole
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.reports import Footprint
from git_lot.runners import go_reach
from git_lot.runners.launch import Launch


class _Runs(Struct):
    """All the runs that had one salt. A run that their results answer depends on what they did."""

    tree: TreeId  # of the last
    inexact: set[str] = set()  # the packages whose results Go may not keep
    salt: str = field(default_factory=lambda: os.urandom(8).hex())
    begun: float = field(default_factory=time.time)
    reads: Reads | None = Reads(frozenset(), frozenset())
    outside: dict[str, str] = {}
    failed: set[str] = set()  # jobs, whose retry must really run


class GoCache:
    """Make it before the run. Unless `keep` follows the run, the next one gets a new salt."""

    def __init__(self, checkout: Checkout, job: Job, launch: Launch, setting: list[object]) -> None:
        self._repo, self._job, self._key = checkout.repo, job, digest([job.tree, job.task])
        self._file, self._setting = (
            checkout.home / f"go-{digest(job.gate)[:8]}",
            digest([setting, launch.roots]),
        )
        self.runs, self.footprint = _Runs(job.tree), Footprint()
        with suppress(DecodeError, LotError):
            last_setting, last = json.decode(content_of(self._file) or b"", type=tuple[str, _Runs])
            still_hold = last_setting == self._setting and self._still_hold(last)
            self.runs = last if still_hold else _Runs(job.tree, last.inexact)
        remove(self._file)
        go_tests.allow_cache(launch, self.runs.salt, self.runs.inexact)

    def _still_hold(self, runs: _Runs) -> bool:
        if self._job.task.repeat or self._key in runs.failed or abs(time.time() - runs.begun) > REUSE_SECONDS:
            return False
        others = (
            item
            for item in self._repo.objects.diff(runs.tree, self._job.tree)
            if not go_reach.is_source(item)
        )
        if any(not runs.reads or runs.reads.can_notice(change) for change in others):
            return False
        return all(state_of(self._repo, name) == state for name, state in runs.outside.items())

    def keep(self, reads: Reads | None, outside: dict[str, str], *, has_passed: bool) -> None:
        """Call after a clean end. `reads` and `outside` include those of the earlier runs."""
        if not (self.footprint.is_complete and "go" in self.footprint.reach):
            return
        runs, inexact = self.runs, go_reach.inexact_packages(self.footprint.reach["go"])
        runs.tree, runs.reads, runs.outside = self._job.tree, reads, outside
        if not has_passed:
            runs.failed.add(self._key)
        if not inexact <= runs.inexact:  # Go has just kept a result that it must not use.
            runs = _Runs(runs.tree, runs.inexact | inexact)
        write_whole(self._file, json.encode([self._setting, runs]))
