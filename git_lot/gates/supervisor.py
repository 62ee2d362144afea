"""Runs a gate where there is no sandbox, and ends its whole process tree: `supervisor.py FD ARGV...`.

It is a process of its own so that it outlives a killed `git lot`. FD is a pipe from `git lot`; when that
closes, the gate is ended.
"""

import os
import select
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36
_MARK = "GIT_LOT_GATE"


def _adopt_orphans() -> bool:
    if sys.platform != "linux":
        return False
    import ctypes

    return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _end_survivors(mark: str, adopts: bool) -> None:
    """End processes that left the group. Where orphans can't be adopted, find them by a variable."""
    from contextlib import suppress

    sys.path += os.environ["GIT_LOT_LIBRARIES"].split(os.pathsep)
    import psutil

    for _ in range(1000):
        survivors = psutil.Process().children(recursive=True)
        if not adopts:
            survivors += [
                p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get(_MARK) == mark
            ]
        if not survivors:
            return
        for survivor in survivors:
            with suppress(psutil.Error):
                survivor.kill()
        select.select([], [], [], 0.005)
        _has_children()


def _wait(gate: int, parent_pipe: int, signals: int) -> int | None:
    """The gate's wait status, or None if the parent or a signal asks to end it first."""
    while parent_pipe not in select.select([parent_pipe, signals], [], [])[0]:
        if set(os.read(signals, 1024)) - {signal.SIGCHLD}:
            return None
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == gate:
                return ended[1]
    return None


def main(parent_pipe: int, argv: list[str]) -> int:
    adopts = _adopt_orphans()
    mark = os.urandom(8).hex()
    os.set_inheritable(parent_pipe, False)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    env = {name: value for name, value in os.environ.items() if name != "GIT_LOT_LIBRARIES"} | {_MARK: mark}
    try:
        defaults = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT)
        gate = os.posix_spawn(argv[0], argv, env, setpgroup=0, setsigdef=defaults)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        return 127
    status = _wait(gate, parent_pipe, woken)
    try:  # noqa: SIM105
        os.killpg(gate, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass
    if status is None:
        status = os.waitpid(gate, 0)[1]
    if _has_children() or not adopts:
        _end_survivors(mark, adopts)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
