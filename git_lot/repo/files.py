"""Reading, writing and removing files, and checking that they are still in place."""

import errno
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from git_lot.repo.tracing import traced
from git_lot.rules.problems import Code, LotError


def content_of(path: Path | str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def parents_of(paths: Iterable[str]) -> set[str]:
    """Return every directory above the paths; "" is the root."""
    found = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in found:
            found.add(path)
    return found


def moved_or_deleted(path: Path) -> LotError:
    message = f"'{path}' was moved or deleted while this command ran"
    return LotError.of(Code.STORAGE, message, "run the command again, from where the repository is now")


def check_same_file(descriptor: int, path: Path) -> None:
    """Raise unless the path still leads to the open file or directory."""
    if not (path.exists() and os.path.samestat(os.fstat(descriptor), path.stat())):
        message = f"'{path}' was deleted or replaced while it was in use"
        raise LotError.of(Code.STORAGE, message, "run the command again")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Add the path to an error for lack of space; the system gives none when a write fails."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent, prefix="tmp") as name, writing_to(Path(name)):
        yield Path(name)


def is_full(path: Path) -> bool:
    """Return True if the file system of the path has next to no room, for data or for more files."""
    try:
        disk = os.statvfs(path)
    except OSError:
        return False
    if disk.f_flag & os.ST_RDONLY:
        return False
    # Some file systems count neither.
    lacks_blocks = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < 1_000_000
    lacks_inodes = disk.f_files > 20 and disk.f_favail < 20
    return lacks_blocks or lacks_inodes


def write_whole(path: Path, content: bytes) -> None:
    """Write atomically: readers see the old content or the new, never a part."""
    draft = path.with_name(f"{path.name}.{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with writing_to(path):
            draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Remove whatever is there, without following links."""
    if path.is_symlink() or not path.is_dir():
        if os.path.lexists(path):
            path.unlink()
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Unlike rmtree, these two programs reach any depth.
        make_accessible(path)
        with traced(f"rm -rf {path}"):
            done = subprocess.run(["rm", "-rf", path], capture_output=True, check=False)
        if done.returncode:
            raise OSError(f"can't remove '{path}': {os.fsdecode(done.stderr[-200:]).strip()}") from None


def remove_all_but(folder: Path, kept: Iterable[Path]) -> None:
    """Remove the folder, but for these paths inside it. No link is followed."""
    wanted, waiting = set(kept), [folder]
    above = {parent for path in wanted for parent in path.parents}
    for path in waiting:
        if path in above and not path.is_symlink():
            waiting += path.iterdir()
        elif path in above or path not in wanted:
            remove(path)


def make_accessible(directory: Path) -> None:
    # Gates leave read-only directories; Go's module cache is one.
    with traced(f"chmod -R {directory}"):
        subprocess.run(["chmod", "-R", "u+rwX", directory], capture_output=True, check=False)


def touch(path: Path) -> int:
    """Touch the file and return the time by the file system's own clock, which is coarser than the process's."""
    path.touch()
    return path.stat().st_mtime_ns


def stamp(path: Path) -> int:
    """Touch the file, wait for the clock to move on, and return its time. Every later change is newer."""
    moment = touch(path)
    while touch(path.with_suffix(".tick")) <= moment:
        time.sleep(0.0005)
    return moment
