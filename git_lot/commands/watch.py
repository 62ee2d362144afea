"""`verify --watch`: the quick answer for each save, and then the whole verdict, so that `done` finds it ready."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from threading import Event

import watchfiles
from msgspec.structs import replace

from git_lot.commands.verify import VerifyOptions
from git_lot.repo.background import in_background
from git_lot.repo.repository import Repository
from git_lot.repo.snapshot import take_snapshot
from git_lot.rules.problems import LotError
from git_lot.rules.progress import Progress
from git_lot.rules.results import Judgement

_STILL_SECONDS = 1  # without a save, before a whole run begins
_TICK_MILLISECONDS = 100


def watch(root: Path, options: VerifyOptions, judge: Callable[[VerifyOptions], Judgement]) -> None:
    """Judge the workspace after each save, until interrupted: quickly, then whole if that passes."""
    is_saved, should_end = Event(), Event()
    watching = in_background(lambda: _set_at_each_change(root, is_saved, should_end))
    watching.add_done_callback(lambda _: is_saved.set())

    def wait_for_save(seconds: float | None) -> bool:
        was_saved = is_saved.wait(seconds)
        if watching.done():
            watching.result()  # It ends only by an error.
        return was_saved

    try:
        while True:
            wait_for_save(None)
            is_saved.clear()
            quick = judge(replace(options, quick=True, is_outdated=is_saved))
            if not (quick.problems or wait_for_save(_STILL_SECONDS)):
                judge(replace(options, is_outdated=is_saved))
    finally:
        should_end.set()
        watching.exception()


def _set_at_each_change(root: Path, is_saved: Event, should_end: Event) -> None:
    """Set `is_saved` at the start and when the tree changes, which an ignored file or the same text does not."""
    last = None
    # The first timeout shows that the library has begun to watch.
    for events in watchfiles.watch(
        root,
        watch_filter=lambda _, path: _may_matter(os.path.relpath(path, root)),
        debounce=5 * _TICK_MILLISECONDS,
        rust_timeout=_TICK_MILLISECONDS,
        yield_on_timeout=True,
        stop_event=should_end,
        ignore_permission_denied=True,
    ):
        if (events or last is None) and (state := _state_of(root)) != last:
            last = state
            is_saved.set()


def _may_matter(path: str) -> bool:
    """Return False for git's own files, but for those that a commit or a switch changes."""
    return not f"{path}/".startswith(".git/") or path.startswith((".git/HEAD", ".git/refs/heads/"))


def _state_of(root: Path) -> object:
    with suppress(LotError), closing(Repository(root)) as repo:
        return repo.ref("HEAD"), take_snapshot(repo, Progress()).tree
    return object()  # The judge will say what is wrong.
