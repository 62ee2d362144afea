"""Runs one command under a time limit and an output limit."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from threading import Event
from typing import Any, BinaryIO, NamedTuple

from git_lot.gates import supervisor
from git_lot.repo.tracing import traced
from git_lot.rules.contract import Gate
from git_lot.rules.problems import Code, LotError
from git_lot.rules.reports import Ending

_TICK = 0.05  # seconds between looks at a running gate


class Ended(NamedTuple):
    ending: Ending
    exit_code: int
    seconds: float
    log: str  # a digest of the output

    @property
    def has_failed(self) -> bool:
        return bool(self.exit_code) or self.ending is not Ending.EXITED


class _Stopwatch:
    """Counts the seconds in which this process is not suspended. Read it at least once a tick.

    While we are suspended nobody reads a gate's output or sees it end, so that time is not the gate's.
    """

    def __init__(self) -> None:
        self._seconds, self._last_read = 0.0, time.monotonic()

    def read(self) -> float:
        now = time.monotonic()
        self._seconds += min(now - self._last_read, 4 * _TICK)
        self._last_read = now
        return self._seconds


class Cancellation(Event):
    """Set it to end every running gate."""

    def check(self) -> None:
        if self.is_set():
            raise LotError.of(Code.INTERRUPTED, "the gate was interrupted", "run the command again")


class ProcessTree:
    """A command and all that it starts, held together by the sandbox or else by the supervisor."""

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], lock: int, *, sandboxed: bool, **options: Any
    ) -> None:
        """Start the command. `options` are those of `Popen`."""
        self._sandboxed = sandboxed
        supervisor_end, self._to_supervisor = os.pipe()
        if not sandboxed:
            argv = [sys.executable, "-I", "-S", supervisor.__file__, str(supervisor_end), *argv]
            env = {**env, "GIT_LOT_LIBRARIES": os.pathsep.join(filter(os.path.isabs, sys.path))}
        inherited = (lock,) if sandboxed else (lock, supervisor_end)
        try:
            self.process = subprocess.Popen(argv, env=env, pass_fds=inherited, **options)
        except BaseException:
            os.close(self._to_supervisor)
            raise
        finally:
            os.close(supervisor_end)

    def end(self, pause: Callable[[float], object] = time.sleep) -> None:
        """Send TERM to what still runs, and KILL after a few seconds. `pause` lets that many seconds pass."""
        try:
            if self.process.poll() is None:
                (self._end_sandbox if self._sandboxed else self._end_supervisor)(pause)
        finally:
            os.close(self._to_supervisor)
            if self._sandboxed:
                self.process.kill()  # The PID namespace dies with it.
            self.process.wait()

    def _end_supervisor(self, pause: Callable[[float], object]) -> None:
        with suppress(BrokenPipeError):
            os.write(self._to_supervisor, b"x")
        deadline = time.monotonic() + supervisor.GRACE
        while self.process.poll() is None and time.monotonic() < deadline:
            pause(supervisor.POLL)

    def _end_sandbox(self, pause: Callable[[float], object]) -> None:
        import psutil  # Slow to load, and most gates end by themselves.

        # bubblewrap would leave with the gate's first process, and cut short those that still clean up.
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        first_processes = psutil.Process(pid).children()  # of the PID namespace, so at most one

        def members() -> list[int]:
            with suppress(psutil.Error):
                return [member.pid for first in first_processes for member in first.children(recursive=True)]
            return []

        supervisor.send_to_all(members(), pid if os.getpgid(pid) == pid else None, signal.SIGTERM)
        deadline = time.monotonic() + supervisor.GRACE
        while members() and time.monotonic() < deadline:
            pause(supervisor.POLL)
        for first in first_processes:
            with suppress(psutil.Error):
                first.kill()


class _Log:
    """A copy of a gate's output, up to its limit."""

    def __init__(self, pipe: int, file: BinaryIO, limit: int) -> None:
        self._pipe, self._file, self.room, self.digest = pipe, file, limit, sha256()
        self._poller = select.poll()
        self._poller.register(pipe, select.POLLIN)

    def copy_for(self, seconds: float) -> bool:
        """Copy what has come, and what comes in that time. Return False once the pipe is closed."""
        deadline = time.monotonic() + seconds
        while self._poller.poll(max(deadline - time.monotonic(), 0) * 1000):
            if not (chunk := os.read(self._pipe, 1 << 16)):
                return False
            kept = chunk[: max(self.room, 0)]
            self._file.write(kept)
            self._file.flush()
            self.digest.update(kept)
            self.room -= len(chunk)
            if time.monotonic() > deadline:
                break
        return True


def run_process(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    gate: Gate,
    log: Path,
    lock: int,
    cancellation: Cancellation,
    *,
    sandboxed: bool,
    follow: Callable[[], None] | None = None,
) -> Ended:
    """Run the command, and call `follow` several times a second meanwhile.

    When this returns or raises, every process that the command started has ended.
    """
    ignored = _ignored_signals()
    # The command line resets it, but another host of this library may not.
    if signal.SIGCHLD in ignored:
        message = "this process ignores SIGCHLD, so it can't learn a gate's exit status"
        raise LotError.of(Code.SETTINGS_INVALID, message, "start it with SIGCHLD at its default")
    output, output_end = os.pipe()
    # Without the arguments, which may hold a secret.
    step = f"gate process: {os.path.basename(gate.argv[0])}"
    with traced(step), open(output, "rb", buffering=0), log.open("wb") as file:
        try:
            tree = ProcessTree(
                argv,
                env,
                lock,
                sandboxed=sandboxed,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output_end,
                stderr=output_end,
                start_new_session=True,
                # Only when needed, since it makes the start slower.
                preexec_fn=_stop_ignoring_signals if ignored else None,
            )
        finally:
            os.close(output_end)
        copy, stopwatch = _Log(output, file, gate.output_limit), _Stopwatch()
        try:
            ending = _copy_output(copy, tree, gate, stopwatch, cancellation, follow)
            if ending is Ending.EXITED:
                tree.process.wait()
        finally:
            # A process that cleans up may print, and must not wait for a reader.
            tree.end(copy.copy_for)
            # The pipe closes when a sandbox's last process is gone. The supervisor has ended all that it found.
            copy.copy_for(10 if sandboxed else 2 * _TICK)
    return Ended(ending, tree.process.returncode, stopwatch.read(), copy.digest.hexdigest())


def _copy_output(
    log: _Log,
    tree: ProcessTree,
    gate: Gate,
    stopwatch: _Stopwatch,
    cancellation: Cancellation,
    follow: Callable[[], None] | None,
) -> Ending:
    """Copy until the command ends or a limit is reached, and return which it was."""
    while stopwatch.read() < gate.timeout:
        # A process that the supervisor could not find may hold the pipe for ever.
        has_ended = tree.process.poll() is not None
        has_ended |= not log.copy_for(_TICK)
        cancellation.check()
        if log.room < 0:
            return Ending.OUTPUT_LIMIT
        if has_ended:
            return Ending.EXITED
        if follow:
            follow()
    return Ending.TIMEOUT


def _ignored_signals() -> list[int]:
    """Return the signals that a child would ignore too, as under `nohup`. `Popen` resets Python's own two."""
    numbers = signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}
    return [number for number in numbers if signal.getsignal(number) is signal.SIG_IGN]


def _stop_ignoring_signals() -> None:
    for number in _ignored_signals():
        signal.signal(number, signal.SIG_DFL)
