"""The state that a parent process hands down, and what happens to our own process, changes no verdict."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import gated, wait_for

from git_lot.cli.output import Output
from git_lot.gates.process import Cancellation, run_process
from git_lot.rules.contract import Gate
from git_lot.rules.problems import LotError


def test_an_ignored_sigchld_hides_no_failure(project, sandbox):
    project.publish(gated("exit 1"))
    project.stops("exit-status", "verify", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))


def test_no_gate_runs_in_a_host_that_ignores_sigchld(tmp_path):
    usual = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with pytest.raises(LotError, match="SIGCHLD"):
            run_process(
                ["/bin/sh"],
                tmp_path,
                {},
                Gate(run="sh"),
                tmp_path / "log",
                1,
                Cancellation(),
                sandboxed=False,
            )
    finally:
        signal.signal(signal.SIGCHLD, usual)


@pytest.mark.needs("ssh-keygen")
def test_a_gate_gets_signals_that_our_parent_ignored_or_blocked(project, sandbox):
    def deafen():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGTERM])

    body = 'for name in HUP USR1 TERM; do sh -c "kill -$name \\$\\$" && exit 1; done; exit 0'
    project.publish(gated(body, gate="timeout = 20"))
    project.passes("verify", preexec_fn=deafen)


def test_closed_standard_descriptors(project, sandbox):
    project.publish(gated("echo said; exit 1"))
    closed = project.spawn("verify", preexec_fn=lambda: os.closerange(0, 3))
    closed.communicate()
    assert closed.returncode == 1
    assert project.run("git", "lot", "show", "--log", "check").stdout == "said\n"


def test_the_stop_hook_answers_with_its_input_closed(local):
    stop = local.spawn("hook", "stop", preexec_fn=lambda: os.close(0))
    assert (*stop.communicate(), stop.returncode) == ("{}\n", "", 0)


@pytest.mark.slow
def test_time_spent_suspended_is_not_the_gates(project, tmp_path):
    """The gate prints more than a pipe holds, and so can't end while we are suspended."""
    body = f"touch {tmp_path}/began; until test -e {tmp_path}/go; do sleep 0.02; done; seq 100000"
    project.publish(gated(body, gate="timeout = 2"))
    running = project.spawn("verify")
    wait_for((tmp_path / "began").exists)
    running.send_signal(signal.SIGSTOP)
    (tmp_path / "go").touch()
    time.sleep(2.2)
    running.send_signal(signal.SIGCONT)
    assert running.communicate() and running.returncode == 0


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("stream", "args"), [("stdout", ["snapshot", "--json"]), ("stdout", ["-h"]), ("stderr", ["show", "--no"])]
)
def test_output_to_a_full_device(local, stream, args):
    with open("/dev/full", "w") as full:
        running = local.spawn(*args, **{stream: full})
    errors = running.communicate()[1]
    assert running.returncode == 4
    assert stream == "stderr" or errors.startswith("error: can't write to <stdout>: No space left")


def test_long_output_to_a_non_blocking_pipe():
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    with open(source) as reader, open(sink, "w") as writer, ThreadPoolExecutor() as pool:
        line = pool.submit(reader.readline)
        Output(writer).json(["x"] * 200_000)
        assert len(json.loads(line.result())) == 200_000
