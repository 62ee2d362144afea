"""Suites of plain directories: detected, traced and run with no repository around them."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import Project

from git_lot.rules.contract import Gate
from git_lot.rules.contract_reading import normal_gate
from git_lot.rules.paths import ProtectedPaths
from git_lot.rules.reports import Task
from git_lot.rules.trees import DIRECTORY, FILE, Entry
from git_lot.runners.ecosystems import runner_names
from git_lot.runners.launch import Launch
from git_lot.runners.reads import requests
from git_lot.runners.suite import suite_for


class Files:
    """A tree made from a dict of paths and texts."""

    def __init__(self, files):
        self.files = {path: text.encode() for path, text in files.items()}
        self.directories = {"": {}}
        for path in files:
            mode = FILE
            while path:
                path, _, name = path.rpartition("/")
                self.directories.setdefault(path, {})[name] = Entry(mode, "")
                mode = DIRECTORY

    def entry(self, path):
        directory, _, name = path.rpartition("/")
        return self.listing(directory).get(name)

    def listing(self, directory=""):
        return self.directories.get(directory, {})

    def read(self, path):
        return self.files.get(path)


def gate_of(command, **options):
    return normal_gate(Gate(command, **options), runner_names())


def suite_of(files, command, **options):
    return suite_for(gate_of(command, **options), Files(files))


def guard_of(files, command, **options):
    return ProtectedPaths(suite_of(files, command, **options).protections)


def run(place, files, command, **options):
    """The report of this command, run in a new directory below `place`."""
    return observed_run(place, files, command, **options)[0]


def observed_run(place, files, command, only=(), task=None, **options):
    """As `run`, but it gives the footprint too."""
    top = Path(tempfile.mkdtemp(dir=place))
    root, scratch, log = top / "check out", top / "scratch space", top / "log"
    scratch.mkdir()
    Project(root).write(files)
    gate, suite = gate_of(command, **options), suite_of(files, command, **options)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "PYTHON"))}
    argv = [shutil.which(gate.argv[0]) or gate.argv[0], *gate.argv[1:]]
    launch = Launch(gate, argv, env | {"CI": "true"}, root, root, scratch, task or Task(only=only))
    suite.instrument(launch)
    requests.instrument(launch)  # As in a real run, since the hooks act on one another.
    with log.open("wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        status = subprocess.run(launch.argv, cwd=root / gate.cwd, env=launch.env, **streams).returncode
    print(log.read_text(errors="replace"))
    return suite.read(launch, log, status), suite.observe(launch)


def outcomes(report):
    """Each test's outcome by the last part of its id, from a complete run."""
    assert (report.incomplete, report.errors) == ("", ())
    found = {case.id.rpartition("::")[2]: case.outcome.value for case in report.cases}
    assert len(found) == len(report.cases)
    return found
