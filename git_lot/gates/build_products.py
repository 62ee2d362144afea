"""Brings a kept checkout to a job's tree, and tells the toolchains what has changed since its last run."""

import json
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from git_lot.gates.commands import identity
from git_lot.gates.job import Job
from git_lot.gates.outside import state_of
from git_lot.gates.slots import Slot
from git_lot.repo.files import content_of, remove, write_whole
from git_lot.rules.digests import digest
from git_lot.rules.problems import LotError
from git_lot.rules.trees import LINK, Change
from git_lot.runners.environments.tools import compiler_names
from git_lot.runners.launch import Launch
from git_lot.runners.toolchain import RunStart, may_build_outside


class BuildProducts:
    def __init__(self, slot: Slot, job: Job) -> None:
        self._slot, self._checkout, self._job = slot, slot.checkout, job
        self._last_run = slot.checkout.home / "last-run"  # `home` goes when the checkout is written anew.
        self._tree, self._setting = slot.checkout.repo.objects.tree(job.tree), ""

    def update_checkout(self) -> None:
        """Write the job's tree, with file times that make a build tool see each change."""
        job, toolchains = self._job, self._slot.toolchains
        if any(toolchain.counts_whole_seconds for toolchain in toolchains):
            with suppress(OSError):
                time.sleep(min(max(int(self._last_run.stat().st_mtime) + 1.01 - time.time(), 0), 1.01))
        renews_times = may_build_outside(toolchains, job.gate, job.suite, self._tree)
        self._checkout.update(job.tree, job.history.base_tree, renews_times=renews_times)

    def remove_outdated(
        self, launch: Launch, env: dict[str, str], borrowed: str, outside: dict[str, str]
    ) -> RunStart:
        """Let each toolchain remove what may not fit. `borrowed` changes with the borrowed files."""
        compilers = [identity(shutil.which(name, path=env["PATH"]) or "") for name in compiler_names(env)]
        self._setting = digest([env, borrowed, outside, compilers])
        tree_id, changes = self._job.tree, self._changes()
        start = RunStart(
            self._checkout, self._tree, tree_id, self._setting, outside, changes, self._still_holds
        )
        for toolchain in self._slot.toolchains:
            toolchain.prepare(start, launch)
        remove(self._last_run)
        return start

    @contextmanager
    def caches_for_advice(self) -> Iterator[None]:
        """Let a `--quick` run use the caches that the last one's runners left in $TMPDIR."""
        kept, temporary = self._checkout.home / "advice", self._slot.surroundings.temporary
        toolchains = self._slot.toolchains if self._job.task.is_for_advice else []
        patterns = [pattern for toolchain in toolchains for pattern in toolchain.advice_caches]
        _move(patterns, kept, temporary)
        yield
        _move(patterns, temporary, kept)

    def note_clean_end(self) -> None:
        """Let the next run build on this one, which was not killed and altered no file."""
        write_whole(self._last_run, json.dumps([self._job.tree, self._setting]).encode())

    def _still_holds(self, states: Mapping[str, str]) -> bool:
        return all(state_of(self._checkout.repo, name) == state for name, state in states.items())

    def _changes(self) -> list[Change] | None:
        """Return the changes since the last clean run. None if there was none, or a link or the setting changed."""
        try:
            last_tree, last_setting = json.loads(content_of(self._last_run) or b"")
            changes = self._checkout.repo.objects.diff(last_tree, self._job.tree)
        except (ValueError, TypeError, LotError):
            return None
        has_link = any(entry and entry.mode == LINK for _, *entries in changes for entry in entries)
        return changes if last_setting == self._setting and not has_link else None


def _move(patterns: list[str], source: Path, target: Path) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        target.mkdir(exist_ok=True)
        shutil.move(path, target / path.name)
