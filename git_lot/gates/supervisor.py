"""Runs a gate where there is no sandbox, and ends its whole process tree: `supervisor.py FD ARGV...`.

It is a process of its own so that it outlives a killed `git lot`. FD is a pipe from `git lot`. A byte on it
asks for TERM, and KILL a few seconds later; when it closes, the gate is killed at once.
"""

import os
import select
import signal
import sys
import time

GRACE = 5  # seconds between TERM and KILL
POLL = 0.02  # seconds between looks at what is left
_PR_SET_CHILD_SUBREAPER = 36
_MARK = "GIT_LOT_GATE"


def _adopt_orphans() -> bool:
    """Become the parent of every orphan below this process. Return False where the system can't do that."""
    if sys.platform != "linux":
        return False
    import ctypes

    return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _has_children() -> bool:
    """Collect the children that have ended, and return True if any other is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _send(pid: int, number: int) -> None:
    try:  # noqa: SIM105 (contextlib would slow every start)
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        pass


def send_to_all(processes: list[int], group: int | None, number: int) -> None:
    """Send a signal once to each process. The group gets it as a whole, so that a new member is not missed."""
    outside = []
    for pid in processes:
        try:
            if os.getpgid(pid) != group:
                outside.append(pid)
        except ProcessLookupError:
            continue
    for pid in [-group, *outside] if group else outside:
        _send(pid, number)


def _survivors(mark: str, adopts: bool) -> list[int]:
    """Return the gate's processes that still run, also those that left its group."""
    if not _has_children() and adopts:
        return []
    if libraries := os.environ.pop("GIT_LOT_LIBRARIES", ""):
        sys.path += libraries.split(os.pathsep)
    import psutil

    found = [process.pid for process in psutil.Process().children(recursive=True)]
    return found if adopts else list({*found, *_orphans(mark)})


def _orphans(mark: str) -> list[int]:
    """Return the processes in our session, left behind in the gate's directory, or with its mark.

    Any one sign will do, since a daemon leaves the session, and macOS hides some programs' variables.
    """
    import psutil

    ours, found = psutil.Process().as_dict(["create_time", "cwd"]), []
    directory = f"{ours['cwd'] or os.devnull}/"
    for process in psutil.process_iter(["create_time"]):
        if process.pid == os.getpid() or (process.info["create_time"] or 0) < ours["create_time"]:
            continue
        try:
            facts = process.as_dict(["status", "ppid", "cwd", "environ"])
            is_in_session = os.getsid(process.pid) == os.getpid()
            is_left_behind = facts["ppid"] == 1 and f"{facts['cwd']}/".startswith(directory)
            is_marked = (facts["environ"] or {}).get(_MARK) == mark
            if facts["status"] != psutil.STATUS_ZOMBIE and (is_in_session or is_left_behind or is_marked):
                found += [process, *process.children(recursive=True)]
        except (psutil.Error, OSError):
            continue
    return [process.pid for process in found]


def _ask_to_end(group: int | None, mark: str, adopts: bool, parent_pipe: int) -> None:
    """Send TERM, and wait until all have ended, the time is up or the parent has gone."""
    if select.select([parent_pipe], [], [], 0)[0]:
        os.read(parent_pipe, 1)  # With the request taken, the pipe is readable again only once it closes.
    send_to_all(_survivors(mark, adopts), group, signal.SIGTERM)
    deadline = time.monotonic() + GRACE
    while _survivors(mark, adopts) and time.monotonic() < deadline:
        if select.select([parent_pipe], [], [], POLL)[0] and not os.read(parent_pipe, 1):
            return


def _kill_all(group: int | None, mark: str, adopts: bool) -> None:
    if group:
        _send(-group, signal.SIGKILL)
    for _ in range(1000):
        survivors = _survivors(mark, adopts)
        if not survivors:
            return
        for pid in survivors:
            _send(pid, signal.SIGKILL)
        time.sleep(0.005)


def _wait(gate: int, parent_pipe: int, signals: int) -> int | None:
    """Return the gate's wait status, or None if the parent or a signal asks to end it first."""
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
    defaults = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT)
    # In the user's session, the gate stays in the process group that has the terminal.
    is_detached = os.getsid(0) == os.getpid()
    try:
        gate = os.posix_spawn(
            argv[0], argv, env, setpgroup=0 if is_detached else os.getpgrp(), setsigdef=defaults
        )
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        return 127
    group = gate if is_detached else None
    status = _wait(gate, parent_pipe, woken)
    if status is None:
        _ask_to_end(group, mark, adopts, parent_pipe)
    _kill_all(group, mark, adopts)
    if status is None:
        return 128 + signal.SIGTERM
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
