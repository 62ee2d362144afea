"""Watching the node processes of any gate, whether or not they run tests."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from git_lot.runners.javascript.hooks import INJECTED, watch_node
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import upwards
from git_lot.runners.reads.noticing import add_shims


def _may_run_node(launch: Launch) -> bool:
    # Environments give a Python start-up module to every gate but those of programs that start no script.
    has_manifest = any((launch.checkout / at / "package.json").exists() for at in upwards(launch.gate.cwd))
    return launch.gate.argv[0] == "node" or (has_manifest and "GIT_LOT_PYTHON" in launch.env)


def note_requests(launch: Launch) -> None:
    if _may_run_node(launch):
        watch_node(launch)


@contextmanager
def notice_runners(launch: Launch, scripts: tuple[str, ...]) -> Iterator[None]:
    # Before the runners get their hooks, since the last shim to run puts its preload first.
    shutil.copy(INJECTED / "notice.cjs", launch.scratch / "notice")
    add_shims(launch, ["node"])
    yield
