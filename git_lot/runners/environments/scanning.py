"""The state of borrowed files. A recorded scan is checked with `find`, so Python need not visit every file."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from stat import S_ISREG
from threading import Lock
from typing import TypeVar
from zlib import crc32

from msgspec import DecodeError, Struct, msgpack

from git_lot import __version__
from git_lot.repo.background import in_background
from git_lot.repo.changed_files import PATHS_PER_COMMAND, find_changed
from git_lot.repo.files import write_whole
from git_lot.repo.locks import locked
from git_lot.repo.tracing import traced
from git_lot.rules.digests import digest
from git_lot.runners.environments.borrowed import Borrowed, Kind

STARTUP_FILE = "zz_git_lot.pth"  # named to come last, when the other .pth files have done their work
# What merely running tools leaves at the top of an environment. Gates start without it.
TOOL_CACHES = {
    Kind.PYTHON: (".lock",),
    Kind.NODE: (
        *(".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".vitest-cache", ".experimental-vitest-cache"),
        *(".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json"),
    ),
}
# Python checks bytecode against its source, which is scanned.
_SKIPPED = frozenset(map(os.fsencode, ("__pycache__", ".DS_Store", STARTUP_FILE)))
_CLOCK_SLACK_NS = 2 * 10**9  # the coarsest file times in use
_ENTRIES_PER_FIND, _MOST_FINDS = 4000, 4
_BYTES_COMPARED = 2**20  # of a file with several links
ROOT = b"."
T = TypeVar("T")

Listings = dict[bytes, bytes]  # a digest of each directory's own entries, by its path from "."; parents first


class Scan(Struct):
    digest: str
    listings: Listings
    top_directories: list[bytes]  # the few that hold most of the others; we check these ourselves
    find_groups: list[list[bytes]]  # the directories below those, in even groups for one `find` each


class Scanner:
    """Scans each borrowed directory once for a command, whichever threads ask."""

    def __init__(self, cache: Path) -> None:
        self.cache, self._lock = cache, Lock()
        self._scans: dict[Path, Scan] = {}

    def scan(self, item: Borrowed) -> Scan:
        source = item.source.resolve()
        with self._lock:
            if source not in self._scans:
                record = self.cache / "scans" / digest(str(source))[:32]
                self._scans[source] = scan_directory(source, item.kind, record)
            return self._scans[source]

    def state(self, item: Borrowed) -> object:
        """Return a value that changes whenever the file or directory does."""
        if item.source.is_dir():
            return self.scan(item).digest
        if not item.source.exists():
            return None
        if item.kind is Kind.METADATA:  # every editable install writes it again, mostly as it was
            return item.source.read_bytes().hex()
        status = item.source.stat()
        return status.st_ino, _file_state(item.source, status, item.kind).decode()

    def memo_file(self, key: object) -> Path:
        """Return the file in the cache for what is known under this key."""
        return self.cache / "memos" / digest([__version__, key])[:32]

    def memo(self, key: object, kind: type[T], work: Callable[[], T]) -> T:
        """Return a fact about borrowed files, worked out once. The key must hold their state."""
        file = self.memo_file(key)
        try:
            return msgpack.decode(file.read_bytes(), type=kind)
        except (FileNotFoundError, DecodeError):
            value = work()
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, msgpack.encode(value))
        return value


def scan_directory(root: Path, kind: Kind, record: Path) -> Scan:
    """Return the directory's scan. `record` holds the last one, and its mtime is a moment before that was taken."""
    with traced(f"scan {root}"), locked(record.with_suffix(".lock")):
        moment = time.time_ns() - _CLOCK_SLACK_NS
        scan = _recorded(record, moment)
        if scan is None or not _is_current(scan, root, kind, record):
            scan = _walk(bytes(root), kind)
            draft = record.with_suffix(".new")
            draft.write_bytes(msgpack.encode(scan))
            os.utime(draft, ns=(moment, moment))
            draft.replace(record)
        os.utime(record, ns=(moment, moment))
        return scan


