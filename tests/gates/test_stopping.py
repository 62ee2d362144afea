"""A gate that has to stop gets TERM first, in every one of its processes, and KILL only later."""

import os
import signal

import pytest
from support import gated, processes_with, script, wait_for


@pytest.fixture
def nap():
    """A time to sleep by which this test's processes can be found."""
    return f"600.{int.from_bytes(os.urandom(4))}"


def cleaning_up(marks, nap, then):
    """A gate that dies of TERM at once, while a process of another session needs a moment and prints much."""
    worker = f"""
        trap 'seq 50000; sleep 0.2; touch {marks}/cleaned; exit' TERM
        sleep {nap} &
        touch {marks}/ready
        wait
    """
    detach = "import os; os.setsid(); os.execv('worker.sh', ['worker.sh'])"
    body = f'python3 -c "{detach}" &\nuntil [ -e {marks}/ready ]; do sleep 0.05; done\n{then}'
    return body, {"worker.sh": script(worker)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "limit", "then"),
    [
        ("output-limit", "output_limit = 1000", "yes"),
        pytest.param("timeout", "timeout = 2", "wait", marks=pytest.mark.slow),
    ],
)
def test_at_a_limit_every_process_may_clean_up(local, sandbox, tmp_path, nap, code, limit, then):
    body, files = cleaning_up(tmp_path, nap, then)
    local.commit(gated(body, gate=limit) | files)
    local.stops(code, "verify")
    assert (tmp_path / "cleaned").exists()
    assert not processes_with(nap)


def test_at_an_interrupt_every_process_may_clean_up(local, sandbox, tmp_path, nap):
    body, files = cleaning_up(tmp_path, nap, "wait")
    local.commit(gated(body) | files)
    running = local.spawn("verify")
    wait_for((tmp_path / "ready").exists)
    running.send_signal(signal.SIGINT)
    running.communicate()
    assert (tmp_path / "cleaned").exists()
    assert not processes_with(nap)


def test_a_second_interrupt_does_not_wait(local, sandbox, tmp_path, nap):
    trap = f"touch {tmp_path}/asked; sleep 3; touch {tmp_path}/cleaned"
    local.commit(gated(f"trap '{trap}' TERM; sleep {nap} & touch {tmp_path}/ready; wait"))
    running = local.spawn("verify")
    for mark in ("ready", "asked"):
        wait_for((tmp_path / mark).exists)
        running.send_signal(signal.SIGINT)
    running.communicate()
    wait_for(lambda: not processes_with(str(tmp_path / "cache")) and not processes_with(nap))
    assert not (tmp_path / "cleaned").exists()
