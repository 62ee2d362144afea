"""Sends a worker the objects and LFS files that it lacks."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from git_lot.gates.cluster import worker as remote
from git_lot.gates.cluster.messages import CHUNK_BYTES
from git_lot.repo.files import temporary_directory
from git_lot.repo.mirror import Mirror, Needs, Tips, objects_beyond, write_pack

Call = Callable[..., Any]  # calls a function on the worker, with the project as its first argument


def send_lacking(call: Call, needs: Needs, scratch: Path) -> None:
    for tips in needs.tips:
        _send_objects(call, tips, scratch)
    for oid in call(remote.lacking_large_files, list(needs.large_files)) if needs.large_files else ():
        call(remote.add_large_file, _upload(call, needs.large_file(oid)), oid)


def _send_objects(call: Call, tips: Tips, scratch: Path) -> None:
    received = call(remote.on_mirror, Mirror.received, tips.kind)
    if set(received).issuperset(tips.oids):
        return
    if lacking := call(remote.on_mirror, Mirror.lacking, objects_beyond(tips, received)):
        with temporary_directory(scratch) as directory:
            call(remote.add_pack, _upload(call, write_pack(tips.repo, lacking, directory)))
    call(remote.on_mirror, Mirror.note_received, tips.kind, tips.oids)


def _upload(call: Call, path: Path) -> str:
    """Send a file, and return the name under which the worker has it."""
    name = os.urandom(12).hex()
    with path.open("rb") as file:
        for _ in range(path.stat().st_size // CHUNK_BYTES + 1):
            call(remote.append, name, file.read(CHUNK_BYTES))
    return name
