"""What our code inside a gate's processes saw being asked for: one `requests-*.asked` file for each process.

Each line is a JSON array: ["variable", file, name], ["missing", path], ["outside", path] or
["package", file, name]. Paths are from the repository's root.
"""

import json
from contextlib import suppress

from git_lot.rules.reports import Requests
from git_lot.runners.launch import Launch
from git_lot.runners.results import read_bounded


def instrument(launch: Launch, withheld: tuple[str, ...]) -> None:
    """`withheld` are the names of the variables that the user has and the gate does not get."""
    launch.results.mkdir(exist_ok=True)
    (launch.scratch / "withheld.json").write_text(json.dumps(withheld))


def read(launch: Launch) -> Requests:
    events = set()
    for path in launch.result_files("requests", "asked"):
        with suppress(ValueError, TypeError):  # A process may be ended in the middle of a line.
            for line in read_bounded(path).splitlines():
                events.add(tuple(map(str, json.loads(line))))
    pairs = sorted(event for event in events if len(event) == 3)
    paths = sorted(event for event in events if len(event) == 2)
    return Requests(
        variables=tuple((file, name) for kind, file, name in pairs if kind == "variable"),
        missing_paths=tuple(path for kind, path in paths if kind == "missing"),
        outside_files=tuple(path for kind, path in paths if kind == "outside"),
        packages=tuple((file, name) for kind, file, name in pairs if kind == "package"),
    )
