"""Ending a gate's processes where orphans go to process 1, as on macOS."""

import os
import sys

import pytest
from support import processes_with, wait_for

from git_lot.gates import supervisor
from git_lot.gates.process import Cancellation, run_process
from git_lot.rules.contract import Gate
from git_lot.rules.reports import Ending

NAP = f"60.0{os.getpid()}"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs Python code as a gate, under a supervisor that takes this system for macOS."""
    program = tmp_path / "supervisor.py"
    program.write_text(
        f"import runpy, sys\nloaded = runpy.run_path({supervisor.__file__!r})\nmain = loaded['main']\n"
        "main.__globals__['_adopt_orphans'] = lambda: False\nsys.exit(main(int(sys.argv[1]), sys.argv[2:]))\n"
    )
    monkeypatch.setattr(supervisor, "__file__", str(program))
    (tmp_path / "checkout").mkdir()

    def run(*options):
        starts = "".join(f"subprocess.Popen(['/bin/sleep', '{NAP}'], {each})\n" for each in options)
        argv, log = [sys.executable, "-c", f"import subprocess\n{starts}print('end')"], tmp_path / "log"
        gate = Gate(run="python", timeout=30)
        ended = run_process(argv, tmp_path / "checkout", {}, gate, log, 1, Cancellation(), sandboxed=False)
        assert (ended.ending, ended.exit_code, log.read_text()) == (Ending.EXITED, 0, "end\n")

    yield run
    for process in processes_with(NAP):
        process.kill()


@pytest.mark.needs("ssh-keygen")
def test_any_one_sign_finds_a_survivor(run):
    in_session = "process_group=0, cwd='/', env={}"
    in_directory = "start_new_session=True, env={}"
    marked = "start_new_session=True, cwd='/'"
    run(in_session, in_directory, marked)
    wait_for(lambda: not processes_with(NAP), 5)


def test_nobody_waits_for_a_pipe_that_an_unknown_process_holds(run):
    run("start_new_session=True, cwd='/', env={}")
    assert len(processes_with(NAP)) == 1