def _recorded(record: Path, moment: int) -> Scan | None:
    try:
        clock_went_back = record.stat().st_mtime_ns > moment
        return None if clock_went_back else msgpack.decode(record.read_bytes(), type=Scan)
    except (FileNotFoundError, DecodeError):
        return None


def _file_state(path: Path | os.DirEntry[bytes], status: os.stat_result, kind: Kind) -> bytes:
    state = b"%d/%d/" % (status.st_size, status.st_mtime_ns)
    # uv, pnpm and DVC link one file into many places, and each new link gives it a new change time.
    is_compared = status.st_size <= _BYTES_COMPARED or kind in (Kind.PYTHON, Kind.NODE)
    if status.st_nlink > 1 and is_compared and S_ISREG(status.st_mode):
        with suppress(PermissionError), open(path, "rb", buffering=0) as file:
            checksum = crc32(file.read(min(status.st_size, _BYTES_COMPARED)))
            return state + b"%o/%d/%d" % (status.st_mode, status.st_ino, checksum)
    return state + b"%d" % status.st_ctime_ns


def _listing(root: bytes, directory: bytes, kind: Kind) -> tuple[bytes, list[bytes], int]:
    """Return a directory's digest, subdirectories and size. Their times are left out: a new cache changes them."""
    skipped = _SKIPPED.union(map(os.fsencode, TOOL_CACHES.get(kind, ()))) if directory == ROOT else _SKIPPED
    rows, below = [], []
    try:
        rows.append(b"%o" % os.stat(root + b"/" + directory).st_mode)
        with os.scandir(root + b"/" + directory) as entries:
            for entry in entries:
                if entry.name in skipped:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    rows.append(b"%s/%d" % (entry.name, entry.inode()))
                    below.append(directory + b"/" + entry.name)
                else:
                    rows.append(
                        entry.name + b"/" + _file_state(entry, entry.stat(follow_symlinks=False), kind)
                    )
    except OSError as error:
        rows.append(b"/%d" % (error.errno or 0))
    return sha256(b"\0".join(sorted(rows))).digest()[:16], below, len(rows)


def _walk(root: bytes, kind: Kind) -> Scan:
    listings, children, sizes = {}, {}, Counter[bytes]()
    directories = [ROOT]
    for directory in directories:
        listings[directory], children[directory], sizes[directory] = _listing(root, directory, kind)
        directories += children[directory]
    for directory in reversed(directories[1:]):
        sizes[directory.rpartition(b"/")[0]] += sizes[directory]
    whole = sha256(b"".join(listings[directory] for directory in sorted(listings))).hexdigest()
    return Scan(whole, listings, *_divide(children, sizes))


def _divide(
    children: dict[bytes, list[bytes]], sizes: Counter[bytes]
) -> tuple[list[bytes], list[list[bytes]]]:
    """Return a scan's `top_directories` and `find_groups`. `sizes` counts all the entries below each directory."""
    top, rest = [ROOT], []
    for directory in top:
        for child in children[directory]:
            if sizes[child] * 2 > sizes[ROOT] and children[child]:
                top.append(child)
            else:
                rest.append(child)
    rest.sort(key=sizes.__getitem__)
    processes = min(_MOST_FINDS, sizes[ROOT] // _ENTRIES_PER_FIND)
    count = max(processes, len(rest) // PATHS_PER_COMMAND + 1)
    return top, [rest[start::count] for start in range(count)]


def _is_current(scan: Scan, root: Path, kind: Kind, record: Path) -> bool:
    """Return True if nothing has changed since the scan, listing only the directories that `find` suspects."""

    def are_unchanged(directories: Iterable[bytes]) -> bool:
        return all(_listing(bytes(root), path, kind)[0] == scan.listings[path] for path in directories)

    skip = [] if kind is Kind.NODE else ["__pycache__"]
    finding = in_background(partial(find_changed, root, record, scan.find_groups, skip))
    is_top_unchanged = are_unchanged(scan.top_directories)
    try:
        changed = finding.result()
    except OSError:
        return False
    suspects = {path if path in scan.listings else path.rpartition(b"/")[0] for path in changed}
    # A directory that is new to us has changed its parent, whose listing then decides.
    return is_top_unchanged and are_unchanged(suspects & scan.listings.keys())
