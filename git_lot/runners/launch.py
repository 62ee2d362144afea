"""A gate's command as it is about to start: what runners and environments adjust."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from git_lot.rules.contract import Gate
from git_lot.rules.reports import Task

SHARED_SCRIPTS = Path(__file__).with_name("injected")
# Set by a runner's process for its children, so that tests which run tests add nothing to the results.
INSIDE = "GIT_LOT_INSIDE"


class Launch(Struct):
    gate: Gate
    argv: list[str]  # the first word is already resolved
    env: dict[str, str]
    root: Path  # the checkout as the gate sees it
    checkout: Path  # the checkout as we see it
    scratch: Path  # empty at the start, writable, outside the tree, and the same path for both
    task: Task = Task()
    stops_at_failure: bool = False  # by the runner's own switch
    is_asked_to_stop: bool = False
    # Whether a regular expression is found in the files of the tree that these globs match. It opens none of them.
    tree_has: Callable[[str, Sequence[str]], bool] = lambda pattern, globs: False
    prepended: list[tuple[str, str, str]] = []  # each variable, value and separator that `prepend` was given

    @property
    def roots(self) -> tuple[str, ...]:
        """Each spelling of the checkout's path that the gate may report."""
        return tuple(dict.fromkeys((str(self.root), os.path.realpath(self.root))))

    @property
    def results(self) -> Path:
        """Where injected code writes, as `RUNNER-ANYTHING.KIND`."""
        return self.scratch / "results"

    @property
    def stop_file(self) -> Path:
        """Injected code looks for this between tests, and stops the runner once it is there."""
        return self.scratch / "stop"

    def ask_to_stop(self) -> None:
        if not self.is_asked_to_stop:
            self.is_asked_to_stop = True
            self.stop_file.touch()

    def task_for_hooks(self) -> dict[str, object]:
        """Return the task and the ways to stop, as injected code reads them from its `task.json`."""
        stopping = {"stops_at_failure": self.stops_at_failure, "stop_file": str(self.stop_file)}
        return {**asdict(self.task), **stopping}

    def result_files(self, runner: str, kind: str) -> list[Path]:
        return sorted(self.results.glob(f"{runner}-*.{kind}"))

    def prepend(self, variable: str, value: str | Path, separator: str = os.pathsep) -> None:
        self.env[variable] = separator.join(filter(None, (str(value), self.env.get(variable))))
        self.prepended.append((variable, str(value), separator))

    def with_values(self, env: Mapping[str, str], values: Mapping[str, str | None]) -> dict[str, str]:
        """Return `env` with these values, behind what we have prepended, such as our hooks. None unsets one."""
        changed = {**env, **values}
        for variable, value, separator in self.prepended:
            if variable in values:
                changed[variable] = separator.join(filter(None, (value, changed[variable])))
        return {name: value for name, value in changed.items() if value is not None}

    def add_shim(self, program: str, body: str) -> Path:
        """Put a shell script in front of a program. `body` finds the program in `$real`."""
        directory = self.scratch / "shims" / program
        directory.mkdir(parents=True, exist_ok=True)
        shim = directory / program
        # The first word may have been resolved to something that is not on PATH.
        is_first = os.path.basename(self.gate.argv[0]) == program and self.argv[0] != str(shim)
        settings = {"shims": directory, "results": self.results, "real": self.argv[0] if is_first else ""}
        header = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items())
        shim.write_text(f"#!/bin/sh\n{header}{(SHARED_SCRIPTS / 'shim.sh').read_text()}{body}")
        shim.chmod(0o755)
        self.prepend("PATH", directory)
        if is_first:
            self.argv[0] = str(shim)
        return directory
