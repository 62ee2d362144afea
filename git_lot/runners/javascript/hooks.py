"""Getting the scripts of `injected/` into a gate's node processes."""

import json
import os
import shlex
from pathlib import Path

from msgspec import to_builtins

from git_lot.runners.javascript import ECOSYSTEM
from git_lot.runners.javascript.source import titles_to_run
from git_lot.runners.launch import Launch
from git_lot.runners.results.recordings import source

INJECTED = Path(__file__).with_name("injected")
# A node under the permission model may be forbidden to read a preload, and then crashes.
PERMISSION_FLAG = r"--(experimental-)?permission([^-a-z]|$)"
MAY_START_NODE = (
    *(f"*{suffix}" for suffix in ECOSYSTEM.suffixes.split()),
    "*.py",
    "*sh",
    "*.bats",
    "*.toml",
    "*package.json",
    "*akefile",
)
_COMMON_SCRIPTS = ("preload", "process", "task", "report", "failures", "imports", "modules")


def _titles_by_file(launch: Launch) -> dict[str, list[str]]:
    """Return the selection as injected/task.cjs takes it."""
    titles: dict[str, list[str]] = {}
    for file in dict.fromkeys(selection.file for selection in launch.task.only):
        lists = [selection.names for selection in launch.task.only if selection.file == file]
        names = [name for names in lists for name in names] if all(lists) else []
        titles[f"{launch.roots[-1]}/{file}"] = titles_to_run(source(launch, file), names)
    return titles


def _copy_scripts(launch: Launch, *names: str) -> None:
    for name in names:
        (launch.scratch / "node" / f"{name}.cjs").write_bytes((INJECTED / f"{name}.cjs").read_bytes())


def _require(launch: Launch, name: str) -> str:
    return f"--require {json.dumps(str(launch.scratch / 'node' / f'{name}.cjs'), ensure_ascii=False)}"


def watch_node(launch: Launch) -> None:
    """Have every node process of the gate note what it asks for, or else note that some can't."""
    directory = launch.scratch / "node"
    if directory.exists():
        return
    directory.mkdir()
    launch.results.mkdir(exist_ok=True)
    (directory / "root").write_bytes(os.fsencode(launch.roots[-1]))
    _copy_scripts(launch, "unnoticed", "requests")
    if launch.tree_has(PERMISSION_FLAG, MAY_START_NODE):
        (launch.results / "requests-node.asked").write_text("unknown\0\0it may use node's permission model\0")
    else:
        launch.prepend("NODE_OPTIONS", _require(launch, "requests"), " ")


def add_hook(runner: str, launch: Launch) -> None:
    """Have every node process of the gate run `injected/RUNNER.hook.cjs` first."""
    watch_node(launch)
    task_file = launch.scratch / "node" / "task.json"
    if not task_file.exists():
        _copy_scripts(launch, *_COMMON_SCRIPTS)
        task = launch.task_for_hooks() | {"only": _titles_by_file(launch)}
        task_file.write_text(json.dumps(to_builtins(task)))
        preloads, watching = _require(launch, "preload"), _require(launch, "requests")
        # Otherwise only the shim brings the preload, since it can also give the permission to read it.
        if watching in launch.env.get("NODE_OPTIONS", ""):
            launch.prepend("NODE_OPTIONS", preloads, " ")
            preloads += f" {watching}"
        launch.add_shim("node", f"preloads={shlex.quote(preloads)}\n{(INJECTED / 'node.sh').read_text()}")
        launch.env.pop("NODE_TEST_CONTEXT", None)
        # A task that is replayed from a cache runs no test.
        launch.env |= {"TURBO_FORCE": "true", "NX_SKIP_NX_CACHE": "true", "NX_DAEMON": "false"}
    _copy_scripts(launch, f"{runner}.hook")
