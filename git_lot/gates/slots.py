"""The pool of kept checkouts. A run has one to itself, under a lock that its processes inherit."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from git_lot.gates.exclusion import first_free_lock
from git_lot.gates.surroundings import Surroundings, moved_out
from git_lot.repo.access_times import PROBE, can_tell_reads, unread_file, was_read
from git_lot.repo.checkout import Checkout
from git_lot.repo.files import remove
from git_lot.repo.repository import Repository
from git_lot.rules.contract import Gate
from git_lot.rules.digests import digest
from git_lot.runners.suite import Suite
from git_lot.runners.toolchain import Toolchain, can_know_reads, toolchains_for

_LAYER_PROBE = "layer-probe"


class Slot(NamedTuple):
    directory: Path
    lock: int
    checkout: Checkout
    surroundings: Surroundings
    toolchains: list[Toolchain]


@contextmanager
def free_slot(repo: Repository, gate: Gate, suite: Suite, seen_at: Path | None) -> Iterator[Slot]:
    """Hold a checkout that no other run holds. `seen_at` is where the sandbox shows it, if not at its own path."""
    toolchains, notes_reads = toolchains_for(gate, suite), can_know_reads(gate, suite)
    options = {
        "keeps_bytecode": any(toolchain.keeps_bytecode for toolchain in toolchains),
        "keeps_products": any(toolchain.keeps_products for toolchain in toolchains),
        "notes_reads": notes_reads,
    }
    caches = {folder for toolchain in toolchains for folder in toolchain.kept_folders}
    keys = [toolchain.checkout_key for toolchain in toolchains]
    # Gates with like trees and build caches share checkouts. What is built holds the path that it was made at.
    place = str(seen_at) if caches or any(keys) else ""
    build = (gate.cwd, gate.build) if gate.build else ()
    family = digest([gate.inputs, suite.caches, build, keys, place, notes_reads])[:8]
    with ExitStack() as stack:
        # Beside the directory, so that `gc` can remove that under the lock.
        lock_file, lock = first_free_lock(stack, repo.cache / "checkouts", f"{family}-")
        # If the lock file is deleted during a run, the next one is another inode. So its holder gets
        # another directory, and the two runs never meet.
        directory = lock_file.with_suffix(f".{os.fstat(lock).st_ino}")
        if not _is_in_top_layer(directory):
            remove(directory)
        (directory / _LAYER_PROBE).mkdir(parents=True, exist_ok=True)
        unread_file(directory / _LAYER_PROBE)
        (directory / "used").touch()
        around = stack.enter_context(moved_out(repo, directory, with_links=seen_at is None))
        checkout = Checkout(repo, directory / "records", around.root, lock, caches, **options)
        checkout.depend_on(lock_file)
        stack.callback(checkout.close)
        yield Slot(directory, lock, checkout, around, toolchains)


def _is_in_top_layer(directory: Path) -> bool:
    """Return False if a slot's directory may lie in a lower layer of an overlay, as in a container's image.

    There a file never gets a new access time, and a folder may refuse to be renamed. The probe that the last use
    left shows both.
    """
    try:
        folder = (directory / _LAYER_PROBE).rename(directory / f"{_LAYER_PROBE}.moved")
        folder = folder.rename(directory / _LAYER_PROBE)
        was_unread = not was_read(folder / PROBE)
        (folder / PROBE).read_bytes()
        return (was_unread and was_read(folder / PROBE)) or not can_tell_reads(folder)
    except OSError:
        return False
