"""Letting Go's test cache answer for a package whose result can't have changed.

Go's key covers the test binary and its flags. We add a salt, and draw a new one when anything else may have changed.
"""

import os
import time
from contextlib import suppress

from msgspec import DecodeError, Struct, field, json

from git_lot.repo.files import content_of, remove, write_whole
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError
from git_lot.runners.go import reach, test_logs
from git_lot.runners.launch import Launch
from git_lot.runners.reads.files import REUSE_SECONDS, Inputs
from git_lot.runners.toolchain import RunEnd, RunStart


class _Runs(Struct):
    """All the runs that had one salt. A run that their results answer depends on what they did."""

    tree: TreeId  # of the last
    inexact: set[str] = set()  # the packages whose results Go may not keep
    salt: str = field(default_factory=lambda: os.urandom(8).hex())
    inputs: Inputs = field(default_factory=Inputs)
    failed: set[str] = set()  # jobs, whose retry must really run


class GoCache:
    """Lets one run use the cache. Unless `keep` follows the run, the next one gets a new salt."""

    def __init__(self, start: RunStart, launch: Launch) -> None:
        self._start, self._job = start, digest([start.tree_id, launch.task])
        self._file = start.checkout.home / f"go-{digest(launch.gate)[:8]}"
        self._setting = digest([start.setting, launch.roots])
        self._runs = _Runs(start.tree_id)
        with suppress(DecodeError, LotError):
            last_setting, last = json.decode(content_of(self._file) or b"", type=tuple[str, _Runs])
            still_hold = last_setting == self._setting and not launch.task.repeat and self._still_hold(last)
            self._runs = last if still_hold else _Runs(start.tree_id, last.inexact)
        remove(self._file)
        self.inputs = self._runs.inputs
        test_logs.allow_cache(launch, self._runs.salt, self._runs.inexact)

    def _still_hold(self, runs: _Runs) -> bool:
        if self._job in runs.failed or abs(time.time() - runs.inputs.begun) > REUSE_SECONDS:
            return False
        changes = self._start.checkout.repo.objects.diff(runs.tree, self._start.tree_id)
        reads, others = runs.inputs.reads, (change for change in changes if not reach.is_source(change))
        if any(not reads or reads.can_notice(change) for change in others):
            return False
        return self._start.still_holds(runs.inputs.outside)

    def keep(self, end: RunEnd) -> None:
        if not (end.footprint.is_complete and "go" in end.footprint.reach):
            return
        runs, inexact = self._runs, reach.inexact_packages(end.footprint.reach["go"])
        runs.tree, runs.inputs = self._start.tree_id, Inputs(runs.inputs.begun, end.reads, end.outside)
        if not end.has_passed:
            runs.failed.add(self._job)
        if not inexact <= runs.inexact:  # Go has just kept a result that it must not use.
            runs = _Runs(runs.tree, runs.inexact | inexact)
        write_whole(self._file, json.encode([self._setting, runs]))
