"""What runs inside a Dask worker: the usual engine, on a mirror of the client's repository.

A task only holds a place, so that Dask decides who runs when and where. Once it has one, the client sends the
objects and the order by calling the functions here, and asks for news until the run is over.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from distributed import get_worker
from distributed.core import Status
from msgspec.structs import replace

from git_lot import __version__
from git_lot.gates.cache_expiry import IDLE_DAYS, expire_cache
from git_lot.gates.cluster.messages import CHUNK_BYTES, TOPIC, News, Order, Outcome, decode
from git_lot.gates.engine import Engine
from git_lot.gates.job import Job, Listener
from git_lot.gates.outside import state_for
from git_lot.gates.process import Cancellation
from git_lot.gates.reuse import ResolvedJob
from git_lot.ledger.database import encode
from git_lot.ledger.ledger import Ledger
from git_lot.repo.background import in_background
from git_lot.repo.files import remove
from git_lot.repo.mirror import Layout, Mirror, cache_root
from git_lot.rules.digests import digest
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.progress import Progress
from git_lot.rules.reports import BAD, Case

_SETTING = "programs or dependencies"
_TICK = 0.05  # seconds
_cache_root = cache(cache_root)


class _WorkerEngine(Engine):
    def states(self, job: Job, names: Sequence[str]) -> dict[str, str]:
        state_of = partial(state_for, self.repo, job)
        return {name: self.setting(job) if name == _SETTING else state_of(name) for name in names}

    def outcome(self, order: Order, listener: Listener, *, builds_anew: bool) -> Outcome:
        resolved = self._resolve(order.job)
        resolved.job, resolved.env = order.job, resolved.env | order.variables
        run = self._run_and_store(resolved, listener, builds_anew=builds_anew)
        record = self._stored.record(resolved.key)
        assert record
        record.states = {_SETTING: digest(resolved.setting)} | record.states
        return Outcome(run, record)

    def _resolve(self, job: Job) -> ResolvedJob:
        # What the contract's `env` names comes from the client alone.
        return super()._resolve(replace(job, gate=replace(job.gate, env=())))


def _mirror(project: str) -> Mirror:
    return Mirror(_cache_root() / "repositories" / f"mirror-{project}")


def _temporary(project: str, name: str) -> Path:
    """Return a path for a temporary file. What a lost client leaves there goes when the cache is next tidied."""
    return _mirror(project).cache / f"tmp{name}"


@contextmanager
def _engine(order: Order, logs: Path) -> Iterator[_WorkerEngine]:
    """Yield an engine that remembers no run: the client decides what is reused."""
    with (
        _mirror(order.project).as_repository(order.folder, order.layout) as repo,
        closing(Ledger(None, logs, Progress())) as ledger,
        closing(_WorkerEngine(repo, ledger, Progress())) as engine,
    ):
        yield engine


class _Place:
    """One run, from the moment that its task starts."""

    def __init__(self) -> None:
        self.lock, self.has_news = threading.Lock(), threading.Event()
        self.cancellation = Cancellation()
        self.running: Future[Outcome] | None = None
        self.logs: Path | None = None
        self.cases: list[Case] = []
        self.is_running = self.should_stop = False

    def run(self, order: Order, logs: Path, builds_anew: bool) -> Outcome:
        with _engine(order, logs) as engine:
            engine.cancellation = self.cancellation
            return engine.outcome(order, self._listen, builds_anew=builds_anew)

    def _listen(self, cases: Sequence[Case]) -> bool:
        with self.lock:
            self.is_running = True
            self.cases += cases
        if any(case.outcome in BAD for case in cases):
            self.has_news.set()
        return self.should_stop

    def end(self) -> None:
        """End the gate, and wait until all its processes are gone."""
        with self.lock:
            self.cancellation.set()
        wait([self.running] if self.running else [])


_places: dict[str, _Place] = {}


def _place(key: str) -> _Place:
    if place := _places.get(key):
        return place
    raise LotError.of(Code.CLUSTER_FAILED, "its task has ended", "")


def hold_place() -> None:
    """Hold a place as a Dask task, until the client gives it up or is gone, or the worker closes."""
    worker = get_worker()
    key = str(worker.get_current_task())
    place = _places[key] = _Place()
    try:
        worker.log_event(TOPIC, [key, worker.address])
        while worker.status in (Status.running, Status.paused) and not place.cancellation.wait(_TICK):
            task = worker.state.tasks.get(key)
            if task is None or task.state != "executing":
                break
    finally:
        place.end()
        del _places[key]
        if place.logs:
            remove(place.logs)


def describe(dask_worker: Any) -> list[str]:
    """Return the version and the worker's name. Clients of every version call this, so it must stay as it is."""
    return [__version__, str(dask_worker.name)]


async def answer(function: Callable[..., object], *args: object) -> tuple[str, object]:
    """Run one of the functions below, off the worker's event loop. Return its problems, or its result."""
    try:
        return "", await asyncio.wrap_future(in_background(partial(function, *args)))
    except LotError as error:
        return encode(error.problems), None
    except Exception as error:  # Dask would log it with the arguments, and so with the client's variables.
        logging.getLogger(__name__).exception("%s failed", function.__name__)
        return encode([Problem(Code.CLUSTER_FAILED, f"{type(error).__name__}: {error}", "")]), None


def on_mirror(project: str, method: Callable[..., object], *args: object) -> object:
    return method(_mirror(project), *args)


def lacking_large_files(project: str, oids: list[str]) -> list[str]:
    mirror = _mirror(project)
    return [oid for oid in oids if not mirror.has_large_file(oid)]


def append(project: str, upload: str, chunk: bytes) -> None:
    with _temporary(project, upload).open("ab") as file:
        file.write(chunk)


def add_pack(project: str, upload: str) -> None:
    mirror = _mirror(project)
    if mirror.add_pack(_temporary(project, upload)):
        with mirror.as_repository("mirror", Layout("", [], "", {})) as repo:
            expire_cache(repo, IDLE_DAYS)


def add_large_file(project: str, upload: str, oid: str) -> None:
    _mirror(project).add_large_file(_temporary(project, upload), oid)


def states(order_text: str, names: list[str]) -> str:
    order = decode(order_text, Order)
    with _engine(order, _temporary(order.project, "logs")) as engine:
        return encode(engine.states(order.job, names))


def start(key: str, order_text: str, builds_anew: bool) -> None:
    place, order = _place(key), decode(order_text, Order)
    with place.lock:
        place.cancellation.check()
        place.logs = _temporary(order.project, key)
        place.running = in_background(partial(place.run, order, place.logs, builds_anew))
        place.running.add_done_callback(lambda _: place.has_news.set())


def news(key: str, should_stop: bool, seconds: float) -> str:
    """Return the run's news after that many seconds, or as soon as a test fails or the run ends."""
    place = _place(key)
    assert place.running
    place.should_stop |= should_stop
    place.has_news.wait(seconds)
    place.has_news.clear()
    outcome = place.running.result() if place.running.done() else None
    with place.lock:
        cases, place.cases = place.cases, []
    return encode(News(place.is_running, cases, outcome))


def read_log(key: str, name: str, offset: int) -> bytes:
    logs = _place(key).logs
    assert logs
    with (logs / name).open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK_BYTES)


def leave(key: str) -> None:
    _place(key).end()
