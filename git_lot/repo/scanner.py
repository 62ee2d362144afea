"""Finding changed files with libgit2, which compares times in nanoseconds where git compares seconds.

Importing pygit2 is about a fifth of a warm `verify`, so a command may fork a process to do it on another
core. This module is loaded before that, and so imports next to nothing.
"""

import _socket  # `socket` is slow to import
import marshal
import os
import sys

from git_lot.repo.tracing import traced

_children: list[int] = []
_channels: list[_socket.socket] = []


def _load_pygit2() -> None:
    import pygit2
    from pygit2.enums import ConfigLevel, Option

    pygit2.option(Option.SET_OWNER_VALIDATION, False)  # Git has decided that already.
    for level in (ConfigLevel.SYSTEM, ConfigLevel.XDG, ConfigLevel.GLOBAL):
        pygit2.option(Option.SET_SEARCH_PATH, level, "")


def _scan(git_dir: str, keep: list[object]) -> set[str] | None:
    """Return the changed paths. The index goes in `keep`, since freeing a large one would delay the answer."""
    import pygit2
    from pygit2.enums import DiffOption, RepositoryOpenFlag

    flags = DiffOption.IGNORE_SUBMODULES | DiffOption.UPDATE_INDEX | DiffOption.SKIP_BINARY_CHECK
    try:
        keep.append(index := pygit2.Repository(git_dir, RepositoryOpenFlag.NO_SEARCH).index)
        return {os.fsdecode(delta.old_file.raw_path) for delta in index.diff_to_workdir(flags).deltas}
    except (pygit2.GitError, OSError, KeyError, ValueError):
        return None


def fork() -> None:
    """Fork a process that loads pygit2, serves one scan, and ends with us. Call it before any thread starts."""
    ours, theirs = _socket.socketpair()
    if child := os.fork():
        theirs.close()
        _children.append(child)
        _channels.append(ours)
        return
    try:
        ours.close()
        for descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        _load_pygit2()
        # The scratch index's lock comes with the request, so that it is held even if the parent is killed.
        if git_dir := theirs.recvmsg(1 << 16, _socket.CMSG_SPACE(4))[0]:
            unfreed: list[object] = []
            theirs.sendall(marshal.dumps(_scan(os.fsdecode(git_dir), unfreed)))
            theirs.shutdown(_socket.SHUT_WR)
    finally:
        os._exit(0)


def dismiss() -> None:
    """End the forked process, which has either done its scan or was asked for none."""
    for child in _children:
        os.kill(child, 9)
        os.waitpid(child, 0)


@traced("snapshot: find changed files")
def changed_paths(git_dir: str, lock: int) -> set[str] | None:
    """Return the indexed paths whose file is gone or may differ, or None if the index can't be used."""
    if not _channels:
        _load_pygit2()
        return _scan(git_dir, [])
    channel = _channels.pop()
    try:
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, lock.to_bytes(4, sys.byteorder))
        channel.sendmsg([os.fsencode(git_dir)], [rights])
        found: set[str] | None = marshal.loads(b"".join(iter(lambda: channel.recv(1 << 20), b"")))
    except (OSError, EOFError, ValueError):
        return None
    finally:
        channel.close()
    return found
