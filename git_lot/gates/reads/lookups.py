"""Which programs a gate looked for on its PATH.

The PATH begins with a folder of dangling links, one for each program. A search follows the link, finds nothing
and goes on as it would have, but the link's access time has moved.
"""

import os
from contextlib import suppress
from pathlib import Path

from git_lot.gates.environments.files import names_in
from git_lot.gates.reads.known_programs import PLAIN
from git_lot.repo.access_times import mark_unread, was_read
from git_lot.runners.launch import Launch

_PROBE = ".probe"


class Lookups:
    def __init__(self, launch: Launch, resting: Path) -> None:
        """The folder is kept at `resting` between runs, since it takes a while to make."""
        self._launch, self._resting, self._folder = launch, resting, launch.scratch / "lookups"

    def start(self) -> None:
        path = self._launch.env["PATH"].split(os.pathsep)
        wanted = {_PROBE}.union(*(names_in(Path(entry)) for entry in path)) - PLAIN
        with suppress(FileNotFoundError):
            self._resting.rename(self._folder)
        self._folder.mkdir(exist_ok=True)
        missing = wanted.difference(os.listdir(self._folder))
        for name in missing:
            with suppress(FileExistsError):  # in another case
                os.symlink("/nonexistent/program", f"{self._folder}/{name}")
        mark_unread(self._folder, missing)
        self._launch.prepend("PATH", self._folder)

    def finish(self, *, forgets: bool) -> set[str] | None:
        """Their names, and those of earlier runs unless each `forgets`. None if the system does not tell."""
        os.path.exists(self._folder / _PROBE)
        names = {name for name in os.listdir(self._folder) if was_read(f"{self._folder}/{name}")}
        mark_unread(self._folder, names if forgets else ())
        self._folder.rename(self._resting)
        return names - {_PROBE} if _PROBE in names else None
