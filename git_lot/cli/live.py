"""Progress on standard error: live on a terminal, and elsewhere one line for work that takes long."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from git_lot.cli.output import Output, plain
from git_lot.repo.locks import report_waits_to
from git_lot.rules.progress import Progress
from git_lot.rules.stacks import split_stack

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text


class LiveProgress(Progress):
    def __init__(self, output: Output) -> None:
        self._output = output
        self._failures: dict[str, str] = {}
        self._states: dict[str, str] = {}
        # Quick work shows nothing, and so never pays for rich.
        self._delay = 0.3 if output.is_terminal else 3
        self._active: dict[object, tuple[str, float]] = {}
        self._lock = threading.RLock()
        self._live: Live | None = None
        self._said: set[str] = set()
        report_waits_to(self.note)

    def note(self, text: str) -> None:
        with self._lock:
            if text not in self._said:
                self._said.add(text)
                self._output.notes([text])

    def failure(self, what: str, detail: str) -> None:
        """Name the failure. Only the live rows, which vanish, give a detail that the verdict will give too."""
        heading, reason = f"✗ '{what[:300]}' failed", split_stack(detail)[0].partition("\n")[0]
        if self._output.is_terminal:
            self._failures[heading] = reason
        else:
            self._say_once(heading)

    def _say_once(self, line: str) -> None:
        with self._lock:
            if line not in self._said:
                self._said.add(line)
                self._output.line(line)

    def state(self, activity: str, text: str) -> None:
        self._states[activity] = text

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        timer = threading.Timer(self._delay, lambda: self._show(timer))
        timer.daemon = True
        with self._lock:
            self._active[timer] = text, time.monotonic()
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            with self._lock:
                del self._active[timer]
                self._states.pop(text, None)
                if not self._active:
                    self.close()

    def _show(self, key: object) -> None:
        with self._lock:
            if key not in self._active or self._live:
                return
            if not self._output.is_terminal:
                self._say_once(f"... {self._active[key][0]}")
                return
            from rich.live import Live

            self._live = Live(
                console=self._output.console,
                get_renderable=self._rows,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
                refresh_per_second=10,
            )
            self._live.start(refresh=True)

    def _rows(self) -> "Text":
        from rich.text import Text

        now = time.monotonic()
        frame = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(now * 10) % 10]
        rows = [
            f"  {frame} {plain(text)}  {now - began:.0f}s  {self._states.get(text, '')}".rstrip()
            for text, began in list(self._active.values())
        ]
        failures = [plain(f"  {heading}  {reason}") for heading, reason in list(self._failures.items())]
        return Text("\n".join(failures + rows), no_wrap=True, overflow="ellipsis")

    def close(self) -> None:
        with self._lock:
            if self._live:
                self._live.stop()
                self._live = None
