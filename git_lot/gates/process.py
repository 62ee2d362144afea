"""Running one command under a time limit and an output limit."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple

from git_lot.repo.tracing import traced
from git_lot.rules.contract import Gate
from git_lot.rules.problems import Code, LotError
from git_lot.rules.reports import Ending

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_TICK = 0.1  # seconds


class Ended(NamedTuple):
    ending: Ending
    exit_code: int
    seconds: float
    log: str


class _Stopwatch:
    """Counts the seconds in which this process is not suspended. Read it at least once a tick.

    While we are suspended nobody reads a gate's output or sees it end, so that time is not the gate's.
    """

    def __init__(self) -> None:
        self._seconds, self._last_read = 0.0, time.monotonic()

    def read(self) -> float:
        now = time.monotonic()
        self._seconds += min(now - self._last_read, 2 * _TICK)
        self._last_read = now
        return self._seconds


class Cancellation:
    """Wakes every running gate's thread at once."""

    def __init__(self) -> None:
        self.descriptor, self._trigger = os.pipe()
        self.is_set = False

    def set(self) -> None:
        self.is_set = True
        os.write(self._trigger, b"x")

    def clear(self) -> None:
        self.is_set = False
        os.read(self.descriptor, 1)

    def check(self) -> None:
        if self.is_set:
            raise LotError.of(Code.INTERRUPTED, "the gate was interrupted", "run the command again")

    def close(self) -> None:
        os.close(self.descriptor)
        os.close(self._trigger)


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
) -> Ended:
    """When this returns or raises, every process that the command started has ended."""
    ignored = _ignored_signals()
    # The command line resets it, but another host of this library may not.
    if signal.SIGCHLD in ignored:
        message = "this process ignores SIGCHLD, so it can't learn a gate's exit status"
        raise LotError.of(Code.SETTINGS_INVALID, message, "start it with SIGCHLD at its default")
    output, output_end = os.pipe()
    supervisor_end, our_end = os.pipe()
    if not sandboxed:
        argv = [sys.executable, "-I", "-S", str(_SUPERVISOR), str(supervisor_end), *argv]
        env = {**env, "GIT_LOT_LIBRARIES": os.pathsep.join(filter(os.path.isabs, sys.path))}
    # Without the arguments, which may hold a secret.
    step = f"gate process: {os.path.basename(gate.argv[0])}"
    with (
        traced(step),
        open(output, "rb", buffering=0),
        open(our_end, "wb") as to_supervisor,
        log.open("wb") as sink,
    ):
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output_end,
                stderr=output_end,
                pass_fds=(lock,) if sandboxed else (lock, supervisor_end),
                start_new_session=True,
                # Only when needed, since it makes the start slower.
                preexec_fn=_stop_ignoring_signals if ignored else None,
            )
        finally:
            os.close(output_end)
            os.close(supervisor_end)
        stopwatch = _Stopwatch()
        try:
            ending, digest = _copy_output(output, sink, gate, stopwatch, cancellation)
            if ending is Ending.EXITED:
                process.wait()
        finally:
            to_supervisor.close()
            if sandboxed and process.poll() is None:
                _end_sandbox(process, output)
            process.wait()
    return Ended(ending, process.returncode, stopwatch.read(), digest)


def _copy_output(
    output: int, sink: BinaryIO, gate: Gate, stopwatch: _Stopwatch, cancellation: Cancellation
) -> tuple[Ending, str]:
    """Copy until the pipe closes or a limit is reached. Return which it was, and the digest of the copy."""
    digest, room = sha256(), gate.output_limit
    watched = select.poll()
    for descriptor in (output, cancellation.descriptor):
        watched.register(descriptor, select.POLLIN)
    while stopwatch.read() < gate.timeout:
        if not watched.poll(_TICK * 1000):
            continue
        cancellation.check()
        # The sandbox or the supervisor holds the pipe until the last process is gone.
        if not (chunk := os.read(output, 1 << 16)):
            return Ending.EXITED, digest.hexdigest()
        sink.write(chunk[:room])
        digest.update(chunk[:room])
        room -= len(chunk)
        if room < 0:
            return Ending.OUTPUT_LIMIT, digest.hexdigest()
    return Ending.TIMEOUT, digest.hexdigest()


def _ignored_signals() -> list[int]:
    """Those that a child would ignore too, as under `nohup`. `Popen` resets the two that Python ignores."""
    numbers = signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}
    return [number for number in numbers if signal.getsignal(number) is signal.SIG_IGN]


def _stop_ignoring_signals() -> None:
    for number in _ignored_signals():
        signal.signal(number, signal.SIG_DFL)


def _end_sandbox(process: "subprocess.Popen[bytes]", output: int) -> None:
    """Kill the PID namespace's first process, which kills all others, and wait for the pipe to close."""
    os.killpg(process.pid, 9)
    while select.select([output], [], [], 10)[0] and os.read(output, 1 << 16):
        pass
