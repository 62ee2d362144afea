"""Finding what changed below a directory, by change time."""

import os
import re
import stat
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from git_lot.repo.background import in_background
from git_lot.repo.tracing import traced

PATHS_PER_COMMAND = 1000  # well within every system's limit on a command line
_SPLIT_PROCESSES = 6


def system_path() -> str:
    """Return a PATH on which the system's own programs come before those of any environment."""
    return os.pathsep.join((os.defpath, *os.get_exec_path()))


def find_changed(
    root: Path,
    mark: Path,
    groups: Iterable[Sequence[str | bytes]],
    skip: Collection[str],
    read_mark: Path | None = None,
) -> list[bytes]:
    """Return the paths whose inode changed after `mark` was modified, running one `find` for each group.

    Paths start with ".". `skip` holds such paths, or bare names to skip everywhere. Raises OSError.
    With `read_mark`, also the files that were read after that was modified.
    """
    # Only GNU's `find` knows this option. BusyBox's has no `-cnewer`, and some BSDs' compare whole seconds.
    expression: list[str | Path] = ["-nowarn"]
    for path in skip:
        escaped = re.sub(r"[\\*?\[]", r"\\\g<0>", path)
        expression += ["-path" if "/" in path else "-name", escaped, "-prune", "-o"]
    expression += ["-cnewer", mark, "-print0"]
    if read_mark:
        expression += ["-o", "-type", "f", "-anewer", read_mark, "-print0"]

    def find(starts: Sequence[str | bytes]) -> list[bytes]:
        with traced(f"find changed files in {root}"):
            env = {"PATH": system_path()}
            with suppress(OSError, subprocess.CalledProcessError):
                done = subprocess.run(
                    ["find", *starts, *expression], cwd=root, env=env, capture_output=True, check=True
                )
                return done.stdout.split(b"\0")[:-1]
            return list(_walk(root, starts, skip, mark, read_mark))

    tasks = [in_background(partial(find, group)) for group in groups if group]
    return [path for task in tasks for path in task.result()]


def _walk(
    root: Path, starts: Sequence[str | bytes], skip: Collection[str], mark: Path, read_mark: Path | None
) -> Iterator[bytes]:
    """Yield what GNU's `find` would print, on systems that have another `find`."""
    skipped, prefix = set(map(os.fsencode, skip)), bytes(root) + b"/"
    changed_after = mark.stat().st_mtime_ns
    read_after = read_mark.stat().st_mtime_ns if read_mark else float("inf")
    waiting = list(map(os.fsencode, starts))
    while waiting:
        path = waiting.pop()
        if path in skipped or path.rpartition(b"/")[2] in skipped:
            continue
        status = os.lstat(prefix + path)
        was_read = stat.S_ISREG(status.st_mode) and status.st_atime_ns > read_after
        if status.st_ctime_ns > changed_after or was_read:
            yield path
        if stat.S_ISDIR(status.st_mode):
            waiting += [path + b"/" + name for name in os.listdir(prefix + path)]


def changed_since(
    root: Path, mark: Path, skip: Iterable[str], split: Iterable[str] = (), read_mark: Path | None = None
) -> list[str]:
    """Run `find_changed` on all of `root`, and return paths from there; the root itself is "".

    The `split` directories are searched side by side.
    """
    skipped, apart = [f"./{path}" for path in skip], {f"./{name}" for name in split}
    if not apart:
        return [os.fsdecode(path[2:]) for path in find_changed(root, mark, [["."]], skipped, read_mark)]
    names = {f"./{name}" for name in os.listdir(root)}.difference(skipped)
    directories, rest = sorted(names & apart), sorted(names - apart)
    groups = [directories[start::_SPLIT_PROCESSES] for start in range(_SPLIT_PROCESSES)]
    groups += [rest[start : start + PATHS_PER_COMMAND] for start in range(0, len(rest), PATHS_PER_COMMAND)]
    nested = [path for path in skipped if path.count("/") > 1]
    return ["", *(os.fsdecode(path[2:]) for path in find_changed(root, mark, groups, nested, read_mark))]
