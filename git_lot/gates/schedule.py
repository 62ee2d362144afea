"""Gates side by side, in the order that `after` and `exclusive` ask for."""

import os
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue

from git_lot.gates.process import Cancellation
from git_lot.repo.background import in_background
from git_lot.rules.contract import Gate


def _may_start(
    gate: Gate, gates: Mapping[str, Gate], running: Collection[str], ended: Collection[str]
) -> bool:
    if any(other in gates and other not in ended for other in gate.after):
        return False
    if running and (gate.exclusive or any(gates[other].exclusive for other in running)):
        return False
    return len(running) < max(4, os.cpu_count() or 1)


def run_side_by_side(
    gates: Mapping[str, Gate], judge: Callable[[str], bool], cancellation: Cancellation
) -> list[str]:
    """Call `judge` for each gate, and return those that were left out because one before them failed."""
    waiting, left_out = dict(gates), []
    running: dict[str, Future[bool]] = {}
    passed: dict[str, bool] = {}
    ended: SimpleQueue[str] = SimpleQueue()

    def work(name: str) -> bool:
        try:
            return judge(name)
        finally:
            ended.put(name)

    try:
        while waiting or running:
            for name, gate in list(waiting.items()):
                if any(passed.get(other) is False for other in gate.after):
                    del waiting[name]
                    passed[name] = False
                    left_out.append(name)
                elif _may_start(gate, gates, running, passed):
                    del waiting[name]
                    running[name] = in_background(partial(work, name))
            if running:
                name = ended.get()
                passed[name] = running.pop(name).result()
    except BaseException:
        cancellation.set()
        wait(running.values())
        cancellation.clear()
        raise
    return left_out
