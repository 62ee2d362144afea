"""The client's line to a Dask scheduler: which workers may be used, getting a place on one, and calling it."""

import asyncio
import logging
import os
import time
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import distributed
from distributed.comm.core import CommClosedError
from distributed.versions import VersionMismatchWarning
from msgspec.structs import replace

from git_lot import __version__
from git_lot.gates.cluster import worker as remote
from git_lot.gates.cluster.addresses import cluster_failed, is_private
from git_lot.gates.cluster.messages import TOPIC, decode
from git_lot.gates.process import Cancellation
from git_lot.repo.background import in_background
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.progress import Progress

# Seconds: to connect or for a worker to join, for an answer, and between two looks at who the workers are.
_PATIENCE, _SILENCE, _LOOK_AGAIN = 10, 120, 2
_TICK = 0.05


class WorkerLost(Exception):
    """A worker died, fell silent or broke down, which says nothing about the gate."""


class Worker(NamedTuple):
    address: str
    name: str
    threads: int
    refusal: str  # why it may not be used


def _reason(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {error}".removesuffix(": ")


class Connection:
    def __init__(self, address: str, progress: Progress, cancellation: Cancellation) -> None:
        self.address, self._progress, self._cancellation = address, progress, cancellation
        self._workers: dict[str, Worker | None] = {}
        self._empty_since: float | None = None
        self._starts: dict[str, Future[str]] = {}  # by task: the address of the worker that started it
        # Dask would print tracebacks, and all that matters in them comes back as an error.
        logging.disable()
        warnings.simplefilter("ignore", VersionMismatchWarning)
        self._client: Any = self._connect()
        self._client.subscribe_topic(TOPIC, self._note_start)

    def _connect(self) -> Any:
        dask: Any = distributed  # It has few types.
        security = dask.Security()
        if self.address.startswith("tls:") and not (security.tls_ca_file and security.tls_client_cert):
            names = "distributed.comm.tls.ca-file, .client.cert and .client.key"
            message = f"'{self.address}' needs certificates, and Dask's config names none"
            raise cluster_failed(message, f"set each of {names}, with: dask config set")
        try:
            return dask.Client(
                self.address, timeout=_PATIENCE, security=security, set_as_default=False, name="git-lot"
            )
        except Exception as error:
            message = f"the scheduler at '{self.address}' can't be reached: {_reason(error)}"
            raise cluster_failed(message, "check its address and certificates, and that it runs") from None

    def close(self) -> None:
        with suppress(Exception):  # The scheduler drops the tasks of a client that is gone.
            self._client.close(timeout=2)

    def _note_start(self, event: tuple[float, list[str]]) -> None:
        key, address = event[1]
        if started := self._starts.pop(key, None):
            started.set_result(address)

    def _ask(
        self, method: Any, *args: object, seconds: float, is_last: bool = False, **options: object
    ) -> Any:
        """Return the result of a method of Dask's client, or raise `WorkerLost`.

        A cancellation interrupts it, unless it `is_last`.
        """

        async def ask() -> Any:
            return await method(*args, asynchronous=True, callback_timeout=seconds, **options)

        self._check_connection()
        asking = asyncio.run_coroutine_threadsafe(ask(), self._client.loop.asyncio_loop)
        try:
            while not wait([asking], _TICK).done:
                if not is_last:
                    self._cancellation.check()
                self._check_connection()
        finally:
            asking.cancel()
        try:
            return asking.result()
        except CommClosedError:
            raise WorkerLost("the connection has closed") from None
        except Exception as error:
            raise WorkerLost(_reason(error)) from None

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise WorkerLost("the connection to the scheduler has closed")

    def call(
        self, worker: Worker, function: Callable[..., object], *args: object, is_last: bool = False
    ) -> Any:
        """Run a function of `worker.py` on the worker, and return its result or raise its problems.

        One that `is_last` cleans up, and is given only a short time.
        """
        run, seconds, address = self._client.run, _PATIENCE if is_last else _SILENCE, worker.address
        answers = self._ask(
            run, remote.answer, function, *args, seconds=seconds, is_last=is_last, workers=[address]
        )
        problems_text, result = answers[address]
        if not problems_text:
            return result
        problems = decode(problems_text, list[Problem])
        if problems[0].code in (Code.INTERRUPTED, Code.CLUSTER_FAILED):
            raise WorkerLost(problems[0].message)
        raise LotError(*(_on(worker, problem) for problem in problems))

    def usable_workers(self) -> list[Worker]:
        """Return the workers that may be used, at least one. A worker that has just died gets time to come back."""
        while not (workers := self._present_workers()):
            since = self._empty_since = self._empty_since or time.monotonic()
            if time.monotonic() > since + _PATIENCE:
                message = f"the cluster at '{self.address}' has no worker"
                raise cluster_failed(message, f"start one (dask worker {self.address} --nthreads 1)")
            time.sleep(5 * _TICK)
        self._empty_since = None
        if all(worker.refusal for worker in workers):
            message = f"no worker can be used: '{workers[0].name}' {workers[0].refusal}"
            raise cluster_failed(message, f"start them anew, with git-lot {__version__} installed")
        return [worker for worker in workers if not worker.refusal]

    def _present_workers(self) -> list[Worker]:
        try:
            threads = self._ask(self._client.nthreads, seconds=_SILENCE)
        except WorkerLost as error:
            message = f"the scheduler at '{self.address}' does not answer: {error}"
            raise cluster_failed(message, "check that it runs") from None
        new = [address for address in threads if address not in self._workers]
        # Each on its own, so that one that is silent does not hide the others.
        asked = {address: in_background(partial(self._meet, address, threads[address])) for address in new}
        self._workers |= {address: future.result() for address, future in asked.items()}
        return list(filter(None, map(self._workers.get, sorted(threads))))

    def _meet(self, address: str, threads: int) -> Worker | None:
        """Ask a new worker for its name and version. Return None if it does not answer."""
        describe = partial(self._client.run, remote.describe, workers=[address], on_error="return")
        try:
            answer = self._ask(describe, seconds=3 * _PATIENCE)[address]
        except WorkerLost:
            return None
        if isinstance(answer, OSError):
            return None
        version, name = ("", address) if isinstance(answer, Exception) else answer
        refusal = ""
        if isinstance(answer, Exception):
            refusal = f"can't run git-lot {__version__}: {_reason(answer)}"
        elif version != __version__:
            refusal = f"has git-lot {version}, and this is {__version__}"
        elif not is_private(address):
            refusal = "does not listen on loopback, and has no TLS"
        if refusal:
            self._progress.note(f"the worker '{name}' is not used: it {refusal}")
        return Worker(address, name, threads, refusal)

    @contextmanager
    def place(self, avoided: Collection[Worker]) -> Iterator[tuple[Worker, str]]:
        """Wait for a place to run a gate, and yield its worker and its key. Leaving the block ends the gate."""
        worker = None
        while worker is None:
            key, workers = f"gate-{os.urandom(12).hex()}", self._allowed(avoided)
            started = self._starts[key] = Future[str]()
            task = self._client.submit(remote.hold_place, key=key, workers=sorted(workers))
            try:
                if self._wait_for_start(task, started, workers, avoided):
                    worker = workers[started.result()]
                    yield worker, key
            finally:
                if worker:
                    with suppress(WorkerLost):
                        self.call(worker, remote.leave, key, is_last=True)
                self._starts.pop(key, None)
                task.release()

    def _allowed(self, avoided: Collection[Worker]) -> dict[str, Worker]:
        usable = self.usable_workers()
        preferred = [worker for worker in usable if worker not in avoided]
        return {worker.address: worker for worker in preferred or usable}

    def _wait_for_start(
        self, task: Any, started: Future[str], workers: dict[str, Worker], avoided: Collection[Worker]
    ) -> bool:
        """Return True once the task has started, or False if workers have come or gone, so it must name others."""
        look_at = time.monotonic() + _LOOK_AGAIN
        while not wait([started], _TICK).done:
            self._cancellation.check()
            if task.status == "error":
                raise WorkerLost(_reason(task.exception()))
            if task.done():
                raise WorkerLost("its task was dropped")
            if time.monotonic() > look_at:
                if self._allowed(avoided) != workers:
                    return False
                look_at = time.monotonic() + _LOOK_AGAIN
        return True


def _on(worker: Worker, problem: Problem) -> Problem:
    message = f"on the worker '{worker.name}': {problem.message}"
    return replace(problem, message=message, hint=f"there, {problem.hint}")
