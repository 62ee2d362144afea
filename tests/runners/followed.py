"""Running a suite while its results are followed."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from runners.direct import Files, gate_of, suite_of
from support import Project

from git_lot.rules.reports import BAD, Ending, Run, Task
from git_lot.rules.trees import Change
from git_lot.runners.ecosystems import runner_named
from git_lot.runners.launch import Launch
from git_lot.runners.reach import Edit, Reach, selection_of


class Followed(NamedTuple):
    run: Run
    early: list  # the cases that following gave
    arguments: dict  # that repeat each failed test, by the end of its id
    root: Path

    @property
    def details(self):
        """The first line of each failure, by the end of its id."""
        failed = (case for case in self.run.report.cases if case.outcome in BAD)
        return {case.id.rpartition("::")[2]: case.detail.partition("\n")[0].strip() for case in failed}


def followed(place, files, command, root=None, **task):
    """Once a failure has been followed, there is a file `failure seen` beside a new checkout."""
    top = Path(tempfile.mkdtemp(dir=place))
    root, scratch, log = root or top / "check out", top / "scratch space", top / "log"
    scratch.mkdir()
    Project(root).write(files)
    gate, suite = gate_of(command), suite_of(files, command)
    launch = Launch(gate, list(gate.argv), os.environ | {"CI": "true"}, root, root, scratch, Task(**task))
    suite.instrument(launch)
    new_cases = suite.follower(launch)
    early = []
    with log.open("wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(launch.argv, cwd=root, env=launch.env, **streams)
    while (status := process.poll()) is None:
        time.sleep(0.05)
        early += new_cases()
        if any(case.outcome in BAD for case in early):
            (top / "failure seen").touch()
    print(log.read_text(errors="replace"))
    report = suite.read(launch, log, status)
    runner, call = runner_named(suite.runners[0]), suite.calls[0][0]
    failed = (case for case in report.cases if case.outcome in BAD)
    arguments = {case.id.rpartition("::")[2]: runner.arguments_for(case, call) for case in failed}
    run = Run(Ending.EXITED, status, 0, "", report=report, footprint=suite.observe(launch))
    return Followed(run, [*early, *new_cases()], arguments, root)


def affected(run, old, new, *, is_for_advice=False):
    """The tests that the edit between two dicts of files affects by the run's record, nearest first."""
    before, after = Files(old), Files(new)
    paths = sorted(path for path in old | new if old.get(path) != new.get(path))
    changes = [Change(path, before.entry(path), after.entry(path)) for path in paths]
    ((runner, text),) = run.footprint.reach.items()
    reach = Reach(text)
    changed = runner_named(runner).changed(reach, Edit(changes, before, after, is_for_advice))
    if changed is None:
        return None
    distances = reach.affected(changed)
    ranked = map(selection_of, sorted(distances, key=lambda test: (distances[test], test)))
    return [item for item in dict.fromkeys([*changed.tests, *ranked]) if item.file in new]


def selected(run, old, new, **options):
    """The files of those tests."""
    found = affected(run, old, new, **options)
    return found and list(dict.fromkeys(item.file for item in found))
