"""A real `dask scheduler` with real `dask worker` processes, on loopback."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from support import wait_for

PROGRAMS = Path(sys.executable).parent
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, place, *options):
        """`options` are for the scheduler and every worker."""
        self.place, self.options, self.processes = place, options, {}
        file = place / "scheduler.json"
        self._start("scheduler", ["scheduler", "--port", "0", "--scheduler-file", file], "Scheduler at")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def home(self, name):
        return self.place / name

    def add_worker(self, name, config="", **env):
        """With its own HOME, and so its own cache and git config."""
        self.home(name).mkdir(exist_ok=True)
        (self.home(name) / ".gitconfig").write_text(config)
        words = ["worker", self.address, "--name", name, "--nthreads", "1", "--no-nanny"]
        return self._start(name, words, "Registered to", **env)

    def _start(self, name, words, ready, **env):
        home, log = self.home(name), self.place / f"{name}.log"
        home.mkdir(exist_ok=True)
        env |= {"HOME": str(home), "PATH": f"{PROGRAMS}:{os.environ['PATH']}", "GIT_CONFIG_NOSYSTEM": "1"}
        env["DASK_TEMPORARY_DIRECTORY"] = str(home)
        with log.open("w") as output:
            argv = [PROGRAMS / "dask", *words, *LOOPBACK, *self.options]
            process = subprocess.Popen(argv, cwd=home, env=env, stdout=output, stderr=output)
        self.processes[name] = process
        wait_for(lambda: ready in log.read_text() or process.poll() is not None, 60)
        assert process.poll() is None, log.read_text()
        return process

    def kill(self, name, number=signal.SIGKILL):
        process = self.processes.pop(name)
        process.send_signal(number)
        process.wait(60)

    def close(self):
        for name in list(self.processes):
            self.kill(name)
