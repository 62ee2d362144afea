"""Runs work side by side, and confirms alone a failure that had company."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from threading import Event
from typing import Any, Generic, Self, TypeVar

from git_lot.gates.process import Cancellation

T = TypeVar("T")


class PoolWork(Generic[T]):
    """Work that a pool has taken."""

    def __init__(self, future: Future[T], stop: Event) -> None:
        self.future, self._stop = future, stop

    def result(self) -> T:
        return self.future.result()

    def is_over(self) -> bool:
        return self.future.done()

    def drop(self) -> None:
        """Tell it that its result is not needed. A run that has begun is never signalled for that."""
        self._stop.set()
        self.future.cancel()


def wait_for_any(started: Iterable[PoolWork[T]], seconds: float | None = None) -> None:
    wait([item.future for item in started], seconds, FIRST_COMPLETED)


class Pool:
    """At most `size` pieces of work run at once, and the others wait in order.

    Only the thread that made it may use it. Leaving its `with` block drops all work, and waits for it to end.
    """

    def __init__(self, size: int, cancellation: Cancellation) -> None:
        self.size, self._cancellation = size, cancellation
        self._threads = ThreadPoolExecutor(size)
        self._started: list[PoolWork[Any]] = []

    def start(self, work: Callable[[Event], T]) -> PoolWork[T]:
        """Queue the work. It is given an event that is set once it is dropped."""
        stop = Event()
        self._started.append(PoolWork(self._threads.submit(work, stop), stop))
        return self._started[-1]

    def is_idle(self) -> bool:
        self._started = [item for item in self._started if not item.is_over()]
        return not self._started

    def wait_until_idle(self) -> None:
        if not self.is_idle():
            wait([item.future for item in self._started])

    def confirm_alone(self, result: T, is_good: Callable[[T], bool], again: Callable[[], T]) -> T:
        """Return a result that was reached beside other runs if it is good, and else what `again` gives alone.

        Runs that share a port or a database can fail each other, so such a failure says nothing of the work.
        """
        if is_good(result):
            return result
        self.wait_until_idle()
        return again()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for item in self._started:
            item.drop()
        try:
            if error is None or isinstance(error, Exception):
                self.wait_until_idle()
        finally:
            if not self.is_idle():  # The user has interrupted us, now or while we waited.
                self._cancellation.set()
            self._threads.shutdown()
